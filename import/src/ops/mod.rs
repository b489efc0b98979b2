//! The operations of a program, a file each.
//!
//! An [`Operator`] says all that the compiler needs to know of one: its shape and cost, how to
//! compute it on the host, and how to write it as Rust. Both of those call the library, so that
//! `elman run` runs the code that firmware runs.

#[macro_use]
mod window;

mod bands;
mod blend;
mod cell;
mod cell8;
mod choose;
mod clipped;
mod conv;
mod conv8;
mod convert;
mod dense;
mod fft;
mod map;
mod matmul;
mod mean;
mod normalize;
mod pool;
mod reduce;
mod scaled;
mod scan;
mod softmax;
mod table;
mod zip;

use std::sync::Arc;

pub use bands::Bands;
pub use blend::{Blend, BlendKind};
pub use cell::{Cell, CellKind};
pub use choose::Choose;
pub use clipped::Clipped;
pub use conv::Conv;
pub use conv8::Conv8;
pub use convert::Convert;
pub use dense::Dense;
pub use fft::Fft;
pub use map::Map;
pub use matmul::MatMul;
pub use mean::Mean;
pub use normalize::Normalize;
pub use pool::{Pool, Pooling};
pub use reduce::Reduce;
pub use scaled::Scaled;
pub use scan::Scan;
pub use softmax::Softmax;
pub use table::Table;
pub use window::{Slide, Window};
pub use zip::Binary;

use crate::emit::tree::{Array, Code};
use crate::emit::weights::Weights;
use crate::error::Result;
use crate::passes::differentiate::Pinned;
use crate::program::Clock;

pub type Floats = Arc<[f32]>;

/// Declares [`Op`], with a variant for each operator.
macro_rules! operators {
    ($($variant:ident($type:ty),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Op {
            /// An input of the file, by position.
            Input(usize),
            /// A slot, as the step before left it.
            State(usize),
            /// A slot, once this step has written to it.
            Latest(usize),
            /// Its operand, as it was at the latest step of this clock. Only outputs read it, and
            /// the pass `read_out` replaces it with slots.
            Hold(Clock),
            $($variant($type),)*
        }

        impl Op {
            pub fn operator(&self) -> Option<&dyn Operator> {
                match self {
                    Self::Input(_) | Self::State(_) | Self::Latest(_) | Self::Hold(_) => None,
                    $(Self::$variant(operator) => Some(operator),)*
                }
            }
        }
    };
}

operators! {
    Bands(Bands),
    Blend(Blend),
    Cell(Cell),
    Choose(Choose),
    Clipped(Clipped),
    Conv(Conv),
    Conv8(Conv8),
    Convert(Convert),
    Dense(Dense),
    Fft(Fft),
    Map(Map),
    MatMul(MatMul),
    Mean(Mean),
    Normalize(Normalize),
    Pinned(Pinned),
    Pool(Pool),
    Reduce(Reduce),
    Scaled(Scaled),
    Scan(Scan),
    Softmax(Softmax),
    Table(Table),
    Zip(Binary),
}

impl Op {
    /// The slot that it reads, if that is what it does.
    pub fn slot(&self) -> Option<usize> {
        if let Self::State(slot) | Self::Latest(slot) = *self { Some(slot) } else { None }
    }

    /// Its cell, if it takes steps of one.
    pub fn cell(&self) -> Option<&Cell> {
        match self {
            Self::Cell(cell)
            | Self::Clipped(Clipped { cell, .. })
            | Self::Scan(Scan { cell, .. }) => Some(cell),
            _ => None,
        }
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Zip(_))
    }

    pub fn label(&self) -> String {
        self.operator().map_or_else(|| format!("{self:?}"), Operator::label)
    }

    pub fn layer(&self) -> Option<&dyn Layer> {
        self.operator()?.layer()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Floats> {
        self.layer().into_iter().flat_map(Layer::parameters)
    }

    /// Its result, of `width` values, for constant operands.
    pub fn compute(&self, operands: &[Vec<f32>], width: usize) -> Result<Vec<f32>> {
        let operands: Vec<&[f32]> = operands.iter().map(Vec::as_slice).collect();
        let mut result = vec![0.0; width];
        self.operator().expect("only operators have operands").eval(&operands, &mut result)?;
        Ok(result)
    }
}

pub trait Operator {
    /// What it is, in a few words.
    fn label(&self) -> String;

    /// The rows and columns of its result, for operands of these lengths.
    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]>;

    fn multiply_adds(&self, lens: &[usize]) -> usize;

    fn placement(&self) -> Placement;

    /// Writes its result for the operands `x`.
    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()>;

    /// The same as a statement of Rust.
    fn emit(&self, site: &Site) -> Code;

    /// Its weights or tables, if it has any.
    fn layer(&self) -> Option<&dyn Layer> {
        None
    }

    /// Its form in integers, if it has one besides that in floats.
    fn integer(&self) -> Option<&dyn Integer> {
        None
    }
}

