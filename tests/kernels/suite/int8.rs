//! The int8 layers. Flush against a fence, a buffer of odd length starts off a word boundary.

use core::iter::repeat_n;

use elman::cell::{RecurrentView, ResetBefore, Standard};
use elman::generated::integer;
use elman::int8::{self, Options, Range};
use elman::{DenseView, Error};

use super::arena::Arena;
use super::layers::{advance, shapes, weights};
use super::reference::{self, Kind, Reference, dot};
use super::{MOST, SIZES, assert_close, noise, within};

const INPUT: Range = Range::symmetric(2.0).unwrap();
static INPUTS: [Range; MOST] = [INPUT; MOST];
const TOLERANCE: f64 = 2e-2;

fn floats(integers: &[i16], range: Range) -> [f32; MOST] {
    core::array::from_fn(|i| integers.get(i).map_or(0.0, |&it| range.dequantize(it)))
}

pub fn cells_at_every_size(arena: &mut Arena<'_>) {
    for shape in shapes() {
        cell::<1>(arena, Kind::Rnn, Standard, shape);
        cell::<3>(arena, Kind::Gru, Standard, shape);
        cell::<3>(arena, Kind::GruResetBefore, ResetBefore, shape);
        cell::<4>(arena, Kind::Lstm, Standard, shape);
    }
}

/// Holds two steps to f64, if the cell fits in RAM.
#[inline(never)] // The M0 has stack for one such frame.
fn cell<const G: usize>(
    arena: &mut Arena<'_>,
    kind: Kind,
    options: impl Options<G>,
    (inputs, hidden): (usize, usize),
) {
    let reference @ Reference { w, r, b, .. } = weights(kind, inputs, hidden);
    let float = RecurrentView::<G>::from_onnx(inputs, hidden, w, r, Some(b)).unwrap().with(options);
    let name = format_args!("int8 {kind:?} {inputs}x{hidden}");
    arena.case(name, |arena| {
        let x = arena.collect(within(1.0, 4, inputs).map(|x| INPUT.quantize(x)));
        let len = int8::RecurrentView::<G>::buffer_len(inputs, hidden).unwrap();
        let Some(buffer) = arena.try_collect(repeat_n(-1, len)) else { return };
        let cell = int8::RecurrentView::quantize(&float, &INPUTS[..inputs], buffer).unwrap();
        let Some(state) = arena.try_collect(repeat_n(0, cell.state_len())) else { return };
        let Some(scratch) = arena.try_collect(repeat_n(i32::MIN, cell.scratch_len())) else {
            return;
        };

        let mut exact = [0.0; 2 * MOST];
        for _ in 0..2 {
            cell.step(x, state, scratch).unwrap();
            advance(&reference, &floats(x, INPUT)[..inputs], hidden, &mut exact);
            assert_close(name, &floats(state, cell.output_range())[..hidden], exact, TOLERANCE);
        }
    });
}

pub fn dense_at_every_size(arena: &mut Arena<'_>) {
    for (inputs, outputs) in shapes() {
        let (w, b) = (noise(1, outputs * inputs), noise(2, outputs));
        let float = DenseView::new(inputs, outputs, w, Some(b)).unwrap();
        let name = format_args!("int8 dense {inputs}x{outputs}");
        arena.case(name, |arena| {
            let x = arena.collect(within(1.0, 3, inputs).map(|x| INPUT.quantize(x)));
            let y = arena.filled(outputs, i16::MIN);
            let buffer = arena.filled(int8::DenseView::buffer_len(inputs, outputs).unwrap(), -1);
            let dense = int8::DenseView::quantize(&float, &INPUTS[..inputs], buffer).unwrap();
            dense.forward(x, y).unwrap();
            let x = &floats(x, INPUT)[..inputs];
            let exact = (0..outputs).map(|row| dot(&w[row * inputs..], x) + f64::from(b[row]));
            assert_close(name, &floats(y, dense.output_range()), exact, TOLERANCE);
        });
    }
}

