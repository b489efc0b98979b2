//! Arithmetic on integers, element by element, with the result in a range of its own.

use std::sync::Arc;

use elman::generated::integer::{self, TERM_BITS, Terms};

use super::prelude::*;
use super::{Field, Floats, Layer, on_integers};
use crate::emit::tree::list;
use crate::emit::weights::Weights;
use crate::program::period;

#[derive(Clone, Debug, PartialEq)]
pub struct Blend {
    pub kind: BlendKind,
    /// For each channel.
    pub terms: Arc<[Terms]>,
}

/// The library's function of that name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlendKind {
    Rescale,
    Leak,
    Add,
    Multiply,
    Divide,
}

impl Blend {
    /// `factors` has, for each value, those of `a`, `b` and `a b`, and the offset. One that is too
    /// large saturates, as nearly every result then does.
    pub fn new(kind: BlendKind, factors: impl Iterator<Item = [f64; 4]>) -> Self {
        let fixed = |factor: f64, bits: u32| (factor * f64::from(bits).exp2()).round() as i32;
        let factors: Vec<[f64; 4]> = factors.collect();
        let terms = |factors: &[f64; 4]| std::array::from_fn(|n| fixed(factors[n], TERM_BITS[n]));
        Self { kind, terms: factors[..period(&factors)].iter().map(terms).collect() }
    }
}

impl Operator for Blend {
    fn label(&self) -> String {
        format!("{:?}", self.kind)
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        let fits = lens.iter().all(|&len| len == lens[0] && len.is_multiple_of(self.terms.len()));
        ensure!(fits, "its inputs' shapes do not match");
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
            match self.kind {
                BlendKind::Rescale => integer::rescale(y, &self.terms),
                BlendKind::Leak => integer::leak(y, &self.terms),
                BlendKind::Add => integer::add(y, x[1], &self.terms),
                BlendKind::Multiply => integer::multiply(y, x[1], &self.terms),
                BlendKind::Divide => integer::divide(y, x[1], &self.terms),
            }
            Ok(())
        })
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        let other = x.first().map_or(String::new(), |x| x.shared() + ", ");
        code!("integer::{}({}, {other}&{layer});", self.stem(), y.unique())
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }
}

impl Layer for Blend {
    fn stem(&self) -> &'static str {
        match self.kind {
            BlendKind::Rescale => "rescale",
            BlendKind::Leak => "leak",
            BlendKind::Add => "add",
            BlendKind::Multiply => "multiply",
            BlendKind::Divide => "divide",
        }
    }

    fn parameters(&self) -> Vec<&Floats> {
        Vec::new()
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.terms)
    }

    fn field(&self, _: &mut Weights) -> Field {
        Field {
            kind: format!("[[i32; 4]; {}]", self.terms.len()),
            value: list(self.terms.iter().map(|terms| format!("{terms:?}"))),
        }
    }
}
