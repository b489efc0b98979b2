//! The int8 layers. An id such as `lstm/128x128/int8` has the sizes of the `f32` one without the suffix.

use std::hint::black_box;

use criterion::Criterion;
use elman::cell::{Recurrent, Standard};
use elman::int8::{self, Options, Range};
use elman::{Cell, Dense};
use elman_testing::random::CellData;

use crate::timing::{SAMPLES, nested, packed, steps};

/// Standard normal inputs stay well within this.
const INPUT: Range = Range::symmetric(8.0).unwrap();

pub fn all(criterion: &mut Criterion) {
    cell::<1, 128, 128>(criterion, "rnn");
    cell::<3, 128, 128>(criterion, "gru");
    cell::<4, 128, 128>(criterion, "lstm");
    cell::<4, 16, 32>(criterion, "lstm");
    dense::<128, 128>(criterion);
}

fn integers<const I: usize>(data: &CellData) -> Vec<[i16; I]> {
    data.xs.as_chunks().0.iter().map(|x| int8::quantize(x, &[INPUT; I])).collect()
}

fn cell<const G: usize, const I: usize, const H: usize>(criterion: &mut Criterion, name: &str)
where
    Standard: Options<G>,
    int8::Recurrent<G, I, H>: Cell<Input = [i16; I]>,
{
    let data = CellData::new(G, I, H, SAMPLES);
    let float: Box<Recurrent<G, I, H>> = packed(&data, true);
    let (cell, xs) = (Box::new(int8::Recurrent::quantize(&float, &[INPUT; I])), integers(&data));
    criterion.bench_function(&format!("{name}/{I}x{H}/int8"), |bencher| {
        steps(bencher, &*cell, &mut cell.initial_state(), &xs);
    });
}

/// A dense layer in `f32` and in int8.
fn dense<const I: usize, const O: usize>(criterion: &mut Criterion) {
    let data = CellData::new(1, I, O, SAMPLES);
    let float = Box::new(Dense::<I, O>::new(&nested::<1, O, I>(&data.w)[0], None));
    criterion.bench_function(&format!("dense/{I}x{O}"), |bencher| {
        let mut xs = data.xs.as_chunks().0.iter().cycle();
        bencher.iter(|| black_box(&float).forward(xs.next().unwrap()));
    });
    let (layer, xs) = (Box::new(int8::Dense::quantize(&float, &[INPUT; I])), integers(&data));
    criterion.bench_function(&format!("dense/{I}x{O}/int8"), |bencher| {
        let mut xs = xs.iter().cycle();
        bencher.iter(|| black_box(&layer).forward(xs.next().unwrap()));
    });
}
