//! The integer back end. It is chosen apart from the float one, since it needs no FPU, and at
//! compile time, since it fixes the order of the weights.

use super::order::Order;
pub(crate) use super::portable::int8::{
    BLOCK, Int8, Matrix, Onto, Shape, as_bytes, as_halves, bytes_mut, halves_mut, narrow, saturate,
};
#[cfg(thumb1)]
pub(crate) use super::{cortex_m0::CortexM0 as KERNELS, order::cortex_m0 as store};
#[cfg(all(dsp, not(mve)))]
pub(crate) use super::{cortex_m4::CortexM4 as KERNELS, order::cortex_m4 as store};
#[cfg(mve)]
pub(crate) use super::{helium::Helium as KERNELS, order::helium as store};
#[cfg(not(any(thumb1, dsp, mve, simd)))]
pub(crate) use super::{order::portable as store, portable::Portable as KERNELS};
#[cfg(simd)]
pub(crate) use super::{order::portable as store, simd::int8::Host as KERNELS};

/// The name that programs know [`KERNELS`] by.
pub(crate) const BACKEND: crate::Backend = cfg_select! {
    thumb1 => crate::Backend::CortexM0,
    mve => crate::Backend::Helium,
    dsp => crate::Backend::CortexM4,
    _ => crate::Backend::Portable,
};

/// The type of [`KERNELS`].
pub(crate) type Kernels = KERNELS;

/// How [`KERNELS`] keeps a convolution.
pub(crate) const ORDER: Order = cfg_select! {
    thumb1 => Order::CortexM0,
    mve => Order::Helium,
    dsp => Order::CortexM4,
    _ => Order::Portable,
};
