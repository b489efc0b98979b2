//! A matrix that is zero but for one run in each row.

use core::fmt;

use crate::{Error, Operand, arch::portable::conv::Bands};

/// A matrix in which each output weighs one run of neighbouring inputs, as mel and ERB filters do.
/// Only those runs are stored and multiplied.
///
/// ```
/// use elman::conv::Banded;
///
/// // Inputs 0 and 1 make the first output, and 1 to 3 the second.
/// static FILTERS: Banded = Banded::new(4, &[[0, 2], [1, 3]], &[1.0, 0.5, 0.5, 1.0, 0.5]);
///
/// let mut bands = [0.0; 2];
/// FILTERS.forward_rows(&[1.0, 2.0, 3.0, 4.0], &mut bands)?;
/// assert_eq!(bands, [2.0, 6.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Banded<'a> {
    inputs: usize,
    bands: Bands<'a>,
}

impl<'a> Banded<'a> {
    /// Borrows a `[start, length]` for each output, and the weights of all those runs, end to end.
    /// If they do not agree, [`forward_rows`](Self::forward_rows) says so.
    pub const fn new(inputs: usize, bands: &'a [[u16; 2]], weights: &'a [f32]) -> Self {
        Self { inputs, bands: Bands::new(bands, weights) }
    }

    /// What it was made from.
    pub(crate) const fn parts(&self) -> (usize, &'a [[u16; 2]], &'a [f32]) {
        (self.inputs, self.bands.runs(), self.bands.weights())
    }

    /// Writes a row of outputs for each row of inputs.
    ///
    /// # Errors
    ///
    /// If a band ends past the inputs, the weights are not as many as the bands need, `input` ends
    /// within a row, or `output` has not as many rows.
    pub fn forward_rows(&self, input: &[f32], output: &mut [f32]) -> Result<(), Error> {
        let Self { inputs, bands } = self;
        Operand::Weights.check_length(bands.needed(), bands.weights().len())?;
        if bands.reach() > *inputs {
            let (expected, found) = (bands.reach(), *inputs);
            return Err(Error::Dimension { of: Operand::Input, axis: 1, expected, found });
        }
        let rows = Operand::Output.check_rows([*inputs, bands.len()], input, output)?;
        for (row, output) in output.chunks_mut(bands.len().max(1)).take(rows).enumerate() {
            let input = input.get(row * inputs..).unwrap_or_default();
            bands.apply(input, output);
        }
        Ok(())
    }
}

impl fmt::Debug for Banded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs) = (self.inputs, self.bands.len());
        f.debug_struct("Banded").field("inputs", &inputs).field("outputs", &outputs).finish()
    }
}
