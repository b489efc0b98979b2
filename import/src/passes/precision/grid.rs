//! What an integer stands for.

use super::interval::Interval;
use crate::program::Bounds;

/// The steps from the middle of a range to its end.
pub const REACH: f64 = 32768.0;

/// The integer `n` stands for `centre + n * step`.
///
/// Scaling and shifting a value only changes its grid, and so costs nothing at run time. The step
/// may then be negative, or zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub centre: f64,
    pub step: f64,
}

impl From<Bounds> for Grid {
    fn from(bounds: Bounds) -> Self {
        let (centre, step, _) = bounds.range().fields();
        Self { centre: centre.into(), step: step.into() }
    }
}

impl Grid {
    /// Where `value` lies, in steps from the centre.
    pub fn position(self, value: f64) -> f64 {
        if self.step == 0.0 { 0.0 } else { (value - self.centre) / self.step }
    }

    pub fn quantize(self, value: f64) -> i16 {
        self.position(value).round() as i16
    }

    /// The values that it can stand for.
    pub fn span(self) -> Interval {
        Interval::point(self.centre).widened(REACH * self.step.abs())
    }

    /// Whether none of `values` would be off by more than a step or two.
    pub fn covers(self, values: Interval) -> bool {
        self.span().widened(self.step.abs()).holds(values)
    }

    /// Whether each integer stands for the same on both, to half a step.
    pub fn is_near(self, other: Self) -> bool {
        let distance = (self.centre - other.centre).abs() + REACH * (self.step - other.step).abs();
        distance <= self.step.abs() / 2.0
    }

    pub fn is_centred(self) -> bool {
        self.is_near(Self { centre: 0.0, ..self })
    }

    /// The grid of its values times `gain`, plus `offset`.
    pub fn mapped(self, [gain, offset]: [f64; 2]) -> Self {
        Self { centre: self.centre * gain + offset, step: self.step * gain }
    }

    /// The same as a range of the library, if one can be.
    pub fn bounds(self) -> Option<Bounds> {
        let Interval(least, most) = self.span();
        Bounds::new(least as f32, most as f32).filter(|_| self.step > 0.0)
    }
}
