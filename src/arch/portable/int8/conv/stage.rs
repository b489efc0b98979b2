//! Brings the input of a convolution into the form that a [`Product`] takes.
//!
//! A stretch of the rows under the kernel is copied to the stack, place by place, with zeros for
//! padding. The matrix's columns go by tap, then row, then channel, so each window is one piece of
//! that copy, and neighbouring windows share their values. With a kernel of 2 by 3:
//!
//! ```text
//! row 0       . a b c d        staged     . . a A b B c C d D
//! row 1       . A B C D        output 0   -----------
//!                              output 1       -----------
//! ```
//!
//! Inputs lose their low bits on the way, if the layer says so. One row that needs neither that nor
//! padding is multiplied where it lies.

use core::{marker::PhantomData, mem::MaybeUninit, num::NonZeroUsize};

use super::{Int8Conv, Layer, Product, layer::Header};
use crate::arch::int8::{KERNELS, Kernels};
use crate::arch::keep_rolled;

/// The values that are staged at once beyond one window, if a row has several.
pub const SPARE: usize = 384;

/// How a kernel moves along a row. Places are counted from the start of the padding.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub outputs: usize,
    pub stride: NonZeroUsize,
    pub dilation: NonZeroUsize,
    /// The places of the first input, and just past the last.
    pub inputs: [usize; 2],
}

impl Sweep {
    /// Of `count` places that are `pitch` apart from `start` on, the first that lies on the input, and
    /// the first after those.
    #[inline(always)]
    pub fn on_input(&self, start: usize, pitch: NonZeroUsize, count: usize) -> (usize, usize) {
        let before = |place: usize| steps(place.saturating_sub(start), pitch).min(count);
        (before(self.inputs[0]), before(self.inputs[1]))
    }
}

/// Memory to stage in, which need not have been written.
pub struct Room<'a> {
    start: *mut i16,
    len: usize,
    borrow: PhantomData<&'a mut [i16]>,
}

impl<'a> Room<'a> {
    #[inline(always)]
    pub fn new(values: &'a mut [i16]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    #[inline(always)]
    pub fn on_stack<T>(stack: &'a mut MaybeUninit<Words<T>>) -> Self {
        Self { start: stack.as_mut_ptr().cast(), len: size_of::<T>() / 2, borrow: PhantomData }
    }
}

/// A `T` that starts on a word, where copies are fastest.
#[repr(C, align(4))]
pub struct Words<T>(T);

/// A convolution that mixes channels.
#[derive(Clone, Copy)]
pub struct Filters<'a> {
    layer: Layer<'a>,
    /// The input channels of a group.
    inputs: usize,
    /// The output channels of a group.
    outputs: usize,
    kernel: [usize; 2],
    groups: usize,
}

impl<'a> Filters<'a> {
    /// The convolution of these sizes, if they are the layer's.
    #[inline(always)]
    pub fn new(
        layer: Layer<'a>,
        [inputs, outputs, height, width, groups]: [usize; 5],
    ) -> Option<Self> {
        let columns = inputs.checked_mul(height)?.checked_mul(width)?;
        let fits = columns == layer.columns() && groups.checked_mul(outputs)? == layer.channels();
        fits.then_some(Self { layer, inputs, outputs, kernel: [height, width], groups })
    }

    /// The sizes that [`new`](Self::new) took.
    #[inline(always)]
    pub const fn sizes(&self) -> [usize; 5] {
        [self.inputs, self.outputs, self.kernel[0], self.kernel[1], self.groups]
    }

    /// The product of the first group, but for its vectors.
    #[inline(always)]
    fn product(&self, output: &mut [i16]) -> Product {
        Product {
            weights: self.layer.weights(),
            scales: self.layer.scales(),
            x: core::ptr::null(),
            out: output.as_mut_ptr(),
            rows: self.outputs,
            columns: self.layer.columns(),
            positions: 0,
            x_step: 0,
            out_step: 2 * self.layer.channels(),
            bounds: self.layer.header().kernel_bounds(),
        }
    }

    /// Writes the output row if `row` can be multiplied where it lies, and says whether it could.
    #[inline(always)]
    pub fn direct(&self, row: &[i16], sweep: &Sweep, output: &mut [i16]) -> bool {
        let ([height, width], header) = (self.kernel, self.layer.header());
        let step = sweep.stride.get().saturating_mul(self.inputs);
        let last = sweep.outputs.wrapping_sub(1).saturating_mul(step);
        let can = (height, self.groups, sweep.inputs[0]) == (1, 1, 0)
            && (width == 1 || sweep.dilation.get() == 1)
            && last.saturating_add(self.layer.columns()) <= row.len()
            && sweep.outputs.checked_mul(self.outputs) == Some(output.len())
            && header.coarse | header.dropped | header.shifted == 0;
        if can {
            let (x, positions, x_step) = (row.as_ptr(), sweep.outputs, step.wrapping_mul(2));
            // SAFETY: there is a last window, which ends within `row`, and each has its outputs.
            unsafe { KERNELS.multiply(&Product { x, positions, x_step, ..self.product(output) }) };
        }
        can
    }

