//! Cells whose sizes are part of their type.

use core::{fmt, mem::MaybeUninit};

use super::{Cell, Options, Peepholes, RecurrentView, Standard, dispatch_step, view::scratch_rows};
use crate::{
    Borrowed, Packed, State, Storage,
    arch::{
        Matrix, Scratch,
        image::{Plain, in_images},
    },
    matrix::Panels,
};

/// A cell with `G` gates, `I` inputs and `H` hidden units. Name it as an [`Rnn`](crate::Rnn), a
/// [`Gru`](crate::Gru) or an [`Lstm`](crate::Lstm), and run it as a [`Cell`].
///
/// Constructors take `w[gate][unit][input]`, `r[gate][unit][unit]`, and the input and recurrent
/// biases as `bias[0][gate][unit]` and `bias[1][gate][unit]`. The frameworks order the gates
/// differently, and the shapes cannot tell, so each constructor names its order:
///
/// | | ONNX | PyTorch |
/// | --- | --- | --- |
/// | GRU | update, reset, candidate | reset, update, candidate |
/// | LSTM | input, output, forget, candidate | input, forget, candidate, output |
///
/// ```
/// use elman::{Cell, Gru};
///
/// const W: [[[f32; 2]; 4]; 3] = [[[0.5; 2]; 4]; 3];
/// const R: [[[f32; 4]; 4]; 3] = [[[0.1; 4]; 4]; 3];
/// static GRU: Gru<2, 4> = Gru::from_pytorch(&W, &R, None);
///
/// let mut state = GRU.initial_state();
/// GRU.step(&[1.0, 1.0], &mut state);
/// assert!((state.hidden()[0] - 0.204824).abs() < 1e-5);
/// ```
#[repr(C)]
pub struct Recurrent<
    const G: usize,
    const I: usize,
    const H: usize,
    O = Standard,
    S: Storage = Packed,
> {
    pub(crate) w: S::Weights<G, H, I>,
    pub(crate) r: S::Weights<G, H, H>,
    pub(crate) options: O,
}

in_images!([const G: usize, const I: usize, const H: usize, O: Plain] Recurrent<G, I, H, O> {
    w, r, options
});

/// The input bias and the recurrent bias.
type Biases<const G: usize, const H: usize> = [[[f32; H]; G]; 2];

const fn apart<const G: usize, const H: usize>(
    bias: Option<&Biases<G, H>>,
) -> [Option<&[[f32; H]; G]>; 2] {
    match bias {
        Some([input, recurrent]) => [Some(input), Some(recurrent)],
        None => [None, None],
    }
}

/// Where ONNX's gates are among those of `order`, which is given for the GRU and the LSTM.
const fn gate_order<const G: usize>(gru: [usize; 3], lstm: [usize; 4]) -> [usize; G] {
    let order: &[usize] = if G == 3 { &gru } else { &lstm };
    *order.first_chunk().expect("a cell has 1, 3 or 4 gates")
}

impl<const G: usize, const I: usize, const H: usize> Recurrent<G, I, H> {
    /// Packs a copy of weights whose gates are in ONNX order.
    pub const fn from_onnx(
        w: &[[[f32; I]; H]; G],
        r: &[[[f32; H]; H]; G],
        bias: Option<&[[[f32; H]; G]; 2]>,
    ) -> Self {
        let mut cell = Self::zeroed();
        cell.load_onnx(w, r, bias);
        cell
    }

    /// Packs a copy of PyTorch's `weight_ih`, `weight_hh` and `[bias_ih, bias_hh]`.
    pub const fn from_pytorch(
        w: &[[[f32; I]; H]; G],
        r: &[[[f32; H]; H]; G],
        bias: Option<&[[[f32; H]; G]; 2]>,
    ) -> Self {
        let mut cell = Self::zeroed();
        cell.load(w, r, bias, &const { gate_order([1, 0, 2], [0, 3, 1, 2]) });
        cell
    }

    /// A cell whose weights and biases are zero.
    pub const fn zeroed() -> Self {
        Self { w: Panels::ZERO, r: Panels::ZERO, options: Standard }
    }
}

impl<const G: usize, const I: usize, const H: usize, O: Copy> Recurrent<G, I, H, O> {
    /// Replaces the weights with some in ONNX order. Unlike assigning a new cell, this puts no
    /// copy on the stack.
    pub const fn load_onnx(
        &mut self,
        w: &[[[f32; I]; H]; G],
        r: &[[[f32; H]; H]; G],
        bias: Option<&[[[f32; H]; G]; 2]>,
    ) {
        self.load(w, r, bias, &const { gate_order([0, 1, 2], [0, 1, 2, 3]) });
    }

