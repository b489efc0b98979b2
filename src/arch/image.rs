//! Bytes seen as a model, where they lie.
//!
//! Most of a model is numbers, for which any bits will do. The rest is a few flags and enums, and
//! those are checked. No kernel takes a size or an index from a layer's values, so a layer of any
//! valid bits computes nonsense at worst.

use core::marker::PhantomData;

use crate::activation::Activation;

/// A type that can be lent out of bytes. [`plain!`](crate::plain) implements it for a struct.
///
/// # Safety
///
/// It has no pointer and no interior mutability, and `size_of::<Self>()` bytes that pass
/// [`is_valid`](Self::is_valid) are a value of it.
pub unsafe trait Plain: Sized {
    /// Whether these bytes, which are as many as it has, are a value of it.
    fn is_valid(bytes: &[u8]) -> bool;
}

/// `bytes` as a `T`, if they have its size and alignment and are valid.
pub(crate) fn cast<T: Plain>(bytes: &[u8]) -> Option<&T> {
    let pointer = bytes.as_ptr().cast::<T>();
    let fits = bytes.len() == size_of::<T>() && pointer.is_aligned() && T::is_valid(bytes);
    // SAFETY: the bytes have just been checked, and stay borrowed for as long as the `T` is.
    fits.then(|| unsafe { &*pointer })
}

/// Whether the field at `offset` of a struct's `bytes` is valid. The function only names its type.
#[inline]
pub fn has_valid_field<S, F: Plain>(bytes: &[u8], offset: usize, _: fn(&S) -> &F) -> bool {
    bytes.get(offset..).and_then(|rest| rest.get(..size_of::<F>())).is_some_and(F::is_valid)
}

/// Implements [`Plain`] for a struct, given its generics and its fields. It does not compile unless
/// those are all its fields and each is `Plain`, so no use of it is unsound.
#[doc(hidden)]
#[macro_export]
macro_rules! plain {
    ($(#[$lint:meta])* [$($generics:tt)*] $type:ty { $($field:ident),* $(,)? }) => {
        $(#[$lint])*
        // SAFETY: the pattern shows that it has no other field, and each one is checked.
        unsafe impl<$($generics)*> $crate::image::layout::Plain for $type {
            #[inline]
            fn is_valid(_bytes: &[u8]) -> bool {
                let _ = |Self { $($field: _),* }: &Self| ();
                true $(&& $crate::image::layout::has_valid_field(
                    _bytes,
                    ::core::mem::offset_of!(Self, $field),
                    |it: &Self| &it.$field,
                ))*
            }
        }
    };
}

/// [`plain!`](crate::plain) for the library's own structs, beside their private fields. Each must be
/// `repr(C)`, and a change to one is a new [`layout::VERSION`](crate::image::layout::VERSION).
macro_rules! in_images {
    ($($definition:tt)*) => {
        $crate::plain!(#[allow(unsafe_code)] $($definition)*);
    };
}

pub(crate) use in_images;

macro_rules! any_bits {
    ($($type:ty),*) => {$(
        // SAFETY: any bits are a number.
        unsafe impl Plain for $type {
            #[inline]
            fn is_valid(_: &[u8]) -> bool {
                true
            }
        }
    )*};
}

any_bits!(i8, u8, i16, u16, i32, u32, i64, f32);

// SAFETY: it has no bytes.
unsafe impl<T> Plain for PhantomData<T> {
    #[inline]
    fn is_valid(_: &[u8]) -> bool {
        true
    }
}

// SAFETY: these are its two values.
unsafe impl Plain for bool {
    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        matches!(bytes, [0 | 1])
    }
}

// SAFETY: an array is its elements, end to end. One that has no bytes needs no check, since no
// `Plain` type is uninhabited.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        bytes.chunks(size_of::<T>().max(1)).all(T::is_valid)
    }
}

// SAFETY: it is `repr(u32)`: the variant's place in the list, which goes at least as far as this
// one, and then floats.
unsafe impl Plain for Activation {
    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        const LAST: Activation = Activation::ThresholdedRelu { alpha: 0.0 };
        // SAFETY: an enum of that representation starts with its variant's number.
        let last = unsafe { *core::ptr::from_ref(&LAST).cast::<u32>() };
        bytes.first_chunk().is_some_and(|&number| u32::from_ne_bytes(number) <= last)
    }
}
