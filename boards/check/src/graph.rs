//! What a generated `Trainer` is made of.

use elman::Dense;
use elman::cell::Standard;
use elman::conv::{Conv, Depthwise};
use elman::train::Parameters;
use elman::train::graph::*;

type Full = Conv<5, 21, 2, 3, 2>;
type Frames<'a> = (&'a mut Ring<5, 3>, &'a [usize; 2]);

// These take `impl Trait`, which only a signature can choose.
type Rule = fn(f32, f32, f32) -> f32;
type Each = fn(&mut [f32], (&[f32], &[f32; 5]), Rule);
type AddEach = fn(&mut [f32; 5], &[f32], (&[f32], &[f32; 5]), Rule);
type At = fn(f32, fn(&mut [f32])) -> f32;
type DenseInput = fn(&Dense<5, 21>, &[f32], &mut [f32]);
type ShareBiases = fn(&mut Full, usize);
type ConvInput = fn(&Window, &Full, &[f32], &mut [f32; 50], &mut [f32]);
type DepthwiseInput = fn(&Window, &Depthwise<5, 2, 3>, &[f32], &mut [f32; 50]);
type MaxPool = fn(&Window, &[&[f32]], &[f32], &mut [f32], &mut [f32; 50]);
type AveragePool = fn(&Window, bool, &[f32], &mut [f32; 50]);

pub fn link() {
    link!(trainable::Trainer::learn);
    link!(in Full: weights, weights_mut);
    link!(in Depthwise<5, 2, 3>: weights, weights_mut);
    link!(
        Along::clone,
        Along::kept_len,
        cell_rows,
        record_scan::<3, 5, 21, 1, Standard>,
        record_scan::<4, 5, 21, 2, Standard>
    );
    link!(in Cell<5, 21, { cell_rows(3, true) }>: new, step::<3, Standard>, scan::<3, Standard>);
    link!(in Cell<5, 21, { cell_rows(3, true) }>: finish::<3, Standard>);
    link!(in Cell<5, 21, { cell_rows(4, true) }>: step::<4, Standard>, finish::<4, Standard>);
    link!(zero, drain, drain_strided, drain_gathered, <[f32; 21]>::row, Frames::row);
    link!(in Ring<5, 3>: new, ago, drain_newest, drain_unrolled);
    link!(add, add_product, add_each as AddEach, each as Each, at as At, relu, activation);
    link!(add_matmul, add_transposed_matmul, bands, fft);
    link!(dense_input as DenseInput, dense_weights::<Dense<5, 21>>);
    link!(share_biases as ShareBiases, tie_phases::<Full>);
    link!(Held::<5, 21>::new, Held::<5, 21>::dense::<Dense<5, 21>>, Held::<30, 42>::finish::<Full>);
    link!(softmax::<5>, log_softmax::<5>, normalize::<5>, sum::<5>, extreme::<5>, factors::<5>);
    link!(in Stack<50>: new, clear, push::<5>, room, rewind);
    link!(Rewind::<50>::pop::<5>, restore::<5, 3>, time_at);
    link!(Window::conv::<Full, 60, 42>, Window::conv_input as ConvInput);
    link!(Window::depthwise::<Depthwise<5, 2, 3>>, Window::depthwise_input as DepthwiseInput);
    link!(Window::max_pool as MaxPool, Window::average_pool as AveragePool);
}

/// A keyword spotter in which all layers learn: convolutions and pooling before a cell.
mod trainable {
    include!(concat!(env!("OUT_DIR"), "/trainable.rs"));
}
