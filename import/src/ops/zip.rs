//! A function of two operands, element by element.

use super::prelude::*;
use super::{Integer, Kernel};

/// Up to this many values, a loop in the generated code is cheaper than a call to the library.
const INLINE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    /// The remainder, with the sign of the first operand.
    Rem,
    /// The first operand, times the second where it is negative.
    PRelu,
    /// 1 if it holds, and otherwise 0.
    Greater,
    Equal,
    /// The first operand where the second is not 0, and otherwise 0.
    If,
}

impl Binary {
    /// A NaN in `a` comes through `Min` and `Max`, as it does in the frameworks.
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min if b < a => b,
            Self::Max if b > a => b,
            Self::PRelu if a < 0.0 => a * b,
            Self::Min | Self::Max | Self::PRelu => a,
            Self::Rem => a % b,
            Self::Greater => f32::from(a > b),
            Self::Equal => f32::from(a == b),
            Self::If if b != 0.0 => a,
            Self::If => 0.0,
        }
    }

    /// [`apply`](Self::apply), as an expression in `a` and `b`.
    pub fn expression(self) -> &'static str {
        match self {
            Self::Add => "a + b",
            Self::Sub => "a - b",
            Self::Mul => "a * b",
            Self::Div => "a / b",
            Self::Min => "if a > b { b } else { a }",
            Self::Max => "if a < b { b } else { a }",
            Self::Rem => "a % b",
            Self::PRelu => "if a < 0.0 { a * b } else { a }",
            Self::Greater => "f32::from(a > b)",
            Self::Equal => "f32::from(a == b)",
            Self::If => "if b != 0.0 { a } else { 0.0 }",
        }
    }

    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::Min | Self::Max)
    }
}

/// Writes `f` of the two operands. One that is shorter than `y` repeats.
fn zip<T: Copy>(x: &[&[T]], y: &mut [T], f: impl Fn(T, T) -> T) {
    let pairs = x[0].iter().cycle().zip(x[1].iter().cycle());
    y.iter_mut().zip(pairs).for_each(|(y, (&a, &b))| *y = f(a, b));
}

impl Operator for Binary {
    fn label(&self) -> String {
        format!("{self:?}")
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        ensure!(lens[0] == lens[1], "its inputs' shapes do not match");
        Ok([1, lens[0]])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Over(&[0, 1])
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        zip(x, y, |a, b| self.apply(a, b));
        Ok(())
    }

    fn emit(&self, Site { x, y, over, .. }: &Site) -> Code {
        let (is_long, y, expression) = (y.len > INLINE, y.unique(), self.expression());
        let Some(x) = x.first().map(|x| x.shared()) else {
            return code!("zip({y}, &[()], |a: f32, ()| {{ let b = a; {expression} }});");
        };
        match (self, over) {
            (Self::Add | Self::Mul, _) | (Self::PRelu, Some(0)) if is_long => {
                code!("_ = elman::math::{}({y}, {x});", self.label().to_lowercase())
            }
            (_, Some(0)) => code!("zip({y}, {x}, |a, b: f32| {expression});"),
            _ => code!("zip({y}, {x}, |b, a: f32| {expression});"),
        }
    }

    /// In integers, only a sum over time adds this way.
    fn integer(&self) -> Option<&dyn Integer> {
        matches!(self, Self::Add | Self::Min | Self::Max).then_some(self)
    }
}

impl Integer for Binary {
    fn kernel<'a>(&self, _: &'a mut [i32]) -> Result<Kernel<'a>> {
        let function = match self {
            Self::Min => i64::min,
            Self::Max => i64::max,
            _ => i64::wrapping_add,
        };
        Ok(Box::new(move |x, y| {
            zip(x, y, function);
            Ok(())
        }))
    }

    fn emit(&self, Site { x, y, .. }: &Site) -> Code {
        let function = match self {
            Self::Min => "i16::min",
            Self::Max => "i16::max",
            _ => "|sum: i64, x: i16| sum.wrapping_add(x.into())",
        };
        // The less of a value and itself is that value.
        let other = x.first().map(|x| code!("zip({}, {}, {function});", y.unique(), x.shared()));
        other.unwrap_or_default()
    }
}
