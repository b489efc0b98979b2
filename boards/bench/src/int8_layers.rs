//! The int8 convolutions, and a dense layer as the one of 1 by 1.
//!
//! The cases that peers have too are, like theirs, a layer with a bias, a scale for each channel and
//! a ReLU. Their inputs count for 8 bits on the M55, as the peers' do everywhere, and for 16 on the
//! other cores. The cases named `int16x8` take all 16 on the M55 too.

use core::hint::black_box;

use elman::conv::{Axis, History};
use elman::int8::{self, Conv, Depthwise, InputBits};

use crate::data::{NORMAL, UNIFORM};
use crate::{Case, Meter};

const RELU: [i16; 2] = [0, i16::MAX];

const FASTEST: InputBits = if cfg!(helium) { InputBits::Eight } else { InputBits::Sixteen };

static WEIGHTS: [i8; 128 * 257] = {
    let (mut weights, mut i) = ([0; _], 0);
    while i < 128 * 257 {
        weights[i] = (UNIFORM[i] * 127.0) as i8;
        i += 1;
    }
    weights
};

/// Each channel's scale, in 2^-22, and its offset.
const fn numbers(channel: usize) -> (i32, i32) {
    (4096 + 13 * channel as i32, WEIGHTS[channel] as i32 * 16)
}

static SCALES: ([f32; 257], [i32; 257]) = {
    let (mut all, mut i) = (([0.0; 257], [0; 257]), 0);
    while i < 257 {
        (all.0[i], all.1[i]) = (numbers(i).0 as f32 / (1 << 22) as f32, numbers(i).1);
        i += 1;
    }
    all
};

/// The start of `values`, as nested arrays of them.
const fn nested<T, U>(values: &'static [U]) -> &'static T {
    assert!(size_of::<T>() <= size_of_val(values));
    // SAFETY: each `T` here is made of `U`s, and there are so many.
    unsafe { &*values.as_ptr().cast() }
}

/// `H` rows of `N` inputs, in RAM.
fn inputs<const N: usize, const H: usize>() -> [[i16; N]; H] {
    let input = |index: usize| (NORMAL[index % 1024] * 8192.0) as i16;
    black_box(core::array::from_fn(|row| core::array::from_fn(|i| input(row * N + i))))
}

impl<M: Meter> Case<'_, M> {
    /// Checks every bit of a row with `same` padding. `products(channel, row, tap, position)` is the
    /// sum for one tap.
    fn check_row<const H: usize, const W: usize>(
        &self,
        found: &[i16],
        channels: usize,
        products: impl Fn(usize, usize, usize, usize) -> i32,
    ) {
        let positions = found.len() / channels;
        for (at, &found) in found.iter().enumerate() {
            let (position, channel) = (at / channels, at % channels);
            let taps = (0..H * W).map(|tap| (tap, (position + tap % W).wrapping_sub(W / 2)));
            let sum: i32 = taps
                .filter(|&(_, at)| at < positions)
                .map(|(tap, at)| products(channel, tap / W, tap % W, at))
                .sum();
            let (scale, offset) = numbers(channel);
            let scaled = (i64::from(sum) * i64::from(scale) + (1 << 21)) >> 22;
            let expected = (scaled as i32 + offset).clamp(0, i16::MAX.into());
            assert_eq!(i32::from(found), expected, "{}", self.name);
        }
    }
}

fn dot(weights: &[i8], x: &[i16], bits: InputBits) -> i32 {
    let read = |x: i32| if bits == InputBits::Eight { ((x + 128) >> 8).min(127) << 8 } else { x };
    weights.iter().zip(x).map(|(&w, &x)| i32::from(w) * read(x.into())).sum()
}

/// From `I` channels to `O`, with a kernel of `H` by `W`, at `P` positions.
macro_rules! conv {
    ($i:literal -> $o:literal, $h:literal x $w:literal, $p:literal, $bits:expr) => {
        |case| {
            static LAYER: Conv<$i, $o, $h, $w> = Conv::from_integers(
                nested(&WEIGHTS),
                nested(&SCALES.0),
                nested(&SCALES.1),
                RELU,
                $bits,
            );
            let (x, mut y) = (inputs::<{ $p * $i }, $h>(), [0; $p * $o]);
            case.measure(|| {
                let axis = Axis::new().padding($w / 2, $w / 2);
                _ = LAYER.row(x.each_ref().map(|row| &row[..]), axis, &mut y);
            });
            case.check_row::<$h, $w>(&y, $o, |channel, row, tap, position| {
                let weights = &WEIGHTS[((channel * $h + row) * $w + tap) * $i..][..$i];
                dot(weights, &x[row][position * $i..], $bits)
            });
        }
    };
}

cases! {
    "conv int8 16x16k1 x33" => conv!(16 -> 16, 1 x 1, 33, FASTEST);
    "conv int8 16x16k5 x33" => conv!(16 -> 16, 1 x 5, 33, FASTEST);
    "conv int8 64x64k3 x1" => conv!(64 -> 64, 3 x 1, 1, FASTEST);
    "dense int8 128x257" => conv!(128 -> 257, 1 x 1, 1, FASTEST);
    #[cfg(helium)]
    "conv int16x8 16x16k1 x33" => conv!(16 -> 16, 1 x 1, 33, InputBits::Sixteen);
    #[cfg(helium)]
    "conv int16x8 16x16k5 x33" => conv!(16 -> 16, 1 x 5, 33, InputBits::Sixteen);
    #[cfg(helium)]
    "conv int16x8 64x64k3 x1" => conv!(64 -> 64, 3 x 1, 1, InputBits::Sixteen);
    #[cfg(helium)]
    "dense int16x8 128x257" => conv!(128 -> 257, 1 x 1, 1, InputBits::Sixteen);
    "depthwise int8 16k3x3 x33" => |case| {
        static LAYER: Depthwise<16, 3, 3> =
            Depthwise::from_integers(nested(&WEIGHTS), nested(&SCALES.0), nested(&SCALES.1), RELU);
        let (x, mut y) = (inputs::<528, 3>(), [0; 528]);
        case.measure(|| {
            _ = LAYER.row(x.each_ref().map(|row| &row[..]), Axis::new().padding(1, 1), &mut y);
        });
        case.check_row::<3, 3>(&y, 16, |channel, row, tap, position| {
            let weight = WEIGHTS[(row * 3 + tap) * 16 + channel];
            i32::from(weight) * i32::from(x[row][position * 16 + channel])
        });
    };
    "depthwise int8 64k9 x1 from a ring" => |case| {
        static LAYER: Depthwise<64, 9, 1> =
            Depthwise::from_integers(nested(&WEIGHTS), nested(&SCALES.0), nested(&SCALES.1), RELU);
        let (x, mut y, mut ring) = (inputs::<64, 13>(), [0; 64], History::<64, 9, i16>::new());
        x.iter().for_each(|frame| ring.push(frame));
        case.measure(|| _ = LAYER.row(ring.rows(1), Axis::new(), &mut y));
        case.check_row::<9, 1>(&y, 64, |channel, row, _, _| {
            i32::from(WEIGHTS[row * 64 + channel]) * i32::from(x[4 + row][channel])
        });
    };
    "sigmoid int16 257" => |case| {
        let [x] = inputs::<257, 1>();
        let mut y = black_box(x);
        case.measure(|| int8::sigmoid(&mut y));
        let mut exact = int8::dequantize(&x, int8::Range::SIGMOID);
        elman::activation::sigmoid(&mut exact);
        case.check(&int8::dequantize(&y, int8::Range::UNIT), &exact, 3e-4);
    };
}
