//! A function of each integer, from a table.

use std::sync::Arc;

use elman::generated::integer;

use super::prelude::*;
use super::{Field, Floats, Layer, Map, on_integers};
use crate::emit::tree::list;
use crate::emit::weights::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// What it stands for.
    pub function: Map,
    /// The results at every 256th integer, from the least to one past the greatest.
    pub entries: Arc<[i16; 257]>,
}

impl Operator for Table {
    fn label(&self) -> String {
        self.function.label()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([1, lens[0]])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Over(&[0])
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        on_integers(x, y, |x, y| {
            y.copy_from_slice(x[0]);
            integer::look_up(y, &self.entries);
            Ok(())
        })
    }

    fn emit(&self, Site { y, layer, .. }: &Site) -> Code {
        code!("integer::look_up({}, &{layer});", y.unique())
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Table {
    fn stem(&self) -> &'static str {
        "table"
    }

    fn parameters(&self) -> Vec<&Floats> {
        Vec::new()
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }

    fn field(&self, _: &mut Weights) -> Field {
        Field { kind: "[i16; 257]".into(), value: list(self.entries.iter().map(i16::to_string)) }
    }
}
