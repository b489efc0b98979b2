//! A convolution in two dimensions, with channels last.

use elman::conv::{ConvView, DepthwiseView, Shape};

use super::prelude::*;
use super::{Field, Floats, Layer, Window};
use crate::emit::weights::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    pub groups: usize,
    /// The channels of one group.
    pub inputs: usize,
    pub outputs: usize,
    /// By group, output, tap down, tap along and input.
    pub weights: Floats,
    pub bias: Option<Floats>,
    pub relu: bool,
    pub window: Window,
}

impl Conv {
    pub fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.inputs == 1 && self.outputs == 1
    }

    /// The weights of a depthwise convolution as the library takes them, with channels last.
    fn by_tap(&self) -> Vec<f32> {
        let taps = self.weights.len() / self.groups;
        (0..taps).flat_map(|tap| self.weights.iter().skip(tap).step_by(taps).copied()).collect()
    }
}

impl Operator for Conv {
    fn label(&self) -> String {
        let ([height, width], groups) = (self.window.kernel(), self.groups);
        let (inputs, outputs) = (groups * self.inputs, groups * self.outputs);
        match self.is_depthwise() {
            true => format!("Depthwise {height}x{width} {groups}"),
            false => format!("Conv {height}x{width} {inputs} -> {outputs}"),
        }
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([self.window.positions(self.groups * self.inputs, lens)?, self.groups * self.outputs])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        self.window.products(lens) * self.groups * self.inputs * self.outputs
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        let Self { groups, inputs, outputs, .. } = *self;
        let (kernel, bias) = (self.window.kernel(), self.bias.as_deref());
        macro_rules! run {
            ($view:expr) => {{
                let view = if self.relu { $view.relu() } else { $view };
                Ok(slide!(self.window, view, x, y)?)
            }};
        }
        if self.is_depthwise() {
            let weights = self.by_tap();
            return run!(DepthwiseView::new(groups, kernel, &weights, bias)?);
        }
        run!(ConvView::new(Shape { inputs, outputs, kernel, groups }, &self.weights, bias)?)
    }

    fn emit(&self, site: &Site) -> Code {
        code!("_ = {}.{};", site.layer, self.window.call(site, ""))
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Conv {
    fn stem(&self) -> &'static str {
        "conv"
    }

    fn parameters(&self) -> Vec<&Floats> {
        [&self.weights].into_iter().chain(&self.bias).collect()
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let (Self { groups, inputs, outputs, .. }, [h, w]) = (self, self.window.kernel());
        let (name, sizes, kernels, bias) = if self.is_depthwise() {
            let kernels = weights.store("gates", &self.by_tap());
            ("Depthwise", format!("{groups}, {h}, {w}"), kernels, "vector")
        } else {
            let kernels = weights.store("kernels", &self.weights);
            ("Conv", format!("{inputs}, {outputs}, {h}, {w}, {groups}"), kernels, "matrix")
        };
        let bias = weights.optional(bias, self.bias.as_deref());
        let relu = if self.relu { ".relu()" } else { "" };
        Field {
            kind: format!("conv::{name}<{sizes}>"),
            value: format!("elman::conv::{name}::new(&{kernels}, {bias}){relu}"),
        }
    }
}
