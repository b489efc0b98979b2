//! A function of each element.

use elman::activation::Activation;
use elman::{int8, math};

use super::prelude::*;
use super::{Integer, Kernel, narrowed};
use crate::emit::tree::float;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Map {
    Activation(Activation),
    Abs,
    Atan,
    Cos,
    Erf,
    Exp,
    Ln,
    Sin,
    Sqrt,
    Pow(f32),
}

impl Map {
    pub const RELU: Self = Self::Activation(Activation::Relu);
    pub const SIGMOID: Self = Self::Activation(Activation::Sigmoid);
    pub const TANH: Self = Self::Activation(Activation::Tanh);

    /// Whether the library has it as a function of its own, in floats and in integers.
    fn is_common(self) -> bool {
        [Self::RELU, Self::SIGMOID, Self::TANH].contains(&self)
    }

    fn function(self) -> String {
        self.label().to_lowercase()
    }
}

impl Operator for Map {
    fn label(&self) -> String {
        let debug =
            if let Self::Activation(f) = self { format!("{f:?}") } else { format!("{self:?}") };
        debug.chars().take_while(char::is_ascii_alphabetic).collect()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([1, lens[0]])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Over(&[0])
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        y.copy_from_slice(x[0]);
        match *self {
            Self::Activation(activation) => activation.apply(y),
            Self::Abs => math::abs(y),
            Self::Atan => math::atan(y),
            Self::Cos => math::cos(y),
            Self::Erf => math::erf(y),
            Self::Exp => math::exp(y),
            Self::Ln => math::ln(y),
            Self::Sin => math::sin(y),
            Self::Sqrt => math::sqrt(y),
            Self::Pow(exponent) => math::pow(y, exponent),
        }
        Ok(())
    }

    fn emit(&self, Site { y, .. }: &Site) -> Code {
        let y = y.unique();
        match *self {
            _ if self.is_common() => code!("elman::activation::{}({y});", self.function()),
            Self::Activation(f) => code!("Activation::{f:?}.apply({y});"),
            Self::Pow(exponent) => code!("elman::math::pow({y}, {});", float(exponent)),
            _ => code!("elman::math::{}({y});", self.function()),
        }
    }

    fn integer(&self) -> Option<&dyn Integer> {
        self.is_common().then_some(self)
    }
}

impl Integer for Map {
    fn kernel<'a>(&self, _: &'a mut [i32]) -> Result<Kernel<'a>> {
        let function = match *self {
            Self::RELU => int8::relu,
            Self::TANH => int8::tanh,
            _ => int8::sigmoid,
        };
        Ok(Box::new(move |x, y| {
            narrowed(x, y, |x, y| {
                y.copy_from_slice(x[0]);
                function(y);
                Ok(())
            })
        }))
    }

    fn emit(&self, site: &Site) -> Code {
        code!("elman::int8::{}({});", self.function(), site.y.unique())
    }
}
