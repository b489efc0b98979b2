//! What `elman import` writes, and the library's helpers for it.

use elman::Error;
use elman::generated::*;
use elman_examples::{model, model_int8};

/// A keyword spotter from PyTorch: a front end for sound, and convolutions and pooling before a cell.
mod keywords {
    include!(concat!(env!("OUT_DIR"), "/keywords.rs"));
}

/// A quantised `.tflite` file: convolutions, a sum and a pool, all in integers.
mod residual {
    include!(concat!(env!("OUT_DIR"), "/residual.rs"));
}

/// Each layer of floats, with weights from an image.
mod floats {
    include!(concat!(env!("OUT_DIR"), "/floats.rs"));
}

/// Each layer of integers behind the integer front end, with weights from an image.
mod integers {
    include!(concat!(env!("OUT_DIR"), "/integers.rs"));
}

// These take `impl Fn`, which only a signature can choose.
type Zip = fn(&mut [f32], &[f32; 5], fn(f32, f32) -> f32);
type Map = fn(&[f32], &mut [i16], fn(f32) -> i16);
type Reduce = fn(&[f32], &mut [f32], fn(f32, f32) -> f32);
type EachRow = fn(&[f32], &mut [f32], fn(&[f32; 5]) -> [f32; 7]);
type Scan = fn(&[f32], &mut [f32], &mut [f32]) -> Result<(), Error>;
type EachSequence = fn(&[f32], &[f32], &mut [f32], Scan);
type Noise = fn(&mut u16, fn(u16) -> f32) -> [f32; 5];
type IntegerScan = fn(bool, &[i16], &mut [i16], fn(&[i16; 5], &mut elman::int8::LstmState<7>));
type Next<S> = fn(&mut keywords::Audio, &mut &[S]) -> Option<[f32; keywords::OUTPUTS]>;

pub fn link() {
    link!(in [f32; 21]: part::<3, 5>, part_mut::<3, 5>);
    link!(zip as Zip, map as Map, reduce::<5> as Reduce, each_row as EachRow, noise as Noise);
    link!(each_sequence::<5, 21, 7> as EachSequence, copy::<f32>, gather::<f32>);
    link!(unroll::<5, 3, f32>, push_each::<5, 3, i16>, numbers::<[[i8; 5]; 3]>);
    link!(vector::<5>, matrix::<5, 7>, gates::<3, 5, 7>, kernels::<2, 3, 2, 3, 2>, range);
    link!(in Scaled<5, 7>: new, forward_rows);
    link!(scaled_rows, int8_dense::<21, 7>, int8_cell::<3, 5, 21, elman::cell::Standard>);
    link!(integer::rescale, integer::leak, integer::add, integer::multiply, integer::divide);
    link!(
        integer::look_up,
        integer::clip,
        integer::means,
        integer::scan::<3, 5, 7, 1> as IntegerScan
    );
    link!(
        integer::quantize,
        integer::dequantize,
        integer::quantized::<5>,
        integer::dequantized::<5>
    );
    link!(integer::clips, integer::first_clipped);
    link!(in Time: new, default, tick, flush, at, every, flushed, past_end, read, restore);
    comparable!(Time);

    link!(in keywords::Model: step, step_with, flush, flush_with, output, output_with);
    link!(in keywords::State: new, reset, ready, read, write);
    link!(in keywords::Audio: new, reset, finish);
    link!(keywords::Audio::next as Next<f32>, keywords::Audio::next as Next<i16>);

    link!(in residual::Model: step, step_integer, flush, output, output_integer, clipped);
    link!(in residual::State: new, reset, ready, read, write);

    link!(elman::image::open::<floats::Model>, elman::image::open::<integers::Model>);
    link!(in floats::Model: step, step_with, output, output_with, self_test);
    link!(in floats::State: new, reset, read, write);
    link!(in integers::Model: step, step_integer, output, output_integer, clipped, self_test);
    link!(in integers::State: new, reset, read, write);
    link!(in integers::Audio: new, reset, finish);
    link!(integers::Audio::next as fn(_, _, &mut &[f32]) -> _);
    link!(integers::Audio::next_integer as fn(_, _, &mut &[i16]) -> _);

    link!(in model::Model: step, output);
    link!(in model::Trainer: learn);
    link!(in model_int8::Model: step, output, step_integer, output_integer);
    link!(keywords::self_test, residual::self_test, model::self_test, model_int8::self_test);
}
