//! Arrays of numbers, read from bytes in one copy. The compiler's interpreter takes microseconds
//! over each turn of a loop, and no longer over a copy of a megabyte.

use core::{mem::MaybeUninit, ptr, slice};

/// A number, or nested arrays of one.
///
/// # Safety
///
/// It is nothing but numbers of [`WIDTH`](Self::WIDTH) bytes, for which any bits are valid.
pub unsafe trait Numbers: Sized {
    /// The bytes of one number.
    const WIDTH: usize;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        // SAFETY: any bits are a number.
        unsafe impl Numbers for $type {
            const WIDTH: usize = size_of::<Self>();
        }
    )*};
}

numbers!(i8, i16, i32, f32);

// SAFETY: an array is its elements, end to end.
unsafe impl<T: Numbers, const N: usize> Numbers for [T; N] {
    const WIDTH: usize = T::WIDTH;
}

/// The little-endian numbers from the 32-bit word `at` on, or zeros if `bytes` ends before they do.
pub const fn read_words<T: Numbers>(bytes: &[u8], at: usize) -> T {
    let start = at.saturating_mul(4);
    let mut numbers = MaybeUninit::<T>::zeroed();
    if start <= bytes.len() && size_of::<T>() <= bytes.len() - start {
        // SAFETY: both have that many bytes, all of them written, and they are apart.
        let mut copy = unsafe {
            let to = numbers.as_mut_ptr().cast::<u8>();
            ptr::copy_nonoverlapping(bytes.as_ptr().add(start), to, size_of::<T>());
            slice::from_raw_parts_mut(to, size_of::<T>())
        };
        while cfg!(target_endian = "big") {
            let Some((number, later)) = copy.split_at_mut_checked(T::WIDTH) else { break };
            number.reverse();
            copy = later;
        }
    }
    // SAFETY: every byte is written, and any bits are valid.
    unsafe { numbers.assume_init() }
}
