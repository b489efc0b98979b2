//! A matrix whose rows are zero outside one run each, as mel and ERB filters are.

use std::sync::Arc;

use elman::conv::Banded;

use super::prelude::*;
use super::{Field, Floats, Layer, rows};
use crate::emit::tree::list;
use crate::emit::weights::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Bands {
    pub inputs: usize,
    /// The first column and the length of each row's run.
    pub bands: Arc<[[u16; 2]]>,
    /// The runs, end to end.
    pub weights: Floats,
}

impl Operator for Bands {
    fn label(&self) -> String {
        format!("Bands {} -> {}", self.inputs, self.bands.len())
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([rows(lens[0], self.inputs)?, self.bands.len()])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        lens[0] / self.inputs * self.weights.len()
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        Ok(Banded::new(self.inputs, &self.bands, &self.weights).forward_rows(x[0], y)?)
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        code!("_ = {layer}.forward_rows({}, {});", x[0].shared(), y.unique())
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Bands {
    fn stem(&self) -> &'static str {
        "bands"
    }

    fn parameters(&self) -> Vec<&Floats> {
        vec![&self.weights]
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let bands = list(self.bands.iter().map(|band| format!("{band:?}")));
        let (inputs, weights) = (self.inputs, weights.vector(&self.weights));
        Field {
            kind: "conv::Banded<'static>".into(),
            value: format!("elman::conv::Banded::new({inputs}, &{bands}, &{weights})"),
        }
    }

    fn field_in_image(&self, weights: &mut Weights) -> Field {
        let bands = list(self.bands.iter().map(|band| format!("{band:?}")));
        let sizes = format!("{}, {}, {}", self.inputs, self.bands.len(), self.weights.len());
        let weights = weights.vector(&self.weights);
        Field {
            kind: format!("image::layout::OwnBands<{sizes}>"),
            value: format!(
                "elman::image::layout::OwnBands {{ bands: {bands}, weights: {weights} }}"
            ),
        }
    }
}
