//! The int8 convolutions and pools, held to every bit of a plain reference.

use core::fmt::Arguments;
use core::iter::repeat_n;

use elman::conv::{Axis, Shape};
use elman::int8::{self, ConvView, DepthwiseView, InputBits, Integers, Pool};

use super::arena::Arena;

/// Calls the macro `$each` with the name and the function of every test.
macro_rules! tests {
    ($each:ident) => {
        $each!(int8_products_at_every_size, suite::int8_conv::products_at_every_size);
        $each!(int8_convolutions, suite::int8_conv::convolutions);
        $each!(int8_depthwise, suite::int8_conv::depthwise);
        $each!(int8_extreme_sums, suite::int8_conv::extreme_sums);
        $each!(int8_sized_convolutions, suite::int8_conv::sized);
        $each!(int8_pools, suite::int8_conv::pools);
        $each!(int8_copies, suite::int8_conv::copies);
    };
}

pub(crate) use tests;

const BITS: [InputBits; 2] = [InputBits::Sixteen, InputBits::Eight];
const BOUNDS: [[i16; 2]; 4] = [[i16::MIN, i16::MAX], [0, i16::MAX], [-9000, 7000], [-8000, -100]];

/// A number that looks random.
const fn hash(seed: usize, index: usize) -> i32 {
    let bits = ((seed as u32) << 20 ^ index as u32).wrapping_mul(0x9e37_79b9);
    (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b) as i32
}

const fn weight(index: usize) -> i8 {
    (hash(1, index) >> 24) as i8
}

/// One in sixteen is at an end of the range.
fn input(index: usize) -> i16 {
    match hash(2, index) >> 8 & 31 {
        0 => i16::MIN,
        1 => i16::MAX,
        _ => (hash(3, index) >> 16) as i16,
    }
}

/// A scale that a layer keeps exactly, as a numerator and the bits to shift by. A few are negative.
const fn ratio(channel: usize) -> (i32, u32) {
    let numerator = hash(4, channel) >> 17 | 0x4000;
    (numerator, 22 + channel as u32 % 5)
}

const fn scale(channel: usize) -> f32 {
    ratio(channel).0 as f32 / (1 << ratio(channel).1) as f32
}

const fn offset(channel: usize) -> i32 {
    hash(5, channel) >> 17
}

fn output(sum: i64, channel: usize, [least, most]: [i16; 2]) -> i16 {
    let (numerator, bits) = ratio(channel);
    let scaled = (sum * i64::from(numerator) + (1 << (bits - 1))) >> bits;
    (scaled + i64::from(offset(channel))).clamp(least.into(), most.into()) as i16
}

fn rounded(x: i16, bits: InputBits) -> i64 {
    match bits {
        InputBits::Sixteen => x.into(),
        InputBits::Eight => ((i64::from(x) + 128) >> 8).min(127) << 8,
    }
}

/// A kernel over rows of so many `positions`. The row `missing` is padding.
#[derive(Clone, Copy, Debug)]
struct Case {
    kernel: [usize; 2],
    positions: usize,
    stride: usize,
    dilation: usize,
    padding: [usize; 2],
    missing: Option<usize>,
}

const MOST_ROWS: usize = 12;

impl Case {
    const fn new(kernel: [usize; 2], positions: usize) -> Self {
        Self { kernel, positions, stride: 1, dilation: 1, padding: [0; 2], missing: None }
    }

    fn axis(&self) -> Axis {
        let [before, after] = self.padding;
        Axis::new().stride(self.stride).dilation(self.dilation).padding(before, after)
    }

    fn outputs(&self) -> usize {
        self.axis().outputs(self.positions, self.kernel[1]).unwrap()
    }

    /// The input rows, which lie end to end.
    fn rows<'a>(&self, x: &'a [i16]) -> [&'a [i16]; MOST_ROWS] {
        let mut rows = x.chunks(x.len() / self.kernel[0]);
        core::array::from_fn(|row| {
            rows.next().filter(|_| self.missing != Some(row)).unwrap_or_default()
        })
    }

    /// For each tap of an output's window that lies on the input: its index, and its position's.
    fn taps(&self, output: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let [height, width] = self.kernel;
        (0..height * width).filter_map(move |tap| {
            let place = output * self.stride + tap % width * self.dilation;
            let position = place.checked_sub(self.padding[0]).filter(|&it| it < self.positions)?;
            let row = tap / width;
            (self.missing != Some(row)).then_some((tap, row * self.positions + position))
        })
    }
}

