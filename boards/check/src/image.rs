//! Images, and the layers as they lie in one.

use elman::cell::{Custom, Relu, ResetBefore, Standard};
use elman::image::layout::*;
use elman::image::{self, Download, Slots, Stored, Updatable};
use elman::{Cell, Dense, Error, Gru, Lstm, conv, int8};
use elman::{activation::Activation, audio::Rescale, generated::Scaled};
use embedded_storage::nor_flash::NorFlash;

use crate::train::Flash;

/// Each kind of field that has a flag or an enum to check.
struct Fields {
    dense: Dense<21, 7>,
    gru: Gru<5, 21, Custom<2>>,
    lstm: Lstm<5, 21, OwnPeepholes<21, Standard>>,
    bands: OwnBands<5, 7, 9>,
    integers: int8::Gru<5, 21>,
}

elman::plain!([] Fields { dense, gru, lstm, bands, integers });

impl Updatable for Fields {
    const ID: u32 = 1;
}

/// Links the check that each type has for its bytes.
macro_rules! plain {
    ($($type:ty),*) => {
        link!($(<$type as Plain>::is_valid),*)
    };
}

pub fn link() {
    link!(image::open::<Fields>, image::size::<Fields>);
    link!(Slots::new, Stored::range, crate::log::<Stored>);
    comparable!(Slots, Stored);
    slots::<Flash<1, 4096>>();
    slots::<Flash<256, 131_072>>();

    link!(in Header: clone, new, id, core, to_bytes, split, accept);
    link!(in Core: clone, alignment, store);
    plain!(Activation, Standard, Relu, ResetBefore, Custom<2>, OwnPeepholes<21, Standard>);
    plain!(Dense<21, 7>, Gru<5, 21>, conv::Conv<2, 3, 2, 3>, conv::Depthwise<2, 2, 3>);
    plain!(int8::Dense<21, 7>, int8::Gru<5, 21>, int8::Range, Scaled<5, 7>, OwnBands<5, 7, 9>);
    plain!(int8::Conv<2, 3, 2, 3>, int8::Depthwise<2, 2, 3>, Rescale);
    link!(place, portable_conv, has_valid_field::<Fields, bool>);
    link!(OwnBands::<5, 7, 9>::forward_rows, OwnPeepholes::<21, Standard>::clone);
    link!(Lstm::<5, 21, OwnPeepholes<21, Custom<3>>>::step);
}

// These take `impl NorFlash`, which only a signature can choose.
fn slots<F: NorFlash>() {
    type Method<S, F, T> = fn(S, &mut F) -> Result<T, Error>;
    type With<S, F, A, T> = fn(S, &mut F, A) -> Result<T, Error>;
    link!(Slots::latest::<Fields> as Method<_, F, _>, Slots::erase as Method<_, F, _>);
    link!(Slots::download::<Fields> as With<_, F, _, _>, Slots::wipe_slot as With<_, F, _, _>);
    link!(Download::write as With<_, F, _, _>);
    link!(Download::finish as Method<_, F, _>, Download::commit as Method<_, F, _>);
}
