//! Int8 cells whose sizes are part of their type.

use core::{fmt, marker::PhantomData, mem::MaybeUninit};

use super::options::require_bounded;
use super::step::{is_coarse, scratch_rows};
use super::storage::Panels;
use super::view::Room;
use super::{Options, Range, RecurrentView, State};
use crate::arch::{Scratch, image::in_images, int8::halves_mut, numbers::read_words};
use crate::cell::{self, Cell, Relu, Standard};

/// An int8 cell with `G` gates, `I` inputs and `H` hidden units. Name it as an [`Rnn`], a [`Gru`] or
/// an [`Lstm`], and run it as a [`Cell`].
///
/// One cell's hidden state is the next one's input, as it is:
///
/// ```
/// use elman::{Cell, int8::{self, Range}};
///
/// static LOWER: int8::Gru<3, 16> = int8::Gru::quantize(&elman::Gru::zeroed(), &[Range::UNIT; 3]);
/// static UPPER: int8::Lstm<16, 8> =
///     int8::Lstm::quantize(&elman::Lstm::zeroed(), &[LOWER.output_range(); 16]);
///
/// let (mut lower, mut upper) = (LOWER.initial_state(), UPPER.initial_state());
/// LOWER.step(&[100, -2000, 30000], &mut lower);
/// UPPER.step(lower.hidden(), &mut upper);
/// ```
#[repr(C)]
pub struct Recurrent<const G: usize, const I: usize, const H: usize, O = Standard> {
    w: Panels<G, H, I>,
    r: Panels<G, H, H>,
    biases: [[i32; H]; G],
    reset_biases: [i32; H],
    output: Range,
    options: PhantomData<O>,
}

in_images!([const G: usize, const I: usize, const H: usize, O] Recurrent<G, I, H, O> {
    w, r, biases, reset_biases, output, options
});

/// An [`Rnn`](crate::Rnn) with 8-bit weights.
///
/// ```
/// use elman::{Cell, cell::Relu, int8::{self, Range}};
///
/// const FLOAT: elman::Rnn<1, 1, Relu> = elman::Rnn::from_onnx(&[[[1.0]]], &[[[1.0]]], None).with(Relu);
/// const RANGE: Range = Range::symmetric(10.0).unwrap();
/// static TOTAL: int8::Rnn<1, 1, Relu> = int8::Rnn::quantize_relu(&FLOAT, &[RANGE], RANGE);
///
/// let mut state = TOTAL.initial_state();
/// TOTAL.run(&[[RANGE.quantize(2.0)], [RANGE.quantize(3.0)]], &mut state);
/// assert!((TOTAL.output_range().dequantize(state.hidden()[0]) - 5.0).abs() < 0.02);
/// ```
pub type Rnn<const I: usize, const H: usize, O = Standard> = Recurrent<1, I, H, O>;

/// A [`Gru`](crate::Gru) with 8-bit weights.
///
/// ```
/// use elman::{cell::ResetBefore, int8::{self, Range}};
///
/// const FLOAT: elman::Gru<3, 8, ResetBefore> = elman::Gru::zeroed().with(ResetBefore);
/// static GRU: int8::Gru<3, 8, ResetBefore> = int8::Gru::quantize(&FLOAT, &[Range::UNIT; 3]);
/// ```
pub type Gru<const I: usize, const H: usize, O = Standard> = Recurrent<3, I, H, O>;

/// An [`Lstm`](crate::Lstm) with 8-bit weights.
///
/// ```
/// assert!(size_of::<elman::int8::Lstm<40, 64>>() * 100 / size_of::<elman::Lstm<40, 64>>() < 27);
/// ```
pub type Lstm<const I: usize, const H: usize, O = Standard> = Recurrent<4, I, H, O>;

impl<const I: usize, const H: usize> Recurrent<1, I, H, Relu> {
    /// Quantises a ReLU RNN, whose state has no natural bound, for a state that stays in `hidden`.
    ///
    /// The [`output_range`](Self::output_range) is `hidden`, widened to be symmetric.
    pub const fn quantize_relu(
        cell: &cell::Recurrent<1, I, H, Relu>,
        inputs: &[Range; I],
        hidden: Range,
    ) -> Self {
        Self::quantize_to(cell, inputs, hidden.centred_on_zero())
    }
}

