//! The back ends, and the only unsafe code in the library.
//!
//! A back end is a zero-sized token that implements one trait for each family of kernels. The
//! traits stand in [`portable`], and their default methods define what each kernel computes.
//! Every kernel is safe for any arguments: given slices of unequal length, it stops at the
//! shortest.

#![allow(unsafe_code)]

#[cfg(thumb1)]
pub(crate) mod cortex_m0;
#[cfg(any(backend = "cortex_m4", all(dsp, not(mve))))]
pub(crate) mod cortex_m4;
mod exact;
#[cfg(mve)]
pub(crate) mod helium;
pub(crate) mod image;
pub(crate) mod int8;
pub(crate) mod lanes;
mod matrix;
pub(crate) mod numbers;
pub(crate) mod order;
pub(crate) mod portable;
#[cfg(not(backend = "portable"))]
mod raw;
mod scratch;
#[cfg(simd)]
pub(crate) mod simd;
mod sum;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use matrix::{Matrix, Place};
pub(crate) use portable::{backward::Backward, pointwise::Pointwise, product::Product};
pub(crate) use scratch::Scratch;
pub(crate) use sum::Sum;

#[cfg(backend = "cortex_m4")]
pub(crate) use cortex_m4::CortexM4 as Native;
#[cfg(backend = "helium")]
pub(crate) use helium::Helium as Native;
#[cfg(backend = "portable")]
pub(crate) use portable::Portable as Native;
#[cfg(backend = "neon")]
pub(crate) use simd::neon::Neon as Native;

/// The kernels that a layer's forward pass needs.
pub(crate) trait Kernels: Product + Pointwise {
    /// The name that programs know this back end by.
    const BACKEND: crate::Backend;
}

/// Evaluates `$body` with `$k` bound to the best back end that this CPU has.
///
/// On x86 the body is compiled twice, and the copy for AVX2 keeps its speed only while everything
/// between it and the intrinsics is `#[inline(always)]`, closures included. The body is a
/// closure's: `return` and `?` leave only the macro.
#[cfg(backend = "avx2")]
macro_rules! dispatch {
    (|$k:ident| $body:expr) => {
        match $crate::arch::simd::x86::Avx2::detect() {
            Some(avx2) => avx2.enable(
                #[inline(always)]
                |$k| $body,
            ),
            None => $crate::arch::without_avx2(|$k| $body),
        }
    };
}

/// Evaluates `$body` with `$k` bound to the target's back end.
#[cfg(not(backend = "avx2"))]
macro_rules! dispatch {
    (|$k:ident| $body:expr) => {
        $crate::arch::with_native(
            #[inline(always)]
            |$k| $body,
        )
    };
}

pub(crate) use dispatch;

#[cfg(backend = "avx2")]
#[cold]
#[inline(never)]
pub(crate) fn without_avx2<R>(body: impl FnOnce(portable::Portable) -> R) -> R {
    body(portable::Portable)
}

#[cfg(not(backend = "avx2"))]
#[inline(always)]
pub(crate) fn with_native<R>(body: impl FnOnce(Native) -> R) -> R {
    body(Native)
}

/// Keeps the enclosing loop rolled on a microcontroller, where LLVM would unroll it to five times
/// its size or replace it with a call to `memset`.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(all(target_arch = "arm", target_os = "none"))]
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// The square root, correctly rounded. `libm` does not use a Cortex-M's instruction for it.
#[inline(always)]
pub(crate) fn sqrt(x: f32) -> f32 {
    #[cfg(any(backend = "cortex_m4", backend = "helium"))]
    {
        let mut bits = x.to_bits();
        // SAFETY: these back ends have an FPU, and the block touches only its operands.
        unsafe {
            core::arch::asm!(
                "vmov s0, {0}", "vsqrt.f32 s0, s0", "vmov {0}, s0",
                inout(reg) bits, out("s0") _,
                options(pure, nomem, nostack),
            );
        }
        f32::from_bits(bits)
    }
    #[cfg(not(any(backend = "cortex_m4", backend = "helium")))]
    libm::sqrtf(x)
}
