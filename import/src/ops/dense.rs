//! `y = W x + b`, for each row of its operand.

use elman::DenseView;

use super::prelude::*;
use super::{Field, Floats, Layer, rows};
use crate::emit::weights::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    pub inputs: usize,
    /// A row for each output.
    pub weights: Floats,
    pub bias: Option<Floats>,
}

impl Dense {
    pub fn outputs(&self) -> usize {
        self.weights.len() / self.inputs
    }

    /// Whether it has a bias other than zeros.
    pub fn has_bias(&self) -> bool {
        self.bias.iter().any(|bias| bias.iter().any(|&value| value != 0.0))
    }

    fn view(&self) -> Result<DenseView<'_>> {
        Ok(DenseView::new(self.inputs, self.outputs(), &self.weights, self.bias.as_deref())?)
    }
}

impl Operator for Dense {
    fn label(&self) -> String {
        format!("Dense {} -> {}", self.inputs, self.outputs())
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([rows(lens[0], self.inputs)?, self.outputs()])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        lens[0] * self.outputs()
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        Ok(self.view()?.forward_rows(x[0], y)?)
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        match y.len == self.outputs() {
            true => y.assign(format!("{layer}.forward({})", x[0].shared())),
            false => code!("_ = {layer}.view().forward_rows({}, {});", x[0].shared(), y.unique()),
        }
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Dense {
    fn stem(&self) -> &'static str {
        "dense"
    }

    fn parameters(&self) -> Vec<&Floats> {
        [&self.weights].into_iter().chain(&self.bias).collect()
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let w = weights.store("matrix", &self.weights);
        let b = weights.optional("vector", self.bias.as_deref());
        Field {
            kind: format!("Dense<{}, {}>", self.inputs, self.outputs()),
            value: format!("elman::Dense::new(&{w}, {b})"),
        }
    }

    fn zeroed(&self) -> Option<String> {
        Some("elman::Dense::zeroed()".into())
    }
}