    /// Copies the weights out in ONNX order. A cell with no biases gives zeros.
    pub fn store_onnx(
        &self,
        w: &mut [[[f32; I]; H]; G],
        r: &mut [[[f32; H]; H]; G],
        bias: &mut [[[f32; H]; G]; 2],
    ) {
        self.w.store(w, &mut bias[0]);
        self.r.store(r, &mut bias[1]);
    }

    const fn load(
        &mut self,
        w: &[[[f32; I]; H]; G],
        r: &[[[f32; H]; H]; G],
        bias: Option<&Biases<G, H>>,
        order: &[usize; G],
    ) {
        let [w_bias, r_bias] = apart(bias);
        self.w.load(w, w_bias, order);
        self.r.load(r, r_bias, order);
    }

    /// [`view`](Self::view), for `const fn`s.
    pub(crate) const fn const_view(&self) -> RecurrentView<'_, G, O> {
        RecurrentView { w: self.w.matrix(), r: self.r.matrix(), options: self.options }
    }
}

impl<'a, const G: usize, const I: usize, const H: usize>
    Recurrent<G, I, H, Standard, Borrowed<'a>>
{
    /// Uses weights whose gates are in ONNX order, where they are.
    pub const fn borrow_onnx(
        w: &'a [[[f32; I]; H]; G],
        r: &'a [[[f32; H]; H]; G],
        bias: Option<&'a [[[f32; H]; G]; 2]>,
    ) -> Self {
        let [w_bias, r_bias] = apart(bias);
        let (w, r) = (Matrix::stacked(w, w_bias, false), Matrix::stacked(r, r_bias, false));
        Self { w, r, options: Standard }
    }
}

impl<const G: usize, const I: usize, const H: usize, S: Storage> Recurrent<G, I, H, Standard, S> {
    /// The same weights, with other [options](crate::cell). Those of another cell do not compile:
    ///
    /// ```compile_fail,E0277
    /// elman::Lstm::<3, 8>::zeroed().with(elman::cell::ResetBefore);
    /// ```
    pub const fn with<O: Options<G>>(self, options: O) -> Recurrent<G, I, H, O, S> {
        Recurrent { w: self.w, r: self.r, options }
    }
}

impl<const I: usize, const H: usize, O: Options<4>, S: Storage> Recurrent<4, I, H, O, S> {
    /// The same LSTM, with peephole weights for its input, output and forget gates.
    pub const fn with_peepholes(
        self,
        [i, o, f]: &[[f32; H]; 3],
    ) -> Recurrent<4, I, H, Peepholes<'_, O>, S> {
        let options = Peepholes { options: self.options, weights: [i, o, f] };
        Recurrent { w: self.w, r: self.r, options }
    }
}

impl<const G: usize, const I: usize, const H: usize, O: Options<G>, S: Storage>
    Recurrent<G, I, H, O, S>
{
    /// This cell, with its sizes known only at run time.
    #[inline(always)]
    pub fn view(&self) -> RecurrentView<'_, G, O> {
        RecurrentView { w: S::matrix(&self.w), r: S::matrix(&self.r), options: self.options }
    }
}

/// Whether each sized type has a step of its own, which spends no cycles on its sizes. That takes a
/// few hundred bytes a type, and gains nothing beside the portable kernels' time.
const OWN_STEP: bool = cfg!(not(any(compact, backend = "portable")));

macro_rules! cells {
    ($($gates:literal => $parts:literal),*) => {$(
        impl<const I: usize, const H: usize, O: Options<$gates>, S: Storage> Cell
            for Recurrent<$gates, I, H, O, S>
        {
            type Input = [f32; I];
            type State = State<H, $parts>;

            fn initial_state(&self) -> Self::State {
                State::new()
            }

            #[cfg_attr(any(simd, compact), inline)]
            #[cfg_attr(not(any(simd, compact)), inline(never))]
            fn step(&self, input: &[f32; I], state: &mut Self::State) {
                dispatch_step!(H, |k| {
                    let mut stack = MaybeUninit::<[[f32; H]; scratch_rows($gates)]>::uninit();
                    let state = state.0.as_flattened_mut();
                    let scratch = Scratch::uninit(&mut stack);
                    if OWN_STEP {
                        self.view().advance_inline(k, input, state, scratch, true);
                    } else {
                        self.view().advance(k, input, state, scratch);
                    }
                });
            }
        }
    )*};
}

cells!(1 => 1, 3 => 1, 4 => 2);

impl<const G: usize, const I: usize, const H: usize, O: Options<G> + fmt::Debug, S: Storage>
    fmt::Debug for Recurrent<G, I, H, O, S>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
