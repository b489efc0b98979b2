//! From a convolution's integers and scales to the layer that the kernels read.
//!
//! The compiler interprets this code for every weight of a `static`, so the inner loops call nothing.

use crate::arch::int8::Shape;
use crate::arch::order::Order;
use crate::arch::portable::int8::conv::layer::{Header, Layer, Parts};
use crate::image::layout::Core;
use crate::{Error, Operand};

/// How much of each input a [`Conv`](super::Conv) multiplies. Either way it takes `i16`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputBits {
    /// All of it.
    Sixteen,
    /// The nearest multiple of 256 that is an `i16`. Helium is then up to twice as fast, and other
    /// cores are slightly slower.
    Eight,
}

/// The numbers of an int8 convolution, for a view to pack. [`Conv`](super::Conv) says what they mean.
#[derive(Clone, Copy, Debug)]
pub struct Integers<'a> {
    /// In the order of the sized layer's.
    pub weights: &'a [i8],
    /// One for each output channel.
    pub scales: &'a [f32],
    /// One for each output channel.
    pub offsets: &'a [i32],
    /// The least and the greatest output.
    pub bounds: [i16; 2],
}

/// The most that a channel's weights may add up to, in magnitude, for any `i16`s to give an `i32`.
const MAX_TOTAL: u32 = 65535;

/// The most weights of a channel that cannot add up to more than [`MAX_TOTAL`].
pub(super) const MAX_TAPS: usize = MAX_TOTAL as usize / 128;

/// The most weights that a channel of a convolution may have.
pub(super) const MAX_WINDOW: usize = 1 << 16;

impl Integers<'_> {
    /// Checks the lengths, and lends the start of `buffer` to be written.
    pub(super) fn check<'b>(
        &self,
        [channels, columns]: [usize; 2],
        buffer: &'b mut [i32],
    ) -> Result<Parts<'b>, Error> {
        Operand::Weights.check_shape([channels, columns], self.weights.len())?;
        Operand::Weights.check_length(channels, self.scales.len())?;
        Operand::Bias.check_length(channels, self.offsets.len())?;
        let short = Error::Scratch { needed: words(channels, columns)?, found: buffer.len() };
        Parts::new(buffer, channels, columns).ok_or(short)
    }

    /// Writes a convolution that mixes channels. The lengths must be right.
    pub(super) const fn write_full(
        &self,
        order: Order,
        [inputs, outputs, height, width]: [usize; 4],
        bits: InputBits,
        to: &mut Parts<'_>,
    ) {
        let columns = height * width * inputs;
        let dropped = bits_to_drop(self.weights, columns);
        let coarse = matches!(bits, InputBits::Eight) && dropped == 0;
        self.write_scales(order, Some(outputs), (coarse, dropped), to);
        let shape = Shape { rows: outputs, columns, coarse };
        let (mut from, mut rest) = (self.weights, &mut *to.weights);
        while let Some((group @ [_, ..], later)) = rest.split_at_mut_checked(outputs * columns) {
            let mut output = 0;
            while output < outputs {
                let line = order.line(shape, output);
                // The source goes by row and then tap, and the matrix's columns by tap and then row.
                let (mut row, mut tap) = (0, 0);
                while row < height {
                    let Some((run, next)) = from.split_at_checked(inputs) else { return };
                    line.write(run, (tap * height + row) * inputs, group);
                    (row, tap) = if tap + 1 < width { (row, tap + 1) } else { (row + 1, 0) };
                    from = next;
                }
                output += 1;
            }
            rest = later;
        }
    }

    /// Writes a depthwise convolution. The lengths must be right.
    pub(super) const fn write_depthwise(&self, order: Order, to: &mut Parts<'_>) {
        self.write_scales(order, None, (false, 0), to);
        if to.weights.len() == self.weights.len() {
            to.weights.copy_from_slice(self.weights);
        }
    }

    /// Writes all but the weights. `outputs` is the channels of a group, unless it is depthwise.
    const fn write_scales(
        &self,
        order: Order,
        outputs: Option<usize>,
        (coarse, dropped): (bool, u8),
        to: &mut Parts<'_>,
    ) {
        let channels = to.shifts.len();
        let (mut channel, mut shifted) = (0, 0);
        while channel < channels && channel < self.scales.len() {
            to.shifts[channel] = split(self.scales[channel], dropped).2;
            shifted |= to.shifts[channel];
            channel += 1;
        }
        let [least, most] = self.bounds;
        let bounds = [if least < most { least } else { most }, most];
        *to.header = Header { bounds, coarse: coarse as u8, dropped, shifted, unused: 0 };

        let group = if let Some(outputs) = outputs { outputs } else { channels };
        channel = 0;
        while group > 0 && channel < self.scales.len() && channel < self.offsets.len() {
            let (mantissa, right, left) = split(self.scales[channel], dropped);
            let offset = (((self.offsets[channel] as i64) << 1 >> (left & 15)) + 1) >> 1;
            // A scaled sum is within 2^29, so beyond 2^30 an offset saturates every output.
            let limit = 1 << 30;
            let offset = if offset.abs() > limit { offset.signum() * limit } else { offset } as i32;
            let words = order.scale(mantissa, right, offset, to.header.kernel_bounds()[0]);
            let [first, second] = order.scale_words(channel % group, group, outputs.is_none());
            let top = 2 * (channel - channel % group);
            let (first, second) = (top + first, top + second);
            if first < to.scales.len() && second < to.scales.len() {
                (to.scales[first], to.scales[second]) = (words[0], words[1]);
            }
            channel += 1;
        }
    }
}

