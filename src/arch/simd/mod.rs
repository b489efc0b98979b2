//! The back ends with vector intrinsics. Each instruction set supplies only its [`Simd`].

mod backward;
mod conv;
mod fft;
pub(crate) mod int8;
#[cfg(backend = "neon")]
pub(crate) mod neon;
mod product;
mod softmax;
#[cfg(backend = "avx2")]
pub(crate) mod x86;

use super::{Pointwise, lanes::Lanes};

/// [`Lanes`] whose vector is laid out as `[f32; WIDTH]`, and can hold the sums of a panel's rows.
pub(crate) trait Sums: Lanes {
    /// Has `vector` computed by this point, with no instruction. Otherwise LLVM sinks the sums of an
    /// unrolled product below the next branch, and spills every weight that it loaded for them.
    fn pin(vector: Self::Vector);

    /// Writes the first `len` lanes, or all if there are fewer, to memory that may be unwritten.
    ///
    /// # Safety
    ///
    /// There must be room for `len` floats at `to`.
    unsafe fn write(vector: Self::Vector, to: *mut f32, len: usize);
}

/// [`Sums`] with a width of 4 or 8, and what dot products need besides.
pub(crate) trait Simd: Sums {
    /// [`load`](Lanes::load), for memory that was not just written.
    #[inline(always)]
    fn load_weights(self, from: &[f32]) -> Self::Vector {
        self.load(from)
    }

    /// Lane `i` is the sum of the lanes of `vectors[first + i]`. `first` is a multiple of the width.
    fn totals(vectors: &[Self::Vector; 8], first: usize) -> Self::Vector;
}

impl<K: Simd> Pointwise for K {}

/// Implements `+ - * /` for a vector, by the intrinsics given.
macro_rules! arithmetic {
    ($vector:ident: $($trait:ident $method:ident $intrinsic:ident,)*) => {$(
        impl core::ops::$trait for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the vector exists, so the CPU has its instructions.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

use arithmetic;
