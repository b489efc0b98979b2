//! The integer kernels for AVX2.

#[cfg(target_arch = "x86")]
use core::arch::x86::*;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

use super::gates::{Gates, LANES};
use super::{Dots, ROWS, WIDTH};
use crate::arch::{portable::int8::TANH, simd::x86::Avx2};

impl Dots for Avx2 {
    /// The even columns and the odd ones. Weights then widen where they lie, which is faster than
    /// across the halves of a vector.
    type Inputs = [__m256i; 2];
    type Sums = __m256i;

    #[inline(always)]
    fn zeros(self) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_setzero_si256() }
    }

    #[inline(always)]
    fn inputs(self, x: &[i16; WIDTH]) -> [__m256i; 2] {
        // SAFETY: `self` proves AVX2, and the loads take just the array.
        unsafe {
            let quarter = |index: usize| x.as_ptr().cast::<__m128i>().add(index);
            let evens_first = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
            let evens_first = _mm256_broadcastsi128_si256(evens_first);
            let a = _mm256_shuffle_epi8(_mm256_loadu2_m128i(quarter(2), quarter(0)), evens_first);
            let b = _mm256_shuffle_epi8(_mm256_loadu2_m128i(quarter(3), quarter(1)), evens_first);
            [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)]
        }
    }

    #[inline(always)]
    fn add_products(self, sums: __m256i, weights: &[i8; WIDTH], x: [__m256i; 2]) -> __m256i {
        // SAFETY: `self` proves AVX2, and the load takes just the array.
        unsafe {
            let weights = _mm256_loadu_si256(weights.as_ptr().cast());
            // One times each even byte, plus zero times the odd one.
            let even = _mm256_maddubs_epi16(_mm256_set1_epi16(1), weights);
            let odd = _mm256_srai_epi16::<8>(weights);
            let products =
                _mm256_add_epi32(_mm256_madd_epi16(even, x[0]), _mm256_madd_epi16(odd, x[1]));
            _mm256_add_epi32(sums, products)
        }
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d, e, f, g, h]: [__m256i; ROWS]) -> [i32; ROWS] {
        // SAFETY: `self` proves AVX2, and a vector is eight `i32`s.
        unsafe {
            let (low, high) = (fours(self, [a, b, c, d]), fours(self, [e, f, g, h]));
            let crossed = _mm256_permute2x128_si256::<0x21>(low, high);
            core::mem::transmute(_mm256_add_epi32(_mm256_blend_epi32::<0xf0>(low, high), crossed))
        }
    }
}

/// In each half, the totals of that half of four vectors. `vphaddd` takes twice as long on AMD's cores.
#[inline(always)]
fn fours(_: Avx2, [a, b, c, d]: [__m256i; 4]) -> __m256i {
    // SAFETY: the token proves AVX2.
    unsafe {
        let ab = _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
        let cd = _mm256_add_epi32(_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
        _mm256_add_epi32(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd))
    }
}

impl Gates for Avx2 {
    #[inline(always)]
    fn tanh(self, sums: [i32; LANES]) -> [i32; LANES] {
        // SAFETY: `self` proves AVX2, a vector is eight `i32`s, and the segments are from -128 to 127.
        unsafe {
            let x = _mm256_loadu_si256(sums.as_ptr().cast());
            let x = _mm256_max_epi32(x, _mm256_set1_epi32(i16::MIN.into()));
            let x = _mm256_min_epi32(x, _mm256_set1_epi32(i16::MAX.into()));
            let middle = TANH.as_ptr().add(TANH.len() / 2);
            let entries = _mm256_i32gather_epi32::<4>(middle, _mm256_srai_epi32::<8>(x));
            let rises = _mm256_madd_epi16(entries, _mm256_and_si256(x, _mm256_set1_epi32(0xff)));
            let high = _mm256_add_epi32(entries, _mm256_slli_epi32::<8>(rises));
            core::mem::transmute(_mm256_srai_epi32::<16>(high))
        }
    }
}
