//! From a convolution as some core has it, back to the portable order.

use core::num::NonZeroUsize;

use super::{full::matrix_of, pack};
use crate::arch::int8::Shape;
use crate::arch::order::{Line, Order};
use crate::arch::portable::int8::conv::layer::Parts;
use crate::image::layout::Core;
use crate::{Error, conv};

/// For the importer: takes the words that an int8 convolution is on `core`, and writes those that it
/// is on a computer. It leaves `from` as it is.
///
/// # Errors
///
/// If there is no such layer, or either has too few words for it.
pub fn portable_conv(
    core: Core,
    shape: conv::Shape,
    is_depthwise: bool,
    from: &mut [i32],
    to: &mut [i32],
) -> Result<(), Error> {
    let (order, [channels, columns]) = (pack::order_of(core), matrix_of(shape)?);
    let short =
        Error::Scratch { needed: pack::words(channels, columns)?, found: from.len().min(to.len()) };
    let (from, to) =
        Parts::new(from, channels, columns).zip(Parts::new(to, channels, columns)).ok_or(short)?;
    let group = if is_depthwise { channels } else { shape.outputs };
    let group = NonZeroUsize::new(group).ok_or(Error::ZeroSize)?;
    *to.header = *from.header;
    to.shifts.iter_mut().zip(&*from.shifts).for_each(|(to, from)| *to = *from);

    for (channel, scale) in to.scales.as_chunks_mut().0.iter_mut().enumerate() {
        let (row, top) = (channel % group, channel - channel % group);
        let word = |at: usize| from.scales.get(2 * top + at).copied().unwrap_or_default();
        let [multiplier, offset] = order.scale_words(row, group.get(), is_depthwise).map(word);
        // This undoes `Order::scale`.
        let whole = offset.wrapping_add(from.header.kernel_bounds()[0].into());
        *scale = match order {
            Order::Portable | Order::Helium => [multiplier, offset],
            Order::CortexM4 => [multiplier, whole],
            Order::CortexM0 => [(multiplier & !0xffff) >> (multiplier & 31), whole],
        };

        // A depthwise layer's weights are in one order everywhere.
        let order = if is_depthwise { Order::Portable } else { order };
        let line =
            order.line(Shape { rows: group.get(), columns, coarse: from.header.coarse != 0 }, row);
        let weights = to.weights.iter_mut().skip(channel * columns).take(columns);
        for (column, weight) in weights.enumerate() {
            *weight = from
                .weights
                .get(top * columns + place(&line, column))
                .map_or(0, |it| it ^ line.flip);
        }
    }
    Ok(())
}

fn place(line: &Line, column: usize) -> usize {
    match column.checked_sub(line.whole) {
        Some(past) => line.tail + past,
        None => {
            line.start
                + (column >> line.log) * line.jump
                + (column & ((1 << line.log) - 1)) * line.step
        }
    }
}
