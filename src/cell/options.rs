//! The variants of each cell's equations.

use crate::{
    activation::{Activation, map},
    arch::{
        Pointwise,
        image::{Plain, in_images},
        lanes::Vector,
    },
};

/// The options of a cell with `G` gates. See [the list](crate::cell).
///
/// ```
/// use elman::{Cell, Gru, State, cell::Options};
///
/// fn settle<O: Options<3>>(gru: &Gru<1, 8, O>) -> State<8> {
///     let mut state = State::new();
///     gru.run(&[[0.0]; 100], &mut state);
///     state
/// }
/// # settle(&Gru::zeroed());
/// ```
pub trait Options<const G: usize>: Copy + Sealed {}

pub trait Sealed {
    /// Constant for a zero-sized type, so that the compiler drops what it does not ask for.
    fn settings(&self) -> Settings<'_>;
}

/// Every option of every cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings<'a> {
    /// F in a GRU or LSTM.
    pub(crate) gate: Activation,
    /// G in a GRU or LSTM, and F in an RNN.
    pub(crate) candidate: Activation,
    /// K in an LSTM.
    pub(crate) output: Activation,
    pub(crate) clip: Option<Clip>,
    pub(crate) reset_before: bool,
    pub(crate) input_forget: bool,
    /// For the input, output and forget gates.
    pub(crate) peepholes: Option<[&'a [f32]; 3]>,
    /// Whether the step is compiled for one size of cell.
    pub(crate) sized: bool,
}

impl Settings<'_> {
    const STANDARD: Self = Self {
        gate: Activation::Sigmoid,
        candidate: Activation::Tanh,
        output: Activation::Tanh,
        clip: None,
        reset_before: false,
        input_forget: false,
        peepholes: None,
        sized: false,
    };

    /// Whether the back end's own ending of a step, [`Pointwise::FUSED`], serves these settings.
    #[inline(always)]
    pub(crate) fn fuse_on<K: Pointwise>(&self, _: K) -> bool {
        use Activation::{Sigmoid, Tanh};
        K::FUSED
            && matches!((self.gate, self.candidate, self.output), (Sigmoid, Tanh, Tanh))
            && matches!(self, Self { clip: None, input_forget: false, peepholes: None, .. })
    }

    #[inline(always)]
    pub(crate) fn apply_clip(&self, values: &mut [f32]) {
        if let Some(Clip(limit)) = self.clip {
            map(values, |x| x.at_least(-limit).at_most(limit));
        }
    }

    #[inline(always)]
    pub(crate) fn apply_gate(&self, k: impl Pointwise, values: &mut [f32]) {
        self.apply_clip(values);
        self.gate.apply_on(k, values);
    }

    #[inline(always)]
    pub(crate) fn apply_candidate(&self, k: impl Pointwise, values: &mut [f32]) {
        self.apply_clip(values);
        self.candidate.apply_on(k, values);
    }
}

/// Sigmoid gates and `tanh` elsewhere. A GRU resets after the product.
///
/// ```
/// use elman::{Gru, cell::Standard};
///
/// let gru: Gru<3, 8, Standard> = Gru::<3, 8>::zeroed();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standard;

/// An RNN with ReLU in place of `tanh`.
///
/// ```
/// use elman::{Cell, Rnn, State, cell::Relu};
///
/// static TOTAL: Rnn<1, 1, Relu> = Rnn::from_onnx(&[[[1.0]]], &[[[1.0]]], None).with(Relu);
/// let mut state = State::new();
/// TOTAL.run(&[[2.0], [3.0]], &mut state);
/// assert_eq!(state.hidden(), &[5.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relu;

/// A GRU that resets the state before its product with `R`: ONNX's `linear_before_reset = 0`.
///
/// ```
/// use elman::{Gru, cell::ResetBefore};
///
/// static GRU: Gru<3, 8, ResetBefore> = Gru::zeroed().with(ResetBefore);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResetBefore;

macro_rules! fixed_options {
    ($($options:ident for $($gates:literal),+ = $settings:expr;)*) => {$(
        $(impl Options<$gates> for $options {})+

        in_images!([] $options {});

        impl Sealed for $options {
            #[inline(always)]
            fn settings(&self) -> Settings<'_> {
                $settings
            }
        }
    )*};
}

fixed_options! {
    Standard for 1, 3, 4 = Settings::STANDARD;
    Relu for 1 = Settings { candidate: Activation::Relu, ..Settings::STANDARD };
    ResetBefore for 3 = Settings { reset_before: true, ..Settings::STANDARD };
}

