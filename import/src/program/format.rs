//! How numbers are held.

use std::fmt;

use elman::int8::Range;

use crate::error::Result;

/// What 1.0 is in an LSTM's integer `c`.
pub const MEMORY_SCALE: f32 = (1 << 19) as f32;

/// The format of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F32,
    /// Spread evenly over a range.
    I16(Bounds),
    /// An LSTM's `c`, times [`MEMORY_SCALE`].
    I32,
    /// A sum of `i16`s over time, or a count of steps.
    I64,
}

impl Format {
    /// Its type in Rust.
    pub fn element(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::I16(_) => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I16(_) => 2,
            Self::F32 | Self::I32 => 4,
            Self::I64 => 8,
        }
    }

    pub fn bounds(self) -> Bounds {
        if let Self::I16(bounds) = self { bounds } else { Bounds::UNIT }
    }

    /// The integer that stands for `value`.
    pub fn quantize(self, value: f32) -> i64 {
        match self {
            Self::I16(bounds) => bounds.range().quantize(value).into(),
            Self::I32 => ((value * MEMORY_SCALE) as i32).into(),
            Self::F32 | Self::I64 => value as i64,
        }
    }

    /// What is held for `value`: that integer, or the float itself.
    pub fn stored(self, value: f32) -> f64 {
        if self == Self::F32 { value.into() } else { self.quantize(value) as f64 }
    }

    pub fn dequantize(self, integer: i64) -> f32 {
        match self {
            Self::I16(bounds) => bounds.range().dequantize(integer as i16),
            Self::I32 => integer as f32 / MEMORY_SCALE,
            Self::F32 | Self::I64 => integer as f32,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::I16(Bounds(min, max)) => write!(f, "i16({min}..{max})"),
            _ => f.write_str(self.element()),
        }
    }
}

/// The ends of a [`Range`], as generated code spells them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds(pub f32, pub f32);

impl Bounds {
    pub const UNIT: Self = Self(-1.0, 1.0);

    /// A range reaches this many times as far as the recordings did. Values have 16 bits, so the
    /// one that this takes is not missed.
    pub const HEADROOM: f32 = 2.0;

    /// From `min` to `max`, if a range can be.
    pub fn new(min: f32, max: f32) -> Option<Self> {
        Range::new(min, max).map(|_| Self(min, max))
    }

    /// For values that were seen to go as far as `reach` from `centre`.
    pub fn around(centre: f32, reach: f32) -> Result<Self> {
        Self::reaching(centre, Self::HEADROOM * reach)
    }

    /// Rounded to two digits of `reach`: short to read, and the same from every back end.
    pub fn reaching(centre: f32, reach: f32) -> Result<Self> {
        let reach = f64::from(reach.max(1e-3 * centre.abs()));
        let reach = if reach > 1e-30 { reach } else { 1e-6 };
        let unit = 10f64.powf(reach.log10().floor() - 1.0);
        let (centre, reach) = ((f64::from(centre) / unit).round(), (reach / unit).ceil());
        Self::new(((centre - reach) * unit) as f32, ((centre + reach) * unit) as f32).ok_or_else(
            || error!("the model overflows on the recordings. Check their columns and units"),
        )
    }

    pub fn width(self) -> f64 {
        f64::from(self.1) - f64::from(self.0)
    }

    pub fn range(self) -> Range {
        Range::new(self.0, self.1).expect("bounds are checked when they are made")
    }
}