impl<const G: usize, const I: usize, const H: usize, O: Options<G>> Recurrent<G, I, H, O> {
    /// Quantises `cell` for inputs in these ranges.
    ///
    /// An infinite weight counts as the largest `f32`, and NaN as zero. A ReLU RNN does not compile
    /// here; it needs [`quantize_relu`](Recurrent::quantize_relu).
    pub const fn quantize(cell: &cell::Recurrent<G, I, H, O>, inputs: &[Range; I]) -> Self {
        require_bounded::<O>();
        Self::quantize_to(cell, inputs, Range::UNIT)
    }

    const fn quantize_to(
        cell: &cell::Recurrent<G, I, H, O>,
        inputs: &[Range; I],
        output: Range,
    ) -> Self {
        let (w, r) = (Panels::ZERO, Panels::ZERO);
        let mut this =
            Self { w, r, biases: [[0; H]; G], reset_biases: [0; H], output, options: PhantomData };
        let mut room = Room {
            w: this.w.matrix_mut(),
            r: this.r.matrix_mut(),
            biases: this.biases.as_flattened_mut(),
            reset_biases: &mut this.reset_biases,
        };
        room.fill(&cell.const_view(), inputs, output);
        this
    }

    /// The cell whose view on a host has the buffer at word `at` of `file`, with a state of
    /// [`Range::UNIT`].
    pub(crate) const fn read(file: &[u8], at: usize) -> Self {
        let r = at.saturating_add(Panels::<G, H, I>::WORDS);
        let biases = r.saturating_add(Panels::<G, H, H>::WORDS);
        Self {
            w: Panels::read(file, at, G * H, false),
            // A GRU's candidate has a recurrent matrix of its own.
            r: Panels::read(file, r, if G == 3 { 2 * H } else { G * H }, is_coarse(G)),
            biases: read_words(file, biases),
            reset_biases: read_words(file, biases.saturating_add(G * H)),
            output: Range::UNIT,
            options: PhantomData,
        }
    }

    /// The range of the hidden state: [`Range::UNIT`], except in a ReLU RNN.
    pub const fn output_range(&self) -> Range {
        self.output
    }

    /// This cell, with its sizes known only at run time.
    #[inline(always)]
    pub const fn view(&self) -> RecurrentView<'_, G, O> {
        RecurrentView {
            w: self.w.matrix(),
            r: self.r.matrix(),
            biases: self.biases.as_flattened(),
            reset_biases: &self.reset_biases,
            inputs: I,
            output: self.output,
            options: PhantomData,
        }
    }
}

macro_rules! cells {
    ($($gates:literal => $cell_states:literal),*) => {$(
        impl<const I: usize, const H: usize, O: Options<$gates>> Cell for Recurrent<$gates, I, H, O> {
            type Input = [i16; I];
            type State = State<H, $cell_states>;

            fn initial_state(&self) -> Self::State {
                State::new()
            }

            #[cfg_attr(all(dsp, not(compact)), inline(never))]
            #[cfg_attr(not(all(dsp, not(compact))), inline)]
            fn step(&self, input: &[i16; I], state: &mut Self::State) {
                let mut stack = MaybeUninit::<[[i32; H]; scratch_rows($gates)]>::uninit();
                let c = halves_mut(state.cell.as_flattened_mut());
                let (h, scratch) = (&mut state.hidden, Scratch::uninit(&mut stack));
                // With kernels this fast, what a step spends on its sizes counts.
                if cfg!(all(dsp, not(compact))) {
                    self.view().advance_inline::<true>(input, h, c, scratch);
                } else {
                    self.view().advance(input, h, c, scratch);
                }
            }
        }
    )*};
}

cells!(1 => 0, 3 => 0, 4 => 1);

impl<const G: usize, const I: usize, const H: usize, O: Options<G>> fmt::Debug
    for Recurrent<G, I, H, O>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
