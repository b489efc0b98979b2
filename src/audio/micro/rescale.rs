//! From the integer front end to an int8 model, with no floats between them.

use crate::{arch::image::in_images, int8::Range};

/// Takes a [`MicroFrontEnd`](super::MicroFrontEnd)'s feature `x` to the integer that stands for
/// `(x - mean) * scale` in an int8 layer's input. Make it at compile time, and it needs no floats.
///
/// ```
/// use elman::{audio::Rescale, int8::Range};
///
/// const RANGE: Range = Range::new(0.0, 32.0).unwrap();
/// const RESCALE: Rescale = Rescale::new(0.0, 1.0 / 25.6, RANGE);
/// assert_eq!(RESCALE.apply(512), RANGE.quantize(20.0));
/// assert_eq!(RESCALE.apply(9999), i16::MAX);
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Rescale {
    /// Both have 24 fraction bits.
    slope: i64,
    offset: i64,
}

in_images!([] Rescale { slope, offset });

impl Rescale {
    /// For an input that has `range`.
    pub const fn new(mean: f32, scale: f32, range: Range) -> Self {
        const ONE: f64 = (1 << 24) as f64;
        let (min, max) = (range.min() as f64, range.max() as f64);
        let step = (max - min) / 65536.0;
        let at_zero = (-(mean as f64) * scale as f64 - (min + max) / 2.0) / step;
        Self { slope: (scale as f64 / step * ONE) as i64, offset: ((at_zero + 0.5) * ONE) as i64 }
    }

    /// For the importer: its fields, in order.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub const fn fields(self) -> [i64; 2] {
        [self.slope, self.offset]
    }

    /// The nearest integer that there is.
    #[inline]
    pub fn apply(&self, feature: u16) -> i16 {
        let integer = self.slope.saturating_mul(feature.into()).saturating_add(self.offset) >> 24;
        integer.clamp(i16::MIN.into(), i16::MAX.into()) as i16
    }
}
