//! One step of an RNN, GRU or LSTM, for each entry of a batch.
//!
//! The operands are the inputs and the states, and the result is the new states. A state is `h`,
//! and then an LSTM's `c`.

use std::sync::Arc;

use elman::activation::Activation;
use elman::cell::{Clip, Custom};
use elman::{GruView, LstmView, RnnView};

use super::prelude::*;
use super::{Field, Floats, Integer, Layer, rows};
use crate::emit::tree::{float, list};
use crate::emit::weights::Weights;

/// A recurrent cell, with the layout and attributes of its ONNX operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub kind: CellKind,
    pub inputs: usize,
    pub hidden: usize,
    pub w: Floats,
    pub r: Floats,
    pub b: Option<Floats>,
    /// Whether it was recognised in plain operators.
    pub spelled: bool,
    pub peepholes: Option<Floats>,
    pub activations: Vec<Activation>,
    pub clip: Option<f32>,
    /// A GRU that resets before the product.
    pub reset_before: bool,
    /// An LSTM whose forget gate is one minus its input gate.
    pub input_forget: bool,
    /// The buffer of its form in integers, if an image has replaced what its weights give.
    pub stored: Option<Arc<[i32]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Rnn,
    Gru,
    Lstm,
}

impl CellKind {
    /// The name of its type in the library.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rnn => "Rnn",
            Self::Gru => "Gru",
            Self::Lstm => "Lstm",
        }
    }

    pub fn gates(self) -> usize {
        match self {
            Self::Rnn => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// The activations that ONNX gives it by default.
    pub fn activations(self) -> &'static [Activation] {
        match self {
            Self::Rnn => &[Activation::Tanh],
            Self::Gru => &[Activation::Sigmoid, Activation::Tanh],
            Self::Lstm => &[Activation::Sigmoid, Activation::Tanh, Activation::Tanh],
        }
    }
}

impl Cell {
    /// Whether it needs none of the library's `Custom` options.
    pub fn is_plain(&self) -> bool {
        let usual = self.activations == self.kind.activations() || self.is_relu();
        usual && self.clip.is_none() && !self.input_forget
    }

    pub fn is_relu(&self) -> bool {
        self.activations == [Activation::Relu]
    }

    pub fn state_len(&self) -> usize {
        if self.kind == CellKind::Lstm { 2 * self.hidden } else { self.hidden }
    }

    /// The methods that give the parts of its state.
    pub fn parts(&self) -> &'static [&'static str] {
        if self.kind == CellKind::Lstm { &["hidden", "cell"] } else { &["hidden"] }
    }

    /// Advances `state` by the input `x`.
    pub fn step(&self, x: &[f32], state: &mut [f32]) -> Result<()> {
        let Self { inputs, hidden, ref w, ref r, .. } = *self;
        let b = self.b.as_deref();
        macro_rules! step {
            ($view:expr) => {{
                let view = $view;
                Ok(view.step(x, state, &mut vec![0.0; view.scratch_len()])?)
            }};
        }
        match self.kind {
            CellKind::Rnn => {
                step!(RnnView::from_onnx(inputs, hidden, w, r, b)?.with(self.custom()))
            }
            CellKind::Gru => {
                let options = self.custom();
                let options = if self.reset_before { options.reset_before() } else { options };
                step!(GruView::from_onnx(inputs, hidden, w, r, b)?.with(options))
            }
            CellKind::Lstm => {
                let options = self.custom();
                let options = if self.input_forget { options.input_forget() } else { options };
                let view = LstmView::from_onnx(inputs, hidden, w, r, b)?.with(options);
                match &self.peepholes {
                    Some(peepholes) => step!(view.with_peepholes(peepholes)?),
                    None => step!(view),
                }
            }
        }
    }

    fn custom<const N: usize>(&self) -> Custom<N> {
        let options = Custom::new(std::array::from_fn(|i| self.activations[i]));
        self.clip.and_then(Clip::new).map_or(options, |clip| options.clip(clip))
    }

    /// The type and the value of its options, unless they are the standard ones.
    fn options(&self) -> Option<Field> {
        if self.is_plain() {
            let marker = match self.kind {
                CellKind::Rnn if self.is_relu() => "elman::cell::Relu",
                CellKind::Gru if self.reset_before => "elman::cell::ResetBefore",
                _ => return None,
            };
            return Some(Field { kind: marker.into(), value: marker.into() });
        }
        let activations = self.activations.iter().map(|f| format!("Activation::{f:?}"));
        let mut value = format!("elman::cell::Custom::new({})", list(activations));
        if let Some(clip) = self.clip {
            value += &format!(".clip(elman::cell::Clip::new({}).unwrap())", float(clip));
        }
        value += if self.reset_before { ".reset_before()" } else { "" };
        value += if self.input_forget { ".input_forget()" } else { "" };
        Some(Field { kind: format!("elman::cell::Custom<{}>", self.activations.len()), value })
    }
}

