//! How a model lies in memory: what `elman pack` and updatable models are made of.
//!
//! It is not meant for use by hand. Generated code is committed, so what that names must stay.

pub use super::format::Header;
pub use crate::arch::image::{Plain, has_valid_field};
use crate::arch::{image::in_images, int8::Shape, order};
pub use crate::cell::options::OwnPeepholes;
pub use crate::int8::conv::unpack::portable_conv;
use crate::{Error, conv::Banded, matrix};

/// The version of the layers' fields and of their weights' order.
pub const VERSION: u16 = 1;

/// The targets that share a layout. Its number is in an image's header.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    /// Any little-endian target that has no kernels of its own.
    Portable,
    /// Those whose int8 kernels are the Cortex-M0's.
    CortexM0,
    /// Those whose int8 kernels are the Cortex-M4's.
    CortexM4,
    /// Those with Helium.
    Helium,
    /// x86 and AArch64.
    Host,
}

impl Core {
    pub(super) const NATIVE: Self = cfg_select! {
        mve => Self::Helium,
        dsp => Self::CortexM4,
        thumb1 => Self::CortexM0,
        simd => Self::Host,
        _ => Self::Portable,
    };

    /// The alignment of packed `f32` weights, in bytes.
    pub const fn alignment(self) -> usize {
        match self {
            Self::Host => 64,
            Self::Helium => 8,
            Self::Portable | Self::CortexM0 | Self::CortexM4 => 4,
        }
    }

    /// Puts an int8 weight in its place in a matrix. A `coarse` one is an LSTM's `R`.
    pub const fn store(
        self,
        weights: &mut [i8],
        [rows, columns]: [usize; 2],
        coarse: bool,
        [row, column]: [usize; 2],
        weight: i8,
    ) {
        let shape = Shape { rows, columns, coarse };
        match self {
            Self::Portable | Self::Host => order::portable(weights, shape, row, column, weight),
            Self::CortexM0 => order::cortex_m0(weights, shape, row, column, weight),
            Self::CortexM4 => order::cortex_m4(weights, shape, row, column, weight),
            Self::Helium => order::helium(weights, shape, row, column, weight),
        }
    }
}

const _: () = assert!(Core::NATIVE.alignment() == align_of::<matrix::Panels<0, 0, 0>>());

/// Where an `f32` weight is in the packed matrices of this many `gates`.
pub const fn place(gates: usize, shape: [usize; 2], [row, column]: [usize; 2]) -> usize {
    // Only a GRU's gates are packed apart.
    let row = match gates {
        3 => matrix::place::<3>(row, shape, true),
        _ => matrix::place::<1>(row, shape, true),
    };
    row.start + column * row.stride
}

/// A [`Banded`] from `I` inputs to `O` outputs that holds its `N` weights, and so has no pointer.
#[repr(C)]
pub struct OwnBands<const I: usize, const O: usize, const N: usize> {
    /// The start and the length of each output's run.
    pub bands: [[u16; 2]; O],
    /// The runs, end to end.
    pub weights: [f32; N],
}

in_images!([const I: usize, const O: usize, const N: usize] OwnBands<I, O, N> { bands, weights });

impl<const I: usize, const O: usize, const N: usize> OwnBands<I, O, N> {
    /// As [`Banded::forward_rows`].
    ///
    /// # Errors
    ///
    /// As there.
    pub fn forward_rows(&self, input: &[f32], output: &mut [f32]) -> Result<(), Error> {
        Banded::new(I, &self.bands, &self.weights).forward_rows(input, output)
    }
}