/// The words of a layer.
pub(super) const fn words(channels: usize, columns: usize) -> Result<usize, Error> {
    match Layer::len(channels, columns) {
        Some(bytes) => Ok(bytes.div_ceil(4)),
        None if channels == 0 || columns == 0 => Err(Error::ZeroSize),
        None => Err(Error::Overflow),
    }
}

/// The layer that has been packed at the start of `buffer`.
pub(super) fn borrow(buffer: &[i32], [channels, columns]: [usize; 2]) -> Result<Layer<'_>, Error> {
    let short = Error::Scratch { needed: words(channels, columns)?, found: buffer.len() };
    Layer::new(buffer, channels, columns).ok_or(short)
}

pub(super) const fn order_of(core: Core) -> Order {
    match core {
        Core::Portable | Core::Host => Order::Portable,
        Core::CortexM0 => Order::CortexM0,
        Core::CortexM4 => Order::CortexM4,
        Core::Helium => Order::Helium,
    }
}

/// How many low bits the inputs must lose for no row's sum to overflow.
const fn bits_to_drop(mut weights: &[i8], columns: usize) -> u8 {
    let mut dropped = 0;
    while let (true, Some((mut row, later))) =
        (columns > MAX_TAPS, weights.split_at_checked(columns))
    {
        let mut total = 0;
        while let [weight, rest @ ..] = row {
            total += if *weight < 0 { -(*weight as i32) } else { *weight as i32 };
            row = rest;
        }
        while total as u32 >> dropped > MAX_TOTAL {
            dropped += 1;
        }
        weights = later;
    }
    dropped
}

/// `scale * 2^dropped` as `mantissa / 2^(16 + right) * 2^left`. NaN counts as zero.
const fn split(scale: f32, dropped: u8) -> (i16, u8, u8) {
    let mut exact = scale as f64 * (1_u64 << (17 + (dropped & 15))) as f64;
    let (mut right, mut left) = (1, 0);
    while exact.abs() >= 32767.5 && left < 15 {
        (exact, left) = (exact / 2.0, left + 1);
    }
    while exact.abs() < 16383.75 && right < 16 {
        (exact, right) = (exact * 2.0, right + 1);
    }
    ((exact + 0.5_f64.copysign(exact)) as i16, right, left)
}
