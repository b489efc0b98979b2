//! A convolution or a dense layer with 8-bit weights, from integers to integers.

use std::sync::Arc;

use elman::conv::Shape;
use elman::int8::{ConvView, DepthwiseView, InputBits, Integers};

use super::prelude::*;
use super::{Field, Floats, Layer, Window, on_integers};
use crate::emit::weights::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Conv8 {
    pub shape: Shape,
    pub window: Window,
    /// In the order in which the library takes them.
    pub weights: Arc<[i8]>,
    pub scales: Floats,
    pub offsets: Arc<[i32]>,
    pub bounds: [i16; 2],
    pub bits: InputBits,
    /// The library's layer for all that.
    pub packed: Arc<[i32]>,
}

impl Conv8 {
    /// `weights` are in the order of a [`Conv`](super::Conv)'s.
    pub fn new(
        shape: Shape,
        window: Window,
        weights: &[i8],
        scales: Vec<f32>,
        offsets: Vec<i32>,
        bounds: [i16; 2],
        bits: InputBits,
    ) -> Result<Self> {
        let [height, width] = shape.kernel;
        let (weights, scales, offsets) = (weights.into(), scales.into(), offsets.into());
        let mut layer =
            Self { shape, window, weights, scales, offsets, bounds, bits, packed: [].into() };
        let mut packed;
        if layer.is_depthwise() {
            let tap = |tap: usize| layer.weights[tap..].iter().step_by(height * width).copied();
            layer.weights = (0..height * width).flat_map(tap).collect();
            packed = vec![0; DepthwiseView::buffer_len(shape.groups, shape.kernel)?];
            DepthwiseView::from_integers(
                shape.groups,
                shape.kernel,
                layer.integers(),
                &mut packed,
            )?;
        } else {
            packed = vec![0; ConvView::buffer_len(shape)?];
            ConvView::from_integers(shape, layer.integers(), bits, &mut packed)?;
        }
        Ok(Self { packed: packed.into(), ..layer })
    }

    pub fn integers(&self) -> Integers<'_> {
        let Self { weights, scales, offsets, bounds, .. } = self;
        Integers { weights, scales, offsets, bounds: *bounds }
    }

    pub fn is_depthwise(&self) -> bool {
        matches!(self.shape, Shape { inputs: 1, outputs: 1, groups: 2.., .. })
    }

    fn is_dense(&self) -> bool {
        matches!(self.window, Window::Row(1, along) if along.is_each()) && self.shape.groups == 1
    }
}

impl Operator for Conv8 {
    fn label(&self) -> String {
        let Shape { inputs, outputs, kernel: [height, width], groups } = self.shape;
        match (self.is_dense(), self.is_depthwise()) {
            (true, _) => format!("Dense {inputs} -> {outputs}"),
            (_, true) => format!("Depthwise {height}x{width} {groups}"),
            _ => format!("Conv {height}x{width} {} -> {}", groups * inputs, groups * outputs),
        }
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        let Shape { inputs, outputs, groups, .. } = self.shape;
        Ok([self.window.positions(groups * inputs, lens)?, groups * outputs])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        self.window.products(lens) * self.shape.groups * self.shape.inputs * self.shape.outputs
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        on_integers(x, y, |x, y| {
            if self.is_depthwise() {
                let view =
                    DepthwiseView::from_buffer(self.shape.groups, self.shape.kernel, &self.packed)?;
                return slide!(self.window, view, x, y);
            }
            let view = ConvView::from_buffer(self.shape, &self.packed)?;
            slide!(self.window, view, x, y, &mut vec![0; view.scratch_len()])
        })
    }

    fn emit(&self, site: &Site) -> Code {
        code!("_ = {}.{};", site.layer, self.window.call(site, ""))
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Conv8 {
    fn stem(&self) -> &'static str {
        if self.is_dense() { "dense" } else { "conv" }
    }

    fn parameters(&self) -> Vec<&Floats> {
        Vec::new()
    }

    fn count(&self) -> usize {
        self.weights.len() + self.offsets.len()
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.packed)
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let Shape { inputs, outputs, kernel: [h, w], groups } = self.shape;
        let (name, sizes, bits) = match self.is_depthwise() {
            true => ("Depthwise", format!("{groups}, {h}, {w}"), String::new()),
            false => {
                let bits = format!("elman::int8::InputBits::{:?},\n", self.bits);
                ("Conv", format!("{inputs}, {outputs}, {h}, {w}, {groups}"), bits)
            }
        };
        let numbers = [
            weights.store_bytes(
                "numbers",
                self.weights.iter().flat_map(|weight| weight.to_le_bytes()),
            ),
            weights.store("numbers", &self.scales),
            weights.store_bytes(
                "numbers",
                self.offsets.iter().flat_map(|offset| offset.to_le_bytes()),
            ),
        ];
        let (numbers, bounds) = (numbers.join(", &"), self.bounds);
        Field {
            kind: format!("int8::{name}<{sizes}>"),
            value: format!(
                "elman::int8::{name}::from_integers(\n&{numbers},\n{bounds:?},\n{bits})"
            ),
        }
    }
}