/// Options chosen by value, for a cell with `N` activations: an RNN has one, a GRU two and an LSTM
/// three.
///
/// ```
/// use elman::{Gru, activation::Activation, cell::{Clip, Custom}};
///
/// const HARD: Activation = Activation::HardSigmoid { alpha: 0.2, beta: 0.5 };
/// const OPTIONS: Custom<2> =
///     Custom::new([HARD, Activation::Tanh]).clip(Clip::new(3.0).unwrap()).reset_before();
/// static GRU: Gru<3, 8, Custom<2>> = Gru::zeroed().with(OPTIONS);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Custom<const N: usize> {
    activations: [Activation; N],
    /// Zero for none: an `Option` has no fixed layout, and an image needs one.
    clip: f32,
    /// `reset_before` in a GRU, and `input_forget` in an LSTM.
    variant: bool,
}

in_images!([const N: usize] Custom<N> { activations, clip, variant });

impl<const N: usize> Custom<N> {
    /// The activations, in ONNX order: the gates' (an RNN has none), the candidate's, and the one
    /// between an LSTM's cell state and its output.
    pub const fn new(activations: [Activation; N]) -> Self {
        Self { activations, clip: 0.0, variant: false }
    }

    /// Clamps the arguments of the gates' and the candidate's activations. As in ONNX Runtime, an
    /// LSTM's cell state is not clamped.
    #[must_use]
    pub const fn clip(self, clip: Clip) -> Self {
        Self { clip: clip.0, ..self }
    }
}

impl Custom<2> {
    /// Resets the state before its product with `R`, as [`ResetBefore`] does.
    #[must_use]
    pub const fn reset_before(self) -> Self {
        Self { variant: true, ..self }
    }
}

impl Custom<3> {
    /// Couples the gates: the forget gate is one minus the input gate.
    #[must_use]
    pub const fn input_forget(self) -> Self {
        Self { variant: true, ..self }
    }
}

impl Options<1> for Custom<1> {}
impl Options<3> for Custom<2> {}
impl Options<4> for Custom<3> {}

impl<const N: usize> Sealed for Custom<N> {
    #[inline(always)]
    fn settings(&self) -> Settings<'_> {
        let base = Settings { clip: Clip::new(self.clip), ..Settings::STANDARD };
        match *self.activations.as_slice() {
            [candidate] => Settings { candidate, ..base },
            [gate, candidate] => Settings { gate, candidate, reset_before: self.variant, ..base },
            [gate, candidate, output] => {
                Settings { gate, candidate, output, input_forget: self.variant, ..base }
            }
            _ => base,
        }
    }
}

/// The bound of [`Custom::clip`].
///
/// ```
/// use elman::cell::Clip;
///
/// assert!(Clip::new(3.0).is_some());
/// assert!(Clip::new(-1.0).is_none());
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clip(pub(crate) f32);

impl Clip {
    /// Clamps to between `-limit` and `limit`. `None` unless `limit` is above zero.
    pub const fn new(limit: f32) -> Option<Self> {
        if limit > 0.0 { Some(Self(limit)) } else { None }
    }
}

/// The options `O` of an LSTM, and its peephole weights. `with_peepholes` makes one.
///
/// ```
/// use elman::{Lstm, cell::Peepholes};
///
/// static P: [[f32; 8]; 3] = [[0.1; 8]; 3];
/// static LSTM: Lstm<3, 8, Peepholes> = Lstm::zeroed().with_peepholes(&P);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peepholes<'a, O = Standard> {
    pub(super) options: O,
    pub(super) weights: [&'a [f32]; 3],
}

impl<O: Options<4>> Options<4> for Peepholes<'_, O> {}

impl<O: Sealed> Sealed for Peepholes<'_, O> {
    #[inline(always)]
    fn settings(&self) -> Settings<'_> {
        Settings { peepholes: Some(self.weights), ..self.options.settings() }
    }
}

/// [`Peepholes`] that hold their weights, and so have no pointer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OwnPeepholes<const H: usize, O> {
    /// The LSTM's other options.
    pub options: O,
    /// For the input, output and forget gates.
    pub weights: [[f32; H]; 3],
}

in_images!([const H: usize, O: Plain] OwnPeepholes<H, O> { options, weights });

impl<const H: usize, O: Options<4>> Options<4> for OwnPeepholes<H, O> {}

impl<const H: usize, O: Sealed> Sealed for OwnPeepholes<H, O> {
    #[inline(always)]
    fn settings(&self) -> Settings<'_> {
        let [input, output, forget] = &self.weights;
        Settings { peepholes: Some([input, output, forget]), ..self.options.settings() }
    }
}
