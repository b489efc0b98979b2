//! The integer kernels for NEON.

use core::arch::aarch64::*;

use super::{Dots, ROWS, WIDTH};
use crate::arch::simd::neon::Neon;

impl Dots for Neon {
    type Inputs = int16x8x4_t;
    /// Two, so that a product need not wait for the one before.
    type Sums = [int32x4_t; 2];

    #[inline(always)]
    fn zeros(self) -> Self::Sums {
        // SAFETY: this back end's targets all have NEON.
        unsafe { [vdupq_n_s32(0); 2] }
    }

    #[inline(always)]
    fn inputs(self, x: &[i16; WIDTH]) -> int16x8x4_t {
        // SAFETY: as above, and the load takes just the array.
        unsafe { vld1q_s16_x4(x.as_ptr()) }
    }

    #[inline(always)]
    fn add_products(
        self,
        mut sums: Self::Sums,
        weights: &[i8; WIDTH],
        x: int16x8x4_t,
    ) -> Self::Sums {
        // SAFETY: as above.
        unsafe {
            let weights = vld1q_s8_x2(weights.as_ptr());
            for (weights, x) in [(weights.0, [x.0, x.1]), (weights.1, [x.2, x.3])] {
                let halves = [vmovl_s8(vget_low_s8(weights)), vmovl_high_s8(weights)];
                for ((sums, weights), x) in sums.iter_mut().zip(halves).zip(x) {
                    let low = vmlal_s16(*sums, vget_low_s16(weights), vget_low_s16(x));
                    *sums = vmlal_high_s16(low, weights, x);
                }
            }
        }
        sums
    }

    #[inline(always)]
    fn totals(self, sums: [Self::Sums; ROWS]) -> [i32; ROWS] {
        // SAFETY: as above, and a vector is four `i32`s.
        unsafe {
            let [a, b, c, d, e, f, g, h] = sums.map(|[a, b]| vaddq_s32(a, b));
            let low = vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d));
            core::mem::transmute([low, vpaddq_s32(vpaddq_s32(e, f), vpaddq_s32(g, h))])
        }
    }
}

/// NEON has no gather.
impl super::gates::Gates for Neon {}
