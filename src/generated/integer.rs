//! What goes between the layers of a model that computes in integers.

use crate::arch::keep_rolled;
use crate::int8::{Range, State};

/// For one channel, the factors of `a`, of `b` and of `a b` in a result, and its offset. Each counts
/// in units of two to the minus [`TERM_BITS`].
pub type Terms = [i32; 4];

/// The bits that each of the [`Terms`] has after its point.
pub const TERM_BITS: [u32; 4] = [20, 20, 36, 4];

/// The sum of the terms, rounded and saturated. It cannot overflow: no factor has more than 31 bits, and
/// only one such is not shifted down.
#[inline(always)]
fn blend([a, b, both]: [i32; 3], terms: &Terms) -> i16 {
    let [point, _, product_point, offset_point] = TERM_BITS;
    let times = |value: i32, term: usize| i64::from(value) * i64::from(terms[term]);
    let offset = (i64::from(terms[3]) << (point - offset_point)) + (1 << (point - 1));
    let sum = times(a, 0) + times(b, 1) + (times(both, 2) >> (product_point - point)) + offset;
    saturate(sum >> point)
}

fn saturate(value: i64) -> i16 {
    // `clamp` could panic.
    value.max(i16::MIN.into()).min(i16::MAX.into()) as i16
}

/// Blends each of `values` with the same one of `others`. `terms` repeats as needed.
#[inline(always)]
fn blend_each(
    values: &mut [i16],
    others: impl Iterator<Item = i16>,
    terms: &[Terms],
    operands: impl Fn(i32, i32) -> [i32; 3],
) {
    for ((value, other), terms) in values.iter_mut().zip(others).zip(terms.iter().cycle()) {
        *value = blend(operands((*value).into(), other.into()), terms);
        keep_rolled();
    }
}

/// Takes `values` to another range.
pub fn rescale(values: &mut [i16], terms: &[Terms]) {
    blend_each(values, core::iter::repeat(0), terms, |a, _| [a, 0, 0]);
}

/// A PReLU: `b` is the value where that is negative.
pub fn leak(values: &mut [i16], terms: &[Terms]) {
    blend_each(values, core::iter::repeat(0), terms, |a, _| [a, a.min(0), 0]);
}

/// A sum or a difference.
pub fn add(values: &mut [i16], others: &[i16], terms: &[Terms]) {
    blend_each(values, others.iter().copied(), terms, |a, b| [a, b, 0]);
}

/// A product. The first two terms are for ranges that are not centred on zero.
pub fn multiply(values: &mut [i16], others: &[i16], terms: &[Terms]) {
    blend_each(values, others.iter().copied(), terms, |a, b| [a, b, a * b]);
}

/// A quotient: `a` is 2¹⁵ times the ratio of the integers, in which a divisor of 0 counts as 1.
pub fn divide(values: &mut [i16], others: &[i16], terms: &[Terms]) {
    blend_each(values, others.iter().copied(), terms, |a, b| {
        [(a << 15).checked_div(b).unwrap_or(a << 15), 0, 0]
    });
}

/// A function of each value, from a `table` of it at every 256th integer, and straight lines between.
pub fn look_up(values: &mut [i16], table: &[i16; 257]) {
    for value in values {
        let [within, segment] = (value.cast_unsigned() ^ 0x8000).to_le_bytes();
        let segment = usize::from(segment);
        let (start, end) = (i32::from(table[segment]), i32::from(table[segment + 1]));
        *value = (start + (((end - start) * i32::from(within) + 128) >> 8)) as i16;
        keep_rolled();
    }
}

/// Keeps an LSTM's cell state from `least` to `most`.
pub fn clip(cell: &mut [i32], &[least, most]: &[i32; 2]) {
    for value in cell {
        *value = (*value).max(least).min(most);
    }
}

/// Each of `sums` over `count`. With no steps counted, the means are `empty`.
pub fn means(sums: &[i64], count: i64, empty: &[i16], means: &mut [i16]) {
    for ((mean, sum), &empty) in means.iter_mut().zip(sums).zip(empty) {
        *mean = sum.checked_div(count).map_or(empty, saturate);
        keep_rolled();
    }
}

/// Takes a cell's `step` from zeros over each sequence of `STEPS` inputs. `output` takes `h` at every position,
/// and after all those the final states, in which an LSTM's `c` is left out.
#[inline(always)]
pub fn scan<const STEPS: usize, const I: usize, const H: usize, const N: usize>(
    backward: bool,
    inputs: &[i16],
    output: &mut [i16],
    step: impl Fn(&[i16; I], &mut State<H, N>),
) {
    const { assert!(STEPS > 0 && I > 0 && H > 0) };
    let sequences = inputs.as_chunks::<I>().0.as_chunks::<STEPS>().0;
    let rows = output.as_chunks_mut::<H>().0;
    let Some((rows, mut finals)) = rows.split_at_mut_checked(sequences.len() * STEPS) else {
        return;
    };
    for (inputs, rows) in sequences.iter().zip(rows.as_chunks_mut::<STEPS>().0) {
        let mut state = State::new();
        for taken in 0..STEPS {
            let position = if backward { STEPS - 1 - taken } else { taken };
            if let (Some(input), Some(row)) = (inputs.get(position), rows.get_mut(position)) {
                step(input, &mut state);
                *row = *state.hidden();
            }
            keep_rolled();
        }
        if let Some([last, ..]) = finals.split_off_mut(..=N) {
            *last = *state.hidden();
        }
    }
}

/// Writes the integer for each of `floats`. `ranges` repeats as needed.
pub fn quantize(floats: &[f32], integers: &mut [i16], ranges: &[Range]) {
    if let [range] = ranges {
        return range.quantize_all(floats, integers);
    }
    for ((integer, &float), range) in integers.iter_mut().zip(floats).zip(ranges.iter().cycle()) {
        *integer = range.quantize(float);
    }
}

/// Writes what each of `integers` stands for. `ranges` repeats as needed.
pub fn dequantize(integers: &[i16], floats: &mut [f32], ranges: &[Range]) {
    if let [range] = ranges {
        return range.dequantize_all(integers, floats);
    }
    for ((float, &integer), range) in floats.iter_mut().zip(integers).zip(ranges.iter().cycle()) {
        *float = range.dequantize(integer);
    }
}

/// [`quantize`], into a new array.
#[inline(always)]
pub fn quantized<const N: usize>(floats: &[f32; N], ranges: &[Range]) -> [i16; N] {
    let mut integers = [0; N];
    quantize(floats, &mut integers, ranges);
    integers
}

/// [`dequantize`], into a new array.
#[inline(always)]
pub fn dequantized<const N: usize>(integers: &[i16; N], ranges: &[Range]) -> [f32; N] {
    let mut floats = [0.0; N];
    dequantize(integers, &mut floats, ranges);
    floats
}

/// Whether `value` is beyond `range` by more than rounding, or is not a number.
#[inline]
pub fn clips(value: f32, range: Range) -> bool {
    let slack = (range.max() - range.min()) / 65536.0;
    !(range.min() - slack..=range.max() + slack).contains(&value)
}

/// The position of the first of `values` that [`clips`].
pub fn first_clipped(values: &[f32], ranges: &[Range]) -> Option<usize> {
    values.iter().zip(ranges).position(|(&value, &range)| clips(value, range))
}
