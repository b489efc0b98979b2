//! A sum over time, divided by a count of steps. Before the first step it is 0.

use super::prelude::*;
use super::{Integer, Kernel, narrowed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean;

impl Operator for Mean {
    fn label(&self) -> String {
        "Mean".into()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        ensure!(lens[1] == 1, "it has more than one count");
        Ok([1, lens[0]])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        y.iter_mut().zip(x[0]).for_each(|(y, sum)| *y = sum / x[1][0].max(1.0));
        Ok(())
    }

    fn emit(&self, Site { x, y, .. }: &Site) -> Code {
        let (sums, count) = (x[0].shared(), x[1].first());
        code!("map({sums}, {}, |sum| sum / f32::max({count}, 1.0));", y.unique())
    }

    fn integer(&self) -> Option<&dyn Integer> {
        Some(self)
    }
}

/// In integers, a third operand has what stands for 0.
impl Integer for Mean {
    fn kernel<'a>(&self, _: &'a mut [i32]) -> Result<Kernel<'a>> {
        Ok(Box::new(|x, y| {
            narrowed(&x[2..], y, |empty, y| {
                elman::generated::integer::means(x[0], x[1][0], empty[0], y);
                Ok(())
            })
        }))
    }

    fn emit(&self, Site { x, y, .. }: &Site) -> Code {
        let (sums, count, empty) = (x[0].shared(), x[1].first(), x[2].shared());
        code!("integer::means({sums}, {count}, {empty}, {});", y.unique())
    }
}