pub fn activations_at_every_size(arena: &mut Arena<'_>) {
    let mut check = |function, apply: fn(&mut [i16]), exact: fn(f64) -> f64, from: Range| {
        for len in SIZES {
            let name = format_args!("int8 {function} of {len} values");
            arena.case(name, |arena| {
                let values = arena.collect(within(from.max(), len, len).map(|x| from.quantize(x)));
                let expected = floats(values, from).map(|x| exact(x.into()));
                apply(values);
                assert_close(name, &floats(values, Range::UNIT)[..len], expected, 1e-3);
            });
        }
    };
    check("tanh", int8::tanh, libm::tanh, Range::TANH);
    check("sigmoid", int8::sigmoid, reference::sigmoid, Range::SIGMOID);
    check("relu", int8::relu, |x| x.max(0.0), Range::UNIT);
}

/// A slice gets the bits that each value gets alone, also where rounding is a close call.
pub fn conversions(arena: &mut Arena<'_>) {
    const ODD: [f32; 8] =
        [f32::NAN, f32::INFINITY, f32::MIN, -f32::INFINITY, -0.0, 1e-40, 1e9, 0.0];
    for len in SIZES {
        let size = [3.0, 0.7, 1e-25, 1e30, 12345.0][len % 5] * (1.0 + noise(len, 1)[0]);
        let range = Range::new([-size, 0.0, size / 3.0][len % 3], size).unwrap();
        let name = format_args!("conversions of {len} values");
        arena.case(name, |arena| {
            let floats = arena.collect(within(32700.0, len, len).enumerate().map(|(i, steps)| {
                let [low, high] = [0, 1].map(|next| range.dequantize(steps as i16 + next));
                if i % 8 == 7 { ODD[i / 8] } else { low / 2.0 + high / 2.0 }
            }));
            let integers = arena.filled(len, 77);
            integer::quantize(floats, integers, &[range]);
            assert!(
                integers.iter().copied().eq(floats.iter().map(|&x| range.quantize(x))),
                "{name}"
            );
            integer::dequantize(integers, floats, &[range]);
            assert!(
                floats.iter().copied().eq(integers.iter().map(|&x| range.dequantize(x))),
                "{name}"
            );
        });
    }
}

/// Generated code reads layers that were quantised on a host, where they lie row by row.
pub fn layers_from_a_file(_: &mut Arena<'_>) {
    const ROWS: usize = 69;
    const COLUMNS: usize = 59;
    const WEIGHTS: usize = 4 * ROWS.div_ceil(2);
    /// Scales of 2⁻⁸, weights that look random, and no bias.
    static FILE: [u8; 4600] = {
        let (mut file, mut i) = ([0; _], 0);
        while i < WEIGHTS + ROWS * COLUMNS {
            file[i] = if i < WEIGHTS { i as u8 % 2 } else { (i * i / 7) as u8 };
            i += 1;
        }
        file
    };
    static DENSE: int8::Dense<COLUMNS, ROWS> = elman::generated::int8_dense(&FILE, 0);

    let x = core::array::from_fn(|i| (noise(1, COLUMNS)[i] * 4000.0) as i16);
    for (&found, row) in DENSE.forward(&x).iter().zip(FILE[WEIGHTS..].chunks(COLUMNS)) {
        let sum: i32 = row.iter().zip(x).map(|(&w, x)| i32::from(w as i8) * i32::from(x)).sum();
        assert_eq!(i32::from(found), sum >> 8);
    }
}

pub fn overflowing_shapes(_: &mut Arena<'_>) {
    const ROOT: usize = 1 << (usize::BITS / 2);
    for len in [
        int8::LstmView::buffer_len(ROOT, ROOT),
        int8::DenseView::buffer_len(ROOT, ROOT),
        int8::DenseView::buffer_len(1024, usize::MAX / 256 + 1),
    ] {
        assert!(matches!(len, Err(Error::Overflow | Error::TooWide { .. })), "{len:?}");
    }
}
