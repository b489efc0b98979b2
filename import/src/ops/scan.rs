//! A cell along an axis that is all there within a step, such as frequency or a buffered window.
//!
//! The operands are a batch of sequences and their initial states. The result is `h` at each
//! position of each sequence, and after all those the final states.

use super::clipped::{clip, clip_integers};
use super::prelude::*;
use super::{Cell, Integer, Kernel, Layer, rows};
use crate::emit::tree::float;

#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    pub cell: Cell,
    pub steps: usize,
    pub backward: bool,
    /// What an LSTM's `c` is kept within after each step, as in a `.tflite` file.
    pub bound: Option<f32>,
}

impl Scan {
    /// Takes a `step` at each position of each sequence.
    fn sweep<T: Copy>(
        &self,
        x: &[&[T]],
        y: &mut [T],
        step: impl Fn(&[T], &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let Cell { inputs, hidden, .. } = self.cell;
        let (each, states) = y.split_at_mut(y.len() - x[1].len());
        states.copy_from_slice(x[1]);
        for (sequence, state) in states.chunks_mut(self.cell.state_len()).enumerate() {
            for taken in 0..self.steps {
                let position = sequence * self.steps
                    + if self.backward { self.steps - 1 - taken } else { taken };
                step(&x[0][position * inputs..][..inputs], state)?;
                each[position * hidden..][..hidden].copy_from_slice(&state[..hidden]);
            }
        }
        Ok(())
    }
}

impl Operator for Scan {
    fn label(&self) -> String {
        format!("{} {}", self.cell.label(), if self.backward { "back" } else { "along" })
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        let (batch, cell) = (rows(lens[0], self.steps * self.cell.inputs)?, &self.cell);
        ensure!(lens[1] == batch * cell.state_len(), "its state does not fit its input");
        Ok([batch * (self.steps + cell.parts().len()), cell.hidden])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        self.cell.multiply_adds(lens)
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        self.sweep(x, y, |x, state| {
            self.cell.step(x, state)?;
            if let Some(bound) = self.bound {
                state[self.cell.hidden..]
                    .iter_mut()
                    .for_each(|c| *c = c.abs().min(bound).copysign(*c));
            }
            Ok(())
        })
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        let (Self { steps, cell, .. }, method) =
            (self, if self.backward { "scan_back" } else { "scan" });
        let sizes =
            format!("{}, {}, {}", steps * cell.inputs, cell.state_len(), steps * cell.hidden);
        let (x, initial, y) = (x[0].shared(), x[1].shared(), y.unique());
        let mut call = format!("{layer}.{method}(x, state, y)");
        if let Some(bound) = self.bound.map(float) {
            let (Cell { inputs, hidden, .. }, order) =
                (cell, if self.backward { ".rev()" } else { "" });
            // `clamp` could link a panic.
            call = format!(
                "x.as_chunks::<{inputs}>().0.iter().zip(y.as_chunks_mut::<{hidden}>().0){order}\n\
                 .try_for_each(|(x, y)| \
                 {call}.map(|()| state.iter_mut().skip({hidden}).for_each(|c| *c = c.abs().min({bound}).copysign(*c))))"
            );
        }
        code!("each_sequence::<{sizes}>({x}, {initial}, {y}, |x, state, y| {call});")
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(&self.cell)
    }

    fn integer(&self) -> Option<&dyn Integer> {
        self.cell.integer().map(|_| self as &dyn Integer)
    }
}

/// In integers it starts from zeros, and nothing reads an LSTM's final `c`.
impl Integer for Scan {
    fn kernel<'a>(&self, buffer: &'a mut [i32]) -> Result<Kernel<'a>> {
        let (scan, step) = (self.clone(), self.cell.kernel(buffer)?);
        Ok(Box::new(move |x, y| {
            scan.sweep(x, y, |x, state| {
                let before = state.to_vec();
                step(&[x, &before], state)?;
                scan.bound.inspect(|&bound| {
                    clip_integers(&mut state[scan.cell.hidden..], [-bound, bound])
                });
                Ok(())
            })
        }))
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        let Self { cell, steps, backward, bound } = self;
        let sizes =
            format!("{steps}, {}, {}, {}", cell.inputs, cell.hidden, cell.parts().len() - 1);
        let clamp = bound.map_or(String::new(), |bound| clip("state", [-bound, bound]) + " ");
        let step = format!("{layer}.step(x, state); {clamp}");
        code!(
            "integer::scan::<{sizes}>({backward}, {}, {}, |x, state| {{ {step}}});",
            x[0].shared(),
            y.unique()
        )
    }
}