const CASES: [Case; 14] = [
    Case::new([1, 3], 9),
    Case::new([3, 1], 1),
    Case::new([11, 1], 1),
    Case { padding: [2, 2], ..Case::new([1, 5], 33) },
    Case { padding: [1, 1], ..Case::new([3, 3], 12) },
    Case { padding: [1, 1], missing: Some(0), ..Case::new([3, 3], 5) },
    Case { padding: [0, 1], stride: 2, ..Case::new([3, 3], 10) },
    Case { padding: [3, 0], dilation: 2, ..Case::new([3, 3], 8) },
    Case { padding: [4, 5], stride: 3, dilation: 2, ..Case::new([2, 2], 7) },
    Case { padding: [3, 2], stride: 2, ..Case::new([2, 1], 9) },
    Case { stride: 5, ..Case::new([1, 2], 23) },
    Case { stride: 5, missing: Some(1), ..Case::new([2, 2], 23) },
    Case { padding: [2, 2], ..Case::new([1, 5], 1) },
    Case { padding: [1, 1], missing: Some(0), ..Case::new([1, 3], 4) },
];

/// Packs made-up numbers with `pack`, unless they do not fit in RAM.
fn with_numbers<R>(
    arena: &Arena<'_>,
    [channels, columns]: [usize; 2],
    bounds: [i16; 2],
    pack: impl FnOnce(Integers<'_>) -> R,
) -> Option<R> {
    const MOST: usize = 48;
    static SCALES: ([f32; MOST], [i32; MOST]) = {
        let (mut all, mut channel) = (([0.0; MOST], [0; MOST]), 0);
        while channel < MOST {
            (all.0[channel], all.1[channel]) = (scale(channel), offset(channel));
            channel += 1;
        }
        all
    };
    let weights = arena.try_collect((0..channels * columns).map(weight))?;
    let (scales, offsets) = (&SCALES.0[..channels], &SCALES.1[..channels]);
    Some(pack(Integers { weights, scales, offsets, bounds }))
}

fn assert_each(name: Arguments<'_>, found: &[i16], expected: impl Fn(usize) -> i16) {
    for (i, &found) in found.iter().enumerate() {
        assert_eq!(found, expected(i), "{name}: element {i}");
    }
}

fn convolved(case: Case, shape: Shape, bits: InputBits, bounds: [i16; 2], at: usize) -> i16 {
    let Shape { inputs, outputs, kernel: [height, width], groups } = shape;
    let (position, channel) = (at / (groups * outputs), at % (groups * outputs));
    let products = case.taps(position).flat_map(|(tap, position)| {
        let (w, x) = (channel * height * width + tap, position * groups + channel / outputs);
        (0..inputs)
            .map(move |i| i64::from(weight(w * inputs + i)) * rounded(input(x * inputs + i), bits))
    });
    output(products.sum(), channel, bounds)
}

#[inline(never)]
fn convolution(arena: &mut Arena<'_>, case: Case, sizes: [usize; 3], bits: InputBits) {
    let ([inputs, outputs, groups], [height, width]) = (sizes, case.kernel);
    let shape = Shape { inputs, outputs, kernel: case.kernel, groups };
    let bounds = BOUNDS[(inputs + outputs + case.positions) % 4];
    let name = format_args!("int8 {shape:?} {case:?} {bits:?}");
    arena.case(name, |arena| {
        _ = (|| {
            let x = (0..height * case.positions * groups * inputs).map(input);
            let x = arena.try_collect(x)?;
            let y = arena.try_collect(repeat_n(77, case.outputs() * groups * outputs))?;
            let buffer = arena.try_collect(repeat_n(-1, ConvView::buffer_len(shape).unwrap()))?;
            let matrix = [groups * outputs, height * width * inputs];
            let layer = with_numbers(arena, matrix, bounds, |integers| {
                ConvView::from_integers(shape, integers, bits, buffer).unwrap()
            })?;
            let scratch = arena.try_collect(repeat_n(0x5555, layer.scratch_len()))?;
            layer.row(&case.rows(x)[..height], case.axis(), y, scratch).unwrap();
            assert_each(name, y, |at| convolved(case, shape, bits, bounds, at));
            Some(())
        })();
    });
}

/// Every tail of the loops over columns, rows and positions.
pub fn products_at_every_size(arena: &mut Arena<'_>) {
    let wide = [80, 81, 95, 96, 112, 129, 200];
    for bits in BITS {
        for inputs in (1..=70).chain(wide) {
            let case = Case::new([1, 1], 1 + inputs % 7);
            convolution(arena, case, [inputs, 8 + inputs / 3 % 10, 1], bits);
        }
        for outputs in 1..=25 {
            convolution(arena, Case::new([1, 1], 1 + outputs % 4), [16, outputs, 1], bits);
            convolution(arena, Case::new([1, 1], 3), [21, outputs, 1], bits);
        }
    }
}

pub fn convolutions(arena: &mut Arena<'_>) {
    for bits in BITS {
        for case in CASES {
            for sizes in [[1, 9, 1], [16, 8, 1], [3, 5, 3], [8, 8, 2], [35, 4, 1]] {
                convolution(arena, case, sizes, bits);
            }
        }
    }
}

fn filtered(case: Case, channels: usize, bounds: [i16; 2], at: usize) -> i16 {
    let channel = at % channels;
    let products = case.taps(at / channels).map(|(tap, position)| {
        let x = input(position * channels + channel);
        i64::from(weight(tap * channels + channel)) * i64::from(x)
    });
    output(products.sum(), channel, bounds)
}

pub fn depthwise(arena: &mut Arena<'_>) {
    let columns = (1..=MOST_ROWS).map(|height| Case::new([height, 1], 1));
    for (index, case) in CASES.into_iter().chain(columns).enumerate() {
        for channels in [1, 2, 4, 7, 8, 16, 17 + index, 40] {
            let (bounds, [height, width]) = (BOUNDS[(index + channels) % 4], case.kernel);
            let name = format_args!("int8 depthwise {channels} {case:?}");
            arena.case(name, |arena| {
                let x = arena.collect((0..height * case.positions * channels).map(input));
                let y = arena.filled(case.outputs() * channels, 77);
                let buffer =
                    arena.filled(DepthwiseView::buffer_len(channels, case.kernel).unwrap(), -1);
                let layer = with_numbers(arena, [channels, height * width], bounds, |integers| {
                    DepthwiseView::from_integers(channels, case.kernel, integers, buffer).unwrap()
                });
                layer.unwrap().row(&case.rows(x)[..height], case.axis(), y).unwrap();
                assert_each(name, y, |at| filtered(case, channels, bounds, at));
            });
        }
    }
}

/// The largest sums, at scales from the least to the greatest, are within the stated precision.
pub fn extreme_sums(arena: &mut Arena<'_>) {
    let scales = [1e-12, 3e-10, -7.7e-7, 1.3e-5, 0.2499, 0.25, 3.3, -8000.0, f32::NAN];
    let offsets = [5, -5, 0, 9, i32::MAX, -1000, 100, 0, i32::MIN];
    for (inputs, x) in [(511, i16::MIN), (512, i16::MIN), (3000, i16::MAX), (3, 2), (20, -9)] {
        let shape = Shape { inputs, outputs: 9, kernel: [1, 1], groups: 1 };
        let name = format_args!("int8 sums of {inputs} times {x}");
        arena.case(name, |arena| {
            _ = (|| {
                let weights = arena.try_collect(repeat_n(i8::MIN, 9 * inputs))?;
                let bounds = [-30000, 32000];
                let integers = Integers { weights, scales: &scales, offsets: &offsets, bounds };
                let buffer =
                    arena.try_collect(repeat_n(0, ConvView::buffer_len(shape).unwrap()))?;
                let layer = ConvView::from_integers(shape, integers, BITS[0], buffer).unwrap();
                let scratch = arena.try_collect(repeat_n(0, layer.scratch_len()))?;
                let (row, y) = (arena.try_collect(repeat_n(x, inputs))?, &mut [0; 9]);
                layer.row(&[row], Axis::new(), y, scratch).unwrap();
                for ((&y, scale), offset) in y.iter().zip(scales).zip(offsets) {
                    let scale = if scale.is_nan() { 0.0 } else { f64::from(scale) };
                    let scaled = -128.0 * inputs as f64 * f64::from(x) * scale;
                    let exact = (scaled + f64::from(offset)).clamp(-30000.0, 32000.0);
                    let tolerance = 0.75 + scaled.abs().min(1e5) / 16384.0 + 8.0 * scale.abs();
                    assert!((f64::from(y) - exact).abs() <= tolerance, "{name}: {y}, not {exact}");
                }
                Some(())
            })();
        });
    }
}

/// Nested arrays of `$type`, where `$value` gives the element at each flat index.
macro_rules! table {
    ($value:ident, $type:ty) => {{
        let mut flat = [$value(0); size_of::<$type>() / size_of_val(&$value(0))];
        let mut index = 0;
        while index < flat.len() {
            flat[index] = $value(index);
            index += 1;
        }
        // SAFETY: the same numbers, nested.
        unsafe { *flat.as_ptr().cast::<$type>() }
    }};
}

/// Layers that the compiler packs, by row and over an image.
pub fn sized(arena: &mut Arena<'_>) {
    macro_rules! full {
        ($case:expr, $i:literal, $o:literal, $h:literal, $w:literal, $g:literal, $bits:expr) => {{
            static LAYER: int8::Conv<$i, $o, $h, $w, $g> = int8::Conv::from_integers(
                &table!(weight, [[[[[i8; $i]; $w]; $h]; $o]; $g]),
                &table!(scale, [[f32; $o]; $g]),
                &table!(offset, [[i32; $o]; $g]),
                BOUNDS[2],
                $bits,
            );
            let shape = Shape { inputs: $i, outputs: $o, kernel: [$h, $w], groups: $g };
            check!($case, $h, $g * $i, $g * $o, |at| convolved($case, shape, $bits, BOUNDS[2], at));
        }};
    }
    macro_rules! depthwise {
        ($case:expr, $c:literal, $h:literal, $w:literal) => {{
            static LAYER: int8::Depthwise<$c, $h, $w> = int8::Depthwise::from_integers(
                &table!(weight, [[[i8; $c]; $w]; $h]),
                &table!(scale, [f32; $c]),
                &table!(offset, [i32; $c]),
                BOUNDS[2],
            );
            check!($case, $h, $c, $c, |at| filtered($case, $c, BOUNDS[2], at));
        }};
    }
    macro_rules! check {
        ($case:expr, $h:literal, $inputs:expr, $outputs:expr, $expected:expr) => {
            let (case, name) = ($case, format_args!("{LAYER:?}"));
            arena.case(name, |arena| {
                let x = arena.collect((0..$h * case.positions * $inputs).map(input));
                let y = arena.filled(case.outputs() * $outputs, 77);
                LAYER.row(*case.rows(x).first_chunk().unwrap(), case.axis(), y).unwrap();
                assert_each(name, y, $expected);
                y.fill(77);
                LAYER.forward(x, case.positions, [Axis::new(), case.axis()], y).unwrap();
                assert_each(name, y, $expected);
            });
        };
    }
    full!(Case::new([1, 1], 4), 19, 9, 1, 1, 1, BITS[0]);
    full!(CASES[1], 16, 8, 3, 1, 1, BITS[1]);
    full!(CASES[4], 5, 8, 3, 3, 2, BITS[0]);
    depthwise!(CASES[4], 23, 3, 3);
    depthwise!(CASES[2], 16, 11, 1);
    depthwise!(CASES[8], 9, 2, 2);
}

pub fn pools(arena: &mut Arena<'_>) {
    for case in CASES {
        for channels in [1, 19] {
            let [height, width] = case.kernel;
            let name = format_args!("int8 pools of {channels} {case:?}");
            arena.case(name, |arena| {
                let x = arena.collect((0..height * case.positions * channels).map(input));
                let y = arena.filled(case.outputs() * channels, 77);
                let window = |at: usize| {
                    case.taps(at / channels)
                        .map(move |(_, it)| input(it * channels + at % channels))
                };
                let mean = |at, count: usize| {
                    let (sum, count) =
                        (window(at).map(i32::from).sum::<i32>(), count.max(1) as i32);
                    (2 * sum + count).div_euclid(2 * count) as i16
                };
                let mut check = |pool: Pool, expected: &dyn Fn(usize) -> i16| {
                    pool.row(&case.rows(x)[..height], case.axis(), y).unwrap();
                    assert_each(name, y, expected);
                };
                check(Pool::max(channels, case.kernel), &|at| window(at).max().unwrap_or(i16::MIN));
                check(Pool::average(channels, case.kernel), &|at| mean(at, window(at).count()));
                let padded = Pool::average_with_padding(channels, case.kernel);
                check(padded, &|at| mean(at, height * width));
            });
        }
    }
}

pub fn copies(arena: &mut Arena<'_>) {
    for len in 1..=40 {
        let name = format_args!("copies of {len} integers");
        arena.case(name, |arena| {
            let (x, y) = (arena.collect((0..3 * len).map(input)), arena.filled(3 * len, 0));
            elman::math::copy(x, y, &[[3 * len, 1, 1]]).unwrap();
            assert_each(name, y, input);
            elman::math::transpose(x, [3, len], y).unwrap();
            assert_each(name, y, |at| input(at % 3 * len + at / 3));
            elman::math::copy(&x[len..], y, &[[3, 0, len], [len, 1, 1]]).unwrap();
            assert_each(name, y, |at| input(len + at % len));
        });
    }
}