    /// Writes the output row for `rows`, of which any that is too short counts as padding. It does
    /// nothing unless `room` holds one window, and `output` has the sweep's positions.
    ///
    /// Most often all that there is to stage is whole rows, end to end: one row with its padding, or a
    /// position from each row. If the sizes are constants, that leaves little but the copies.
    #[inline(always)]
    pub fn convolve<'r>(
        &self,
        mut rows: impl Iterator<Item = &'r [i16]> + Clone,
        sweep: &Sweep,
        output: &mut [i16],
        room: Room<'_>,
    ) -> Option<()> {
        let (Self { inputs, kernel: [height, width], .. }, header) = (*self, self.layer.header());
        let (transfer, [first, end]) = (Transfer::new(header), sweep.inputs);
        let last = sweep.outputs.checked_sub(1)?.checked_mul(sweep.stride.get())?;
        let (places, size) = (last.checked_add(width)?.max(end), transfer.size());
        let at_once = self.groups == 1
            && (width == 1 || sweep.dilation.get() == 1)
            && (height == 1 || places == 1)
            && places.saturating_mul(height * inputs * size) <= 2 * room.len
            && sweep.outputs.checked_mul(self.outputs) == Some(output.len())
            && first < end;
        if !at_once {
            return self.in_stretches(rows, sweep, output, room);
        }
        let (place, len) = (inputs * size, (end - first) * inputs);
        // SAFETY: the room holds every place of every row, each of which is written, and the last
        // window ends within them. A row that is read is long enough.
        unsafe {
            if first > 0 {
                KERNELS.zero_run(room.start.cast(), first * place);
            }
            if end < places {
                KERNELS.zero_run(room.start.byte_add(end * place).cast(), (places - end) * place);
            }
            for row in 0..height {
                let from = rows.next().filter(|row| row.len() >= len).map(<[i16]>::as_ptr);
                transfer.run(from, room.start.byte_add((first + row) * place), len);
                if height > 3 {
                    keep_rolled();
                }
            }
            transfer.multiply(&Product {
                x: room.start,
                positions: sweep.outputs,
                x_step: sweep.stride.get().wrapping_mul(place),
                ..self.product(output)
            });
        }
        self.layer.shift(output);
        Some(())
    }

    /// [`convolve`](Self::convolve), for as many positions at a time as the room holds, and for one
    /// group at a time.
    #[inline(never)]
    fn in_stretches<'r>(
        &self,
        rows: impl Iterator<Item = &'r [i16]> + Clone,
        sweep: &Sweep,
        output: &mut [i16],
        room: Room<'_>,
    ) -> Option<()> {
        let (Self { inputs, kernel: [height, width], .. }, header) = (*self, self.layer.header());
        let (transfer, columns) = (Transfer::new(header), self.layer.columns());
        (sweep.outputs.checked_mul(self.layer.channels())? == output.len()).then_some(())?;
        let size = transfer.size();
        let spare = (2 * room.len / size).checked_sub(columns)?;

        // Staged places are `pitch` apart in the row, and windows `advance` apart among them.
        let (pitch, advance) = match width {
            1 => (sweep.stride, 1),
            _ => (sweep.dilation, sweep.stride.get()),
        };
        let step = advance.saturating_mul(height * inputs);
        let mut most = 1;
        if sweep.outputs > 1 && (width == 1 || pitch.get() == 1) {
            most += spare.checked_div(step)?;
            if most > Kernels::TILE {
                most = most / Kernels::TILE * Kernels::TILE;
            }
        }

        let mut product = self.product(output);
        (product.x, product.x_step) = (room.start, step.wrapping_mul(size));
        let channels = self.groups * inputs;
        let row_len = sweep.inputs[1].checked_sub(sweep.inputs[0])?.checked_mul(channels)?;
        let (to_step, from_step) = (height * inputs * size, pitch.get().wrapping_mul(channels));
        let mut done = 0;
        while done < sweep.outputs {
            product.positions = most.min(sweep.outputs - done);
            let places = (product.positions - 1) * advance + width;
            let start = done.checked_mul(sweep.stride.get())?;
            let (first, end) = sweep.on_input(start, pitch, places);
            let position = first.wrapping_mul(pitch.get()).wrapping_add(start);
            let mut offset = position.wrapping_sub(sweep.inputs[0]).wrapping_mul(channels);
            let mut group = product;
            // SAFETY: `most` keeps the places within the room. Those from `first` to `end` lie on
            // the input, of which a row that is read has all. Each value is written before a product
            // reads it. The groups' rows add up to the layer's, and `output` has them all.
            unsafe {
                let zero = |from: usize, to: usize| {
                    if from < to {
                        KERNELS.zero_run(
                            room.start.byte_add(from * to_step).cast(),
                            (to - from) * to_step,
                        );
                    }
                };
                zero(0, first);
                zero(end, places);
                for _ in 0..self.groups {
                    if first < end {
                        let (mut to, mut rows) =
                            (room.start.byte_add(first * to_step), rows.clone());
                        for _ in 0..height {
                            let row = rows.next().filter(|row| row.len() >= row_len);
                            let from = row.map(|row| row.as_ptr().add(offset));
                            transfer.places(from, to, [end - first, from_step, to_step], inputs);
                            to = to.byte_add(inputs * size);
                        }
                    }
                    transfer.multiply(&group);
                    group.weights = group.weights.add(self.outputs * columns);
                    group.scales = group.scales.add(self.outputs);
                    group.out = group.out.add(self.outputs);
                    offset = offset.wrapping_add(inputs);
                    keep_rolled();
                }
                product.out = product.out.add(product.positions * self.layer.channels());
            }
            done += product.positions;
        }
        self.layer.shift(output);
        Some(())
    }
}

