//! Int8 cells whose sizes are known only at run time. The sized ones run through these too.

use core::{fmt, iter::zip, marker::PhantomData};

use super::options::require_bounded;
use super::rows::{Row, safe_gain, write_bias};
use super::step::{is_coarse, scratch_rows};
use super::storage::{MatrixMut, check_width, take_matrix};
use super::{Options, Range};
use crate::arch::Scratch;
use crate::arch::int8::{Matrix, Shape};
use crate::cell::{self, Relu, Standard, chunk::Lengths};
use crate::{Error, Operand};

/// An int8 cell with `G` gates, quantised into a buffer of the caller's. Name it as an [`RnnView`],
/// a [`GruView`] or an [`LstmView`]. It gives the same bits as the sized cell.
///
/// Its state is a slice of the caller's that starts as zeros: the hidden state, and then an LSTM's
/// cell state, each value of which takes two elements.
///
/// ```
/// use elman::int8::{self, Range};
///
/// let (w, r) = ([0.5; 3 * 4 * 2], [0.1; 3 * 4 * 4]);
/// let float = elman::GruView::from_onnx(2, 4, &w, &r, None)?;
/// let mut buffer = vec![0; int8::GruView::buffer_len(2, 4)?];
/// let gru = int8::GruView::quantize(&float, &[Range::UNIT; 2], &mut buffer)?;
///
/// let mut state = vec![0; gru.state_len()];
/// let mut scratch = vec![0; gru.scratch_len()];
/// gru.step(&[i16::MAX; 2], &mut state, &mut scratch)?;
/// assert!((gru.output_range().dequantize(state[0]) - 0.2048).abs() < 1e-3);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct RecurrentView<'a, const G: usize, O = Standard> {
    pub(super) w: Matrix<'a>,
    pub(super) r: Matrix<'a>,
    /// Both biases of each row, added.
    pub(super) biases: &'a [i32],
    /// The recurrent biases that a GRU's reset gate multiplies, one for each hidden unit.
    pub(super) reset_biases: &'a [i32],
    pub(super) inputs: usize,
    pub(super) output: Range,
    pub(super) options: PhantomData<O>,
}

/// An int8 [`Rnn`](super::Rnn) whose sizes are known only at run time.
///
/// ```
/// assert!(elman::int8::RnnView::buffer_len(40, 64)? < 64 * (40 + 64) / 3);
/// # Ok::<(), elman::Error>(())
/// ```
pub type RnnView<'a, O = Standard> = RecurrentView<'a, 1, O>;

/// An int8 [`Gru`](super::Gru) whose sizes are known only at run time. See [`RecurrentView`].
///
/// ```
/// assert!(elman::int8::GruView::buffer_len(5000, 64).is_err());
/// ```
pub type GruView<'a, O = Standard> = RecurrentView<'a, 3, O>;

/// An int8 [`Lstm`](super::Lstm) whose sizes are known only at run time.
///
/// ```
/// use elman::int8::{self, Range};
///
/// static LSTM: int8::Lstm<1, 8> = int8::Lstm::quantize(&elman::Lstm::zeroed(), &[Range::UNIT]);
/// let view: int8::LstmView = LSTM.view();
/// assert_eq!(view.state_len(), 3 * 8);
/// ```
pub type LstmView<'a, O = Standard> = RecurrentView<'a, 4, O>;

impl<const G: usize> RecurrentView<'_, G> {
    /// The size of the buffer that quantising needs, whatever the options.
    ///
    /// # Errors
    ///
    /// If either size is over [`MAX_COLUMNS`](super::MAX_COLUMNS).
    pub const fn buffer_len(inputs: usize, hidden: usize) -> Result<usize, Error> {
        const { assert!(matches!(G, 1 | 3 | 4), "a cell has 1, 3 or 4 gates") };
        if let Err(error) = check_width(if inputs > hidden { inputs } else { hidden }) {
            return Err(error);
        }
        let rows = G * hidden;
        Ok(MatrixMut::words(rows, inputs) + MatrixMut::words(rows, hidden) + rows + hidden)
    }
}

impl<'a> RecurrentView<'a, 1, Relu> {
    /// Quantises a ReLU RNN, as [`Rnn::quantize_relu`](super::Rnn::quantize_relu) does.
    ///
    /// # Errors
    ///
    /// As for [`quantize`](Self::quantize).
    pub fn quantize_relu(
        cell: &cell::RecurrentView<'_, 1, Relu>,
        inputs: &[Range],
        hidden: Range,
        buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        Self::quantize_to(cell, inputs, hidden.centred_on_zero(), buffer)
    }
}

impl<'a, const G: usize, O: Options<G>> RecurrentView<'a, G, O> {
    /// Quantises `cell` into `buffer`, as [`Recurrent::quantize`](super::Recurrent::quantize) does.
    ///
    /// # Errors
    ///
    /// If the cell is too wide, `inputs` is not a range for each input, or `buffer` is shorter than
    /// [`buffer_len`](RecurrentView::buffer_len).
    pub fn quantize(
        cell: &cell::RecurrentView<'_, G, O>,
        inputs: &[Range],
        buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        require_bounded::<O>();
        Self::quantize_to(cell, inputs, Range::UNIT, buffer)
    }