/// Where an operator puts its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// In an array of its own.
    Apart,
    /// The same, and it leaves its first operand in any state.
    Consuming,
    /// Over any one of these operands.
    Over(&'static [usize]),
}

/// An operator that is a field of the generated `Model`.
pub trait Layer {
    /// The name of such a field, before its number.
    fn stem(&self) -> &'static str;

    fn parameters(&self) -> Vec<&Floats>;

    /// How many weights and biases it has.
    fn count(&self) -> usize {
        self.parameters().iter().map(|values| values.len()).sum()
    }

    /// The flash that it takes.
    fn bytes(&self) -> usize {
        4 * self.count()
    }

    fn field(&self, weights: &mut Weights) -> Field;

    /// The same for an updatable model, in which no field may hold a pointer.
    fn field_in_image(&self, weights: &mut Weights) -> Field {
        self.field(weights)
    }

    /// The same with weights of zero, if it can learn.
    fn zeroed(&self) -> Option<String> {
        None
    }
}

/// A type, and a constant expression of it.
pub struct Field {
    pub kind: String,
    pub value: String,
}

/// An operation on integers. Most are `i16`s, but an LSTM's `c` has 32 bits and a sum 64.
pub type Kernel<'a> = Box<dyn Fn(&[&[i64]], &mut [i64]) -> Result<()> + 'a>;

pub trait Integer {
    /// A cell quantises its weights into `buffer`, which has its [`words`](Cell::words).
    fn kernel<'a>(&self, buffer: &'a mut [i32]) -> Result<Kernel<'a>>;

    fn emit(&self, site: &Site) -> Code;
}

/// What a statement works on.
pub struct Site {
    /// The operands, without the one that `y` holds at first.
    pub x: Vec<Array>,
    pub y: Array,
    /// Which operand that is.
    pub over: Option<usize>,
    /// The operator's field, if it has one.
    pub layer: String,
    /// Whether `y` has the library's type for a cell's state.
    pub is_state: bool,
}

/// The number of rows of `columns` values in `len`.
fn rows(len: usize, columns: usize) -> Result<usize> {
    ensure!(len > 0, "its input is empty");
    ensure!(len.is_multiple_of(columns), "its inputs' shapes do not match");
    Ok(len / columns)
}

/// Calls a `kernel` that has another type of number, with a conversion to it and one back. Its output
/// starts as `y`.
pub fn converted<T: Copy, U: Copy, E>(
    x: &[&[T]],
    y: &mut [T],
    (to, back): (impl Fn(T) -> U, impl Fn(U) -> T),
    kernel: impl Fn(&[&[U]], &mut [U]) -> Result<(), E>,
) -> Result<()>
where
    crate::Error: From<E>,
{
    let convert = |values: &[T]| values.iter().map(|&value| to(value)).collect::<Vec<U>>();
    let (operands, mut result) = (x.iter().map(|x| convert(x)).collect::<Vec<_>>(), convert(y));
    kernel(&operands.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut result)?;
    y.iter_mut().zip(result).for_each(|(y, value)| *y = back(value));
    Ok(())
}

/// Calls a kernel of `i16`s on wider integers.
fn narrowed(
    x: &[&[i64]],
    y: &mut [i64],
    kernel: impl Fn(&[&[i16]], &mut [i16]) -> Result<(), elman::Error>,
) -> Result<()> {
    converted(x, y, (|it| it as i16, i64::from), kernel)
}

/// The same for an operator that has no form in floats. Its `eval` is given its integers as `f32`s.
fn on_integers(
    x: &[&[f32]],
    y: &mut [f32],
    kernel: impl Fn(&[&[i16]], &mut [i16]) -> Result<(), elman::Error>,
) -> Result<()> {
    converted(x, y, (|it| it as i16, f32::from), kernel)
}

/// The imports of an operator's file.
mod prelude {
    pub(super) use super::{Operator, Placement, Site};
    pub(super) use crate::emit::tree::Code;
    pub(super) use crate::error::Result;
}
