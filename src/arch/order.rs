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
    let (index, _) = helium_run(shape, row, column);
    if index < weights.len() {
        weights[index] = weight;
    }
}

/// Where Helium keeps a weight, and how many of its row lie together from there on.
const fn helium_run(shape: Shape, row: usize, column: usize) -> (usize, usize) {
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
    (index, right - column)
}

/// How a back end keeps a convolution that mixes channels, and the scales of any convolution.
#[derive(Clone, Copy)]
pub enum Order {
    Portable,
    CortexM0,
    CortexM4,
    Helium,
}

/// Where a row's weights are. The first `whole` columns are in blocks of `1 << log`, which start
/// `jump` apart from `start` on, and within which columns are `step` apart. The others lie together
/// at `tail`. Each weight is stored with the bits of `flip` inverted.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: usize,
    pub log: usize,
    pub jump: usize,
    pub step: usize,
    pub whole: usize,
    pub tail: usize,
    pub flip: i8,
}

impl Line {
    /// Writes the row's weights from `column` on. The compiler interprets this loop for every weight
    /// of a `static`, so it calls nothing.
    pub const fn write(&self, mut run: &[i8], mut column: usize, to: &mut [i8]) {
        let (Self { start, log, jump, step, whole, tail, flip }, len) = (*self, to.len());
        let within = (1 << log) - 1;
        while let [weight, later @ ..] = run {
            let index = if column < whole {
                start + (column >> log) * jump + (column & within) * step
            } else {
                tail + (column - whole)
            };
            if index < len {
                to[index] = *weight ^ flip;
            }
            column += 1;
            run = later;
        }
    }
}

/// The rows in a panel of Helium's convolutions.
pub const HELIUM_PANEL: usize = 4;

impl Order {
    /// Where `row` of a matrix is. Rows beyond the last whole panel lie row by row.
    pub const fn line(self, Shape { rows, columns, coarse }: Shape, row: usize) -> Line {
        let (panel, log, first, step, flip) = match self {
            Self::Portable => (usize::MAX, 0, 0, 0, 0),
            Self::CortexM0 => (M0_PANEL, 0, row % M0_PANEL, 0, i8::MIN),
            Self::CortexM4 => (M4_PANEL, 1, 4 * (row / 2 % 2) + row % 2, 2, 0),
            Self::Helium => {
                (HELIUM_PANEL, log_lanes(coarse), (row % HELIUM_PANEL) << log_lanes(coarse), 1, 0)
            }
        };
        let (top, whole) = (row - row % panel, columns >> log << log);
        if panel > rows - top {
            return Line {
                start: 0,
                log: 0,
                jump: 0,
                step: 0,
                whole: 0,
                tail: row * columns,
                flip: 0,
            };
        }
        let tail = top * columns + whole * panel + (row - top) * (columns - whole);
        Line { start: top * columns + first, log, jump: panel << log, step, whole, tail, flip }
    }

    /// Puts a whole `row` of a cell's or a dense layer's matrix in its place. Only Helium keeps those
    /// otherwise than a convolution.
    pub const fn write_row(self, weights: &mut [i8], shape: Shape, row: usize, mut from: &[i8]) {
        let mut line = self.line(shape, row);
        if !matches!(self, Self::Helium) {
            return line.write(from, 0, weights);
        }
        while !from.is_empty() && from.len() <= shape.columns {
            let (index, len) = helium_run(shape, row, shape.columns - from.len());
            let Some((run @ [_, ..], later)) = from.split_at_checked(len) else { return };
            (line.whole, line.tail) = (0, index);
            line.write(run, 0, weights);
            from = later;
        }
    }

    /// The words for the scale `mantissa / 2^(16 + shift)`, with a shift from 1 to 16, and for the
    /// `offset` of an output that is never below `least`.
    pub const fn scale(self, mantissa: i16, shift: u8, offset: i32, least: i16) -> [i32; 2] {
        let (high, above) = ((mantissa as i32) << 16, offset.wrapping_sub(least as i32));
        match self {
            Self::Portable | Self::Helium => [high >> (shift & 31), offset],
            Self::CortexM4 => [high >> (shift & 31), above],
            Self::CortexM0 => [high | shift as i32, above],
        }
    }

    /// Where those words are for one of so many `channels`: those of a group, or all those of a
    /// `depthwise` convolution.
    pub const fn scale_words(self, channel: usize, channels: usize, depthwise: bool) -> [usize; 2] {
        let block = if depthwise { 8 } else { HELIUM_PANEL };
        let (top, lane) = (channel - channel % block, channel % block);
        if !matches!(self, Self::Helium) || top + block > channels {
            return [2 * channel, 2 * channel + 1];
        }
        let multiplier = 2 * top + if depthwise { 8 * (lane % 2) + lane / 2 } else { lane };
        [multiplier, multiplier + 4]
    }
}
