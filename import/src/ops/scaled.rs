//! A dense layer with 8-bit weights and `f32` activations.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use elman::generated::scaled_rows;
use elman::int8::{DenseView, Range};
use self_cell::self_cell;

use super::prelude::*;
use super::{Field, Floats, Layer, rows};
use crate::emit::weights::Weights;
use crate::image::{Memory, int8_dense};

#[derive(Clone)]
pub struct Scaled {
    /// What each input is multiplied by first.
    gains: Floats,
    /// The weights that `product` was quantised from.
    weights: Floats,
    /// For each output: what its integer is worth, and its bias.
    rows: Floats,
    product: Arc<AssertUnwindSafe<Product>>,
}

self_cell!(
    /// The library's layer for those weights, and the buffer that it borrows.
    struct Product {
        owner: Vec<i32>,
        #[covariant]
        dependent: DenseView,
    }
);

impl Scaled {
    /// The most that a row's integers may add up to, in magnitude, with this many columns.
    pub fn most_total(inputs: usize) -> usize {
        65535 - inputs.div_ceil(2)
    }

    /// The bytes that a layer of this size takes.
    pub fn bytes(inputs: usize, outputs: usize) -> usize {
        DenseView::buffer_len(inputs, outputs)
            .map_or(usize::MAX / 4, |words| 4 * (words + inputs) + 8 * outputs)
    }

    /// The layer whose row `r` is `integers[r]` times `steps[r]`, on inputs times `gains`. Each row must reach ±127, or else
    /// have more than half of [`most_total`](Self::most_total).
    ///
    /// The library multiplies a row's sum by a whole number over 65,536. Giving it the integers
    /// times such a number makes it find just those integers again.
    pub fn new(gains: Floats, integers: &[i8], steps: &[f32], bias: &[f32]) -> Result<Self> {
        let (inputs, mut weights, mut rows) =
            (integers.len() / steps.len(), Vec::new(), Vec::new());
        for ((row, step), &bias) in integers.chunks(inputs).zip(steps).zip(bias) {
            let total: usize = row.iter().map(|integer| usize::from(integer.unsigned_abs())).sum();
            let gain = (65535 / total.max(127)).max(1) as f32 / 65536.0;
            weights.extend(row.iter().map(|&integer| f32::from(integer) * gain));
            rows.extend([step / (gain * 32767.0), bias]);
        }
        let float = elman::DenseView::new(inputs, steps.len(), &weights, None)?;
        let mut buffer = vec![0; DenseView::buffer_len(inputs, steps.len())?];
        DenseView::quantize_to(&float, &vec![Range::UNIT; inputs], Range::UNIT, &mut buffer)?;
        let product = Self::product(buffer, [inputs, steps.len()])?;
        Ok(Self { gains, weights: weights.into(), rows: rows.into(), product })
    }

    fn product(
        buffer: Vec<i32>,
        [inputs, outputs]: [usize; 2],
    ) -> Result<Arc<AssertUnwindSafe<Product>>> {
        let product = Product::try_new(buffer, |it| DenseView::from_buffer(inputs, outputs, it))?;
        Ok(Arc::new(AssertUnwindSafe(product)))
    }

    /// Walks its fields in an image.
    pub fn transfer(&mut self, memory: &mut Memory) -> Result<()> {
        let (mut buffer, sizes) = (self.product.borrow_owner().clone(), self.sizes());
        memory.shared(&mut self.gains);
        int8_dense(&mut buffer, sizes, memory);
        memory.shared(&mut self.rows);
        self.product = Self::product(buffer, sizes)?;
        Ok(())
    }

    /// Its inputs and its outputs.
    pub fn sizes(&self) -> [usize; 2] {
        let product = self.product.borrow_dependent();
        [product.inputs(), product.outputs()]
    }
}

impl PartialEq for Scaled {
    fn eq(&self, other: &Self) -> bool {
        [&self.gains, &self.weights, &self.rows] == [&other.gains, &other.weights, &other.rows]
    }
}

impl fmt::Debug for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label())
    }
}

impl Operator for Scaled {
    fn label(&self) -> String {
        let [inputs, outputs] = self.sizes();
        format!("8-bit {inputs} -> {outputs}")
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([rows(lens[0], self.sizes()[0])?, self.sizes()[1]])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        lens[0] * self.sizes()[1]
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        let [mut integers, mut sums] = self.sizes().map(|len| vec![0; len]);
        let (product, rows) = (self.product.borrow_dependent(), self.rows.as_chunks().0);
        scaled_rows((&self.gains, product, rows), x[0], y, (&mut integers, &mut sums));
        Ok(())
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        code!("{layer}.forward_rows({}, {});", x[0].shared(), y.unique())
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Scaled {
    fn stem(&self) -> &'static str {
        "scaled"
    }

    fn parameters(&self) -> Vec<&Floats> {
        vec![&self.weights]
    }

    fn bytes(&self) -> usize {
        Self::bytes(self.sizes()[0], self.sizes()[1])
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let [inputs, outputs] = self.sizes();
        let gains = weights.store("vector", &self.gains);
        let product = weights.store_words("int8_dense", self.product.borrow_owner());
        let rows = weights.store("matrix", &self.rows);
        Field {
            kind: format!("generated::Scaled<{inputs}, {outputs}>"),
            value: format!("Scaled::new({gains}, {product}, {rows})"),
        }
    }
}
