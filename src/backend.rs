//! Which kernels a program runs on.

use core::fmt;

use crate::arch::{Kernels, dispatch};

/// A set of kernels. [`backend`] says which the `f32` layers use, and
/// [`int8::backend`](crate::int8::backend) which the integer ones do.
///
/// ```
/// if elman::backend() == elman::Backend::Portable {
///     println!("no SIMD here");
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Backend {
    /// Plain Rust, for any target. `--cfg elman_backend="portable"` forces it.
    Portable,
    /// x86 with AVX2 and FMA, found at run time.
    Avx2,
    /// AArch64.
    Neon,
    /// A Cortex-M4F, M7 or M33: its FPU for `f32`, and its DSP instructions for int8.
    CortexM4,
    /// A Cortex-M52, M55 or M85, named by `-Ctarget-cpu`.
    Helium,
    /// Thumb-1 assembly, for int8 only: on a Cortex-M0, M23 or M3, and on an M33 that
    /// `-Ctarget-cpu` does not name.
    CortexM0,
}

impl Backend {
    /// A short name in lower case: `portable`, `avx2`, `neon`, `cortex_m0`, `cortex_m4` or `helium`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::CortexM0 => "cortex_m0",
            Self::CortexM4 => "cortex_m4",
            Self::Helium => "helium",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The back end that this program's `f32` layers and losses run on.
pub fn backend() -> Backend {
    fn of<K: Kernels>(_: K) -> Backend {
        K::BACKEND
    }
    dispatch!(|k| of(k))
}

/// The back end that this program's int8 layers run on. It is fixed when the program is built, and
/// all give the same bits.
///
/// ```
/// // A host's vector kernels read the portable order, and are there whenever `backend` has vectors.
/// const _: () = assert!(matches!(elman::int8::backend(), elman::Backend::Portable));
/// ```
pub const fn int8_backend() -> Backend {
    crate::arch::int8::BACKEND
}
