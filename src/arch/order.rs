//! Where each back end keeps an int8 weight. Each function puts one weight in its place, and the
//! back end's own file describes the order.
//!
//! Every target compiles them all, so that `elman pack` can lay out an image for any core. A change
//! to one is a new [`layout::VERSION`](crate::image::layout::VERSION).

use super::portable::int8::{BLOCK, Shape};

/// Row by row.
pub const fn portable(weights: &mut [i8], shape: Shape, row: usize, column: usize, weight: i8) {
    let index = row * shape.columns + column;
    if index < weights.len() {
        weights[index] = weight;
    }
}

/// The rows in a panel of the Cortex-M0.
pub const M0_PANEL: usize = 8;

/// The order of the Cortex-M0.
pub const fn cortex_m0(weights: &mut [i8], shape: Shape, row: usize, column: usize, weight: i8) {
    let top = row - row % M0_PANEL;
    if top + M0_PANEL > shape.rows {
        return portable(weights, shape, row, column, weight);
    }
    let index = top * shape.columns + column * M0_PANEL + row % M0_PANEL;
    if index < weights.len() {
        weights[index] = weight.wrapping_sub(i8::MIN);
    }
}

/// The rows in a panel of the Cortex-M4.
pub const M4_PANEL: usize = 4;

/// The order of the Cortex-M4.
pub const fn cortex_m4(weights: &mut [i8], shape: Shape, row: usize, column: usize, weight: i8) {
    let top = row - row % M4_PANEL;
    if top + M4_PANEL > shape.rows {
        return portable(weights, shape, row, column, weight);
    }
    let left = column - column % 2;
    let within = if left + 2 > shape.columns {
        row % M4_PANEL
    } else {
        4 * (row / 2 % 2) + 2 * (column % 2) + row % 2
    };
    let index = top * shape.columns + left * M4_PANEL + within;
    if index < weights.len() {
        weights[index] = weight;
    }
}

/// The most vectors in one of Helium's strips.
pub const STRIP: usize = 6;

/// The base-two logarithm of the columns in a vector.
pub const fn log_lanes(coarse: bool) -> usize {
    if coarse { 4 } else { 3 }
}

/// The order of Helium.
pub const fn helium(weights: &mut [i8], shape: Shape, row: usize, column: usize, weight: i8) {
    let top = row - row % BLOCK;
    let height = if top + BLOCK > shape.rows { shape.rows - top } else { BLOCK };
    let shift = log_lanes(shape.coarse);
    let (vector, vectors) = (column >> shift, shape.columns >> shift);
    let (left, right) = if vector == vectors {
        (vectors << shift, shape.columns)
    } else {
        let end = vector + 1 + (vectors - vector - 1) % STRIP;
        (end.saturating_sub(STRIP) << shift, end << shift)
    };
    let index = top * shape.columns + left * height + (row - top) * (right - left) + column - left;
    if index < weights.len() {
        weights[index] = weight;
    }
}
