//! One step of an LSTM whose `c` is clamped afterwards, as TensorFlow Lite's fused one is.

use super::prelude::*;
use super::{Binary, Cell, Integer, Kernel, Layer};
use crate::emit::tree::float;
use crate::program::Format;

#[derive(Clone, Debug, PartialEq)]
pub struct Clipped {
    pub cell: Cell,
    /// The least and the greatest `c`.
    pub limits: [f32; 2],
}

/// The statement that keeps the `c` of an integer `state` within `limits`.
pub fn clip(state: &str, limits: [f32; 2]) -> String {
    let limits = limits.map(|limit| Format::I32.quantize(limit));
    format!("integer::clip({state}.cell_mut(), &{limits:?});")
}

/// The same on the host.
pub fn clip_integers(c: &mut [i64], limits: [f32; 2]) {
    let [least, most] = limits.map(|limit| Format::I32.quantize(limit));
    c.iter_mut().for_each(|c| *c = (*c).max(least).min(most));
}

impl Operator for Clipped {
    fn label(&self) -> String {
        self.cell.label()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        ensure!(lens[0] == self.cell.inputs, "it has a batch");
        self.cell.shape(lens)
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        self.cell.multiply_adds(lens)
    }

    fn placement(&self) -> Placement {
        self.cell.placement()
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        let [least, most] = self.limits;
        self.cell.eval(x, y)?;
        let clamp = |c: &mut f32| *c = Binary::Min.apply(Binary::Max.apply(*c, least), most);
        y[self.cell.hidden..].iter_mut().for_each(clamp);
        Ok(())
    }

    fn emit(&self, site: &Site) -> Code {
        let ([least, most], state) = (self.limits.map(float), site.y.value());
        let clamp = code!("zip({state}.cell_mut(), &[()], |c, ()| c.max({least}).min({most}));");
        Code::Lines(vec![Operator::emit(&self.cell, site), clamp])
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(&self.cell)
    }

    fn integer(&self) -> Option<&dyn Integer> {
        self.cell.integer().map(|_| self as &dyn Integer)
    }
}

impl Integer for Clipped {
    fn kernel<'a>(&self, buffer: &'a mut [i32]) -> Result<Kernel<'a>> {
        let (step, hidden, limits) = (self.cell.kernel(buffer)?, self.cell.hidden, self.limits);
        Ok(Box::new(move |x, y| step(x, y).map(|()| clip_integers(&mut y[hidden..], limits))))
    }

    fn emit(&self, site: &Site) -> Code {
        let clamp = Code::Line(clip(&site.y.value(), self.limits));
        Code::Lines(vec![Operator::emit(&self.cell, site), clamp])
    }
}