/// How many multiples of `step` are less than `limit`. Most steps are 1, and division is slow.
#[inline(always)]
pub fn steps(limit: usize, step: NonZeroUsize) -> usize {
    if step.get() < 2 || limit == 0 { limit } else { (limit - 1) / step + 1 }
}

/// What happens to values as they are staged.
#[derive(Clone, Copy)]
struct Transfer {
    coarse: bool,
    dropped: u8,
}

impl Transfer {
    #[inline(always)]
    fn new(header: &Header) -> Self {
        Self { coarse: header.coarse != 0, dropped: header.dropped }
    }

    /// The bytes of a staged value.
    #[inline(always)]
    fn size(self) -> usize {
        if Kernels::BYTES && self.coarse { 1 } else { 2 }
    }

    /// Stages `len` values of a row, or of padding.
    ///
    /// # Safety
    ///
    /// They must be there to read and to write.
    #[inline(always)]
    unsafe fn run(self, from: Option<*const i16>, to: *mut i16, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match (from, self) {
                (None, _) => KERNELS.zero_run(to.cast(), len * self.size()),
                (Some(from), Self { coarse: true, .. }) => KERNELS.coarsen_run(from, to, len),
                (Some(from), Self { dropped: 0, .. }) => KERNELS.copy_run(from, to, len),
                (Some(from), Self { dropped, .. }) => drop_bits(from, to, len, dropped),
            }
        }
    }

    /// Stages `count` places of `len` values. They are `from_step` values apart in their row, and
    /// `to_step` bytes apart here.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn places(
        self,
        mut from: Option<*const i16>,
        mut to: *mut i16,
        [mut count, from_step, to_step]: [usize; 3],
        mut len: usize,
    ) {
        if from_step == len && to_step == len * self.size() {
            (len, count) = (len * count, 1);
        }
        for _ in 0..count {
            // SAFETY: the caller's promise.
            unsafe { self.run(from, to, len) };
            (from, to) = (from.map(|it| it.wrapping_add(from_step)), to.wrapping_byte_add(to_step));
            keep_rolled();
        }
    }

    /// # Safety
    ///
    /// As for [`Int8Conv::multiply`], with vectors that this has staged.
    #[inline(always)]
    unsafe fn multiply(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.size() == 1 {
                KERNELS.multiply_bytes(product)
            } else {
                KERNELS.multiply(product)
            }
        }
    }
}

/// Copies `len` values, each divided by 2 to the power of `bits` and rounded.
///
/// # Safety
///
/// As for [`Int8Conv::copy_run`].
#[inline(never)]
unsafe fn drop_bits(from: *const i16, to: *mut i16, len: usize, bits: u8) {
    for i in 0..len {
        // SAFETY: the caller's promise.
        unsafe {
            to.add(i).write((((i32::from(*from.add(i)) << 1 >> (bits & 15)) + 1) >> 1) as i16)
        };
        keep_rolled();
    }
}
