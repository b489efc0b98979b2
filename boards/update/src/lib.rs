//! The updatable models, and an image of each that was packed while building.

#![no_std]

/// Bytes at an address that suits any model on a Cortex-M.
#[repr(align(8))]
pub struct Aligned<T: ?Sized>(pub T);

macro_rules! models {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));

            /// An image for this core.
            pub static IMAGE: &crate::Aligned<[u8]> =
                &crate::Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".image")));
        }
    )*};
}

models! {
    /// The exercise model. Its image has the built-in weights.
    exercises,
    /// The same in integers.
    exercises_int8,
    /// Each layer of floats. Its image has other weights, as have those that follow.
    floats,
    /// The same with 8-bit weights.
    mixed,
    /// Each layer of integers.
    integers,
    /// A quantised `.tflite` file.
    residual,
}

macro_rules! fixtures {
    ($($name:ident),*) => {$(
        /// Code and an image as they were when the format was new.
        pub mod $name {
            include!(concat!("../../../import/tests/images/format1/", stringify!($name), ".rs"));

            /// An image for this core.
            pub static IMAGE: &crate::Aligned<[u8]> = &crate::Aligned(*include_bytes!(concat!(
                "../../../import/tests/images/format1/", stringify!($name), ".", env!("CORE"), ".image"
            )));
        }
    )*};
}

fixtures!(old_floats, old_mixed, old_integers);