    fn quantize_to(
        cell: &cell::RecurrentView<'_, G, O>,
        ranges: &[Range],
        output: Range,
        mut buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        let (inputs, hidden) = (cell.inputs(), cell.hidden());
        let needed = RecurrentView::<G>::buffer_len(inputs, hidden)?;
        Operand::Input.check_length(inputs, ranges.len())?;
        Error::check_scratch(needed, buffer.len())?;
        let mut room = Room {
            w: MatrixMut::take(&mut buffer, G * hidden, inputs),
            r: MatrixMut::take(&mut buffer, G * hidden, hidden),
            biases: buffer.split_off_mut(..G * hidden).unwrap_or_default(),
            reset_biases: buffer.split_off_mut(..hidden).unwrap_or_default(),
        };
        room.fill(cell, ranges, output);
        let Room { w, r, biases, reset_biases } = room;
        let (w, r) = (w.into_matrix(), r.into_matrix());
        Ok(Self { w, r, biases, reset_biases, inputs, output, options: PhantomData })
    }

    /// For the importer: the cell that quantising has left in `buffer`, but for its output's range.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn from_buffer(inputs: usize, hidden: usize, mut buffer: &'a [i32]) -> Result<Self, Error> {
        Error::check_scratch(RecurrentView::<G>::buffer_len(inputs, hidden)?, buffer.len())?;
        Ok(Self {
            w: take_matrix(&mut buffer, G * hidden, inputs),
            r: take_matrix(&mut buffer, G * hidden, hidden),
            biases: buffer.split_off(..G * hidden).unwrap_or_default(),
            reset_biases: buffer.split_off(..hidden).unwrap_or_default(),
            inputs,
            output: Range::UNIT,
            options: PhantomData,
        })
    }

    /// The number of inputs.
    pub const fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of hidden units.
    pub const fn hidden(&self) -> usize {
        self.reset_biases.len()
    }

    /// The range of the hidden state.
    pub const fn output_range(&self) -> Range {
        self.output
    }

    /// The length of a state.
    pub const fn state_len(&self) -> usize {
        if G == 4 { 3 * self.hidden() } else { self.hidden() }
    }

    /// The least scratch that a step needs. What it holds does not matter.
    pub const fn scratch_len(&self) -> usize {
        scratch_rows(G) * self.hidden()
    }

    /// Advances `state` by one sample.
    ///
    /// # Errors
    ///
    /// If `input` or `state` has the wrong length, or `scratch` is too short.
    pub fn step(&self, input: &[i16], state: &mut [i16], scratch: &mut [i32]) -> Result<(), Error> {
        self.run(1, input, state, None, scratch)
    }

    /// Advances `state` by a chunk of `steps` samples, and writes the hidden state after each to
    /// `outputs`, if given.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or `scratch` is too short.
    pub fn run(
        &self,
        steps: usize,
        mut inputs: &[i16],
        state: &mut [i16],
        outputs: Option<&mut [i16]>,
        scratch: &mut [i32],
    ) -> Result<(), Error> {
        let lengths = Lengths {
            inputs: inputs.len(),
            state: state.len(),
            outputs: outputs.as_deref().map(<[_]>::len),
            scratch: scratch.len(),
        };
        let steps = lengths
            .check(steps, [self.inputs(), self.hidden(), self.state_len(), self.scratch_len()])?;
        let (h, c) = state.split_at_mut_checked(self.hidden()).unwrap_or_default();
        let mut outputs = outputs.unwrap_or_default().iter_mut();
        for _ in 0..steps {
            self.advance(
                inputs.split_off(..self.inputs()).unwrap_or_default(),
                h,
                c,
                Scratch::new(scratch),
            );
            zip(&*h, &mut outputs).for_each(|(h, output)| *output = *h);
        }
        Ok(())
    }
}

impl<const G: usize, O: Options<G>> fmt::Debug for RecurrentView<'_, G, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match G {
            1 => "int8::Rnn",
            3 => "int8::Gru",
            _ => "int8::Lstm",
        };
        f.debug_struct(name)
            .field("inputs", &self.inputs())
            .field("hidden", &self.hidden())
            .field("output_range", &self.output)
            .finish_non_exhaustive()
    }
}

/// Where a cell is quantised to: the arrays of a sized one, or pieces of a view's buffer.
pub(super) struct Room<'a> {
    pub(super) w: MatrixMut<'a>,
    pub(super) r: MatrixMut<'a>,
    pub(super) biases: &'a mut [i32],
    pub(super) reset_biases: &'a mut [i32],
}

impl Room<'_> {
    /// Quantises `cell`, whose hidden state has the range `output`.
    pub(super) const fn fill<const G: usize, O: Options<G>>(
        &mut self,
        cell: &cell::RecurrentView<'_, G, O>,
        inputs: &[Range],
        output: Range,
    ) {
        let (units, hidden) = (cell.hidden(), [output]);
        let w_shape = Shape { rows: G * units, columns: cell.inputs(), coarse: false };
        let mut row = 0;
        while row < G * units {
            let (mut w, mut r) =
                (Row::of::<G>(&cell.w, row, inputs), Row::of::<G>(&cell.r, row, &hidden));
            let candidate = row >= (G - 1) * units;
            let sum = match (O::RELU, candidate) {
                (true, _) => output,
                (false, true) => Range::TANH,
                (false, false) => Range::SIGMOID,
            };
            let gain = safe_gain(1.0 / sum.step as f64, &[&w, &r]);

            // A GRU's candidate has a recurrent product, and so a matrix, of its own.
            let (top, rows) = match (G, candidate) {
                (3, false) => (0, 2 * units),
                (3, true) => (2 * units, units),
                _ => (0, G * units),
            };
            w.write(gain, &mut self.w, 0, w_shape, row);
            r.write(
                gain,
                &mut self.r,
                top,
                Shape { rows, columns: units, coarse: is_coarse(G) },
                row - top,
            );
            if G == 3 && candidate && !O::RESET_BEFORE {
                write_bias(self.biases, row, w.offset, gain);
                write_bias(self.reset_biases, row - top, r.offset, gain);
            } else {
                write_bias(self.biases, row, w.offset + r.offset, gain);
            }
            row += 1;
        }
    }
}
