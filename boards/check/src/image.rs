//! Images, and the layers as they lie in one.

use elman::cell::{Custom, Standard};
use elman::image::layout::*;
use elman::image::{self, Updatable};
use elman::{Cell, Dense, Gru, Lstm, int8};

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

pub fn link() {
    link!(image::open::<Fields>, image::size::<Fields>);
    link!(in Core: clone, alignment, store);
    link!(place, has_valid_field::<Fields, bool>);
    link!(OwnBands::<5, 7, 9>::forward_rows, OwnPeepholes::<21, Standard>::clone);
    link!(Lstm::<5, 21, OwnPeepholes<21, Custom<3>>>::step);
}