impl Operator for Cell {
    fn label(&self) -> String {
        format!("{} {} -> {}", self.kind.name(), self.inputs, self.hidden)
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        let batch = rows(lens[0], self.inputs)?;
        ensure!(lens[1] == batch * self.state_len(), "its state does not fit its input");
        Ok([batch, self.state_len()])
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        lens[0] / self.inputs * (self.w.len() + self.r.len())
    }

    fn placement(&self) -> Placement {
        Placement::Over(&[1])
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        y.copy_from_slice(x[1]);
        let mut batch = x[0].chunks(self.inputs).zip(y.chunks_mut(self.state_len()));
        batch.try_for_each(|(x, state)| self.step(x, state))
    }

    fn emit(&self, Site { x, y, layer, is_state, .. }: &Site) -> Code {
        match is_state {
            true => code!("{layer}.step({}, {});", x[0].shared(), y.unique()),
            false => code!("_ = {layer}.step_rows({}, {});", x[0].shared(), y.unique()),
        }
    }

    fn layer(&self) -> Option<&dyn Layer> {
        Some(self)
    }

    fn integer(&self) -> Option<&dyn Integer> {
        (self.is_plain() && self.peepholes.is_none()).then_some(self)
    }
}

impl Layer for Cell {
    fn stem(&self) -> &'static str {
        match self.kind {
            CellKind::Rnn => "rnn",
            CellKind::Gru => "gru",
            CellKind::Lstm => "lstm",
        }
    }

    fn parameters(&self) -> Vec<&Floats> {
        [&self.w, &self.r].into_iter().chain(&self.b).chain(&self.peepholes).collect()
    }

    fn field(&self, weights: &mut Weights) -> Field {
        let (w, r) = (weights.store("gates", &self.w), weights.store("gates", &self.r));
        let b = weights.optional("gates", self.b.as_deref());
        let mut value = format!("elman::{}::from_onnx(&{w}, &{r}, {b})", self.kind.name());
        let mut options = self.options().map(|options| {
            value += &format!("\n.with({})", options.value);
            options.kind
        });
        if let Some(peepholes) = &self.peepholes {
            let peepholes = weights.store("matrix", peepholes);
            value += &format!("\n.with_peepholes(&const {{ {peepholes} }})");
            let inner = options.unwrap_or("elman::cell::Standard".into());
            options = Some(format!("elman::cell::Peepholes<'static, {inner}>"));
        }
        let options = options.map_or(String::new(), |kind| format!(", {kind}"));
        let kind = format!("{}<{}, {}{options}>", self.kind.name(), self.inputs, self.hidden);
        Field { kind, value }
    }

    fn field_in_image(&self, weights: &mut Weights) -> Field {
        let Some(peepholes) = &self.peepholes else { return Layer::field(self, weights) };
        let bare = Self { peepholes: None, clip: None, input_forget: false, ..self.clone() };
        let bare = Self { activations: self.kind.activations().into(), ..bare };
        let (bare, peepholes) =
            (Layer::field(&bare, weights).value, weights.store("matrix", peepholes));
        let [standard, own] = ["elman::cell::Standard", "elman::image::layout::OwnPeepholes"];
        let Field { kind, value } =
            self.options().unwrap_or(Field { kind: standard.into(), value: standard.into() });
        Field {
            kind: format!("Lstm<{}, {1}, {own}<{1}, {kind}>>", self.inputs, self.hidden),
            value: format!("{bare}\n.with({own} {{ options: {value}, weights: {peepholes} }})"),
        }
    }

    fn zeroed(&self) -> Option<String> {
        let options = self.options().map_or(String::new(), |with| format!(".with({})", with.value));
        self.peepholes.is_none().then(|| format!("elman::{}::zeroed(){options}", self.kind.name()))
    }
}
