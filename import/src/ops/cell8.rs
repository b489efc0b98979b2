//! A cell in integers.
//!
//! The pass `precision` has folded the ranges into its weights, so every input counts as -1 to 1, and
//! so does the state of a ReLU RNN.

use elman::cell::{Relu, ResetBefore};
use elman::int8::{self, Range};
use elman::{GruView, LstmView, RnnView};

use super::prelude::*;
use super::{Cell, CellKind, Field, Integer, Kernel, Layer, narrowed};
use crate::emit::weights::Weights;

impl Cell {
    /// The words of 32 bits that it takes in integers.
    pub fn words(&self) -> Result<usize> {
        Ok(match self.kind {
            CellKind::Rnn => int8::RnnView::buffer_len(self.inputs, self.hidden)?,
            CellKind::Gru => int8::GruView::buffer_len(self.inputs, self.hidden)?,
            CellKind::Lstm => int8::LstmView::buffer_len(self.inputs, self.hidden)?,
        })
    }

    /// Its field in integers.
    pub fn quantized(&self, weights: &mut Weights) -> Field {
        let kind = Layer::field(self, &mut Weights::default()).kind;
        let buffer = self.buffer().expect("the pass `precision` takes only cells that quantise");
        Field { kind: format!("int8::{kind}"), value: weights.store_words("int8_cell", &buffer) }
    }

    /// The buffer of the library's view of it in integers.
    pub fn buffer(&self) -> Result<Vec<i32>> {
        if let Some(stored) = &self.stored {
            return Ok(stored.to_vec());
        }
        let (ranges, mut buffer) = (vec![Range::UNIT; self.inputs], vec![0; self.words()?]);
        macro_rules! float {
            ($view:ident) => {
                $view::from_onnx(self.inputs, self.hidden, &self.w, &self.r, self.b.as_deref())?
            };
        }
        match self.kind {
            CellKind::Rnn if self.is_relu() => {
                let float = float!(RnnView).with(Relu);
                _ = int8::RnnView::quantize_relu(&float, &ranges, Range::UNIT, &mut buffer)?;
            }
            CellKind::Rnn => _ = int8::RnnView::quantize(&float!(RnnView), &ranges, &mut buffer)?,
            CellKind::Gru if self.reset_before => {
                let float = float!(GruView).with(ResetBefore);
                _ = int8::GruView::quantize(&float, &ranges, &mut buffer)?;
            }
            CellKind::Gru => _ = int8::GruView::quantize(&float!(GruView), &ranges, &mut buffer)?,
            CellKind::Lstm => {
                _ = int8::LstmView::quantize(&float!(LstmView), &ranges, &mut buffer)?
            }
        }
        Ok(buffer)
    }
}

impl Integer for Cell {
    fn kernel<'a>(&self, buffer: &'a mut [i32]) -> Result<Kernel<'a>> {
        buffer.copy_from_slice(&self.buffer()?);
        let hidden = self.hidden;
        macro_rules! kernel {
            ($view:ty) => {{
                let view = <$view>::from_buffer(self.inputs, hidden, buffer)?;
                Box::new(move |x, y| {
                    let step = |x: &[i16], state: &mut [i16]| {
                        view.step(x, state, &mut vec![0; view.scratch_len()])
                    };
                    integer_step(hidden, x, y, step)
                })
            }};
        }
        Ok(match self.kind {
            CellKind::Rnn if self.is_relu() => kernel!(int8::RnnView<Relu>),
            CellKind::Rnn => kernel!(int8::RnnView),
            CellKind::Gru if self.reset_before => kernel!(int8::GruView<ResetBefore>),
            CellKind::Gru => kernel!(int8::GruView),
            CellKind::Lstm => kernel!(int8::LstmView),
        })
    }

    fn emit(&self, site: &Site) -> Code {
        Operator::emit(self, site)
    }
}

/// Takes a `step` of an int8 view, which keeps each `c` as two halves, the low one first.
fn integer_step(
    hidden: usize,
    x: &[&[i64]],
    y: &mut [i64],
    step: impl Fn(&[i16], &mut [i16]) -> Result<(), elman::Error>,
) -> Result<()> {
    let (h, c) = x[1].split_at(hidden);
    let mut state: Vec<i64> =
        h.iter().copied().chain(c.iter().flat_map(|&c| [c, c >> 16])).collect();
    narrowed(&x[..1], &mut state, |x, state| step(x[0], state))?;
    let (h, c) = state.split_at(hidden);
    let c = c.as_chunks().0.iter().map(|&[low, high]| high << 16 | i64::from(low as u16));
    y.iter_mut().zip(h.iter().copied().chain(c)).for_each(|(y, value)| *y = value);
    Ok(())
}
