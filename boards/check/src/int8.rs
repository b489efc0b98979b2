//! The int8 layers.

use elman::Cell;
use elman::cell::{Relu, ResetBefore, Standard};
use elman::int8::*;

use crate::log;

pub fn link() {
    link!(backend, relu, tanh, sigmoid, argmax, quantize::<5>, dequantize::<5>);
    link!(in Range: new, symmetric, normalized, min, max, quantize, dequantize, fields);
    link!(in LstmState<21>: new, default, reset, hidden, hidden_mut, cell, cell_mut);
    link!(log::<Range>);
    comparable!(Range, LstmState<21>);

    link!(in Dense<21, 7>: quantize, quantize_to, output_range, forward, view);
    link!(in DenseView: buffer_len, quantize, quantize_to, from_buffer, clone);
    link!(in DenseView: inputs, outputs, output_range, forward);

    comparable!(InputBits, Pool);
    link!(in Conv<5, 21, 2, 3, 2>: quantize, from_integers, row, forward);
    link!(in Conv<21, 7, 1, 1>: from_integers, row, forward);
    link!(in ConvView: buffer_len, from_integers, pack_for, from_buffer, clone);
    link!(in ConvView: shape, scratch_len, row, forward);
    link!(in Depthwise<5, 2, 3>: quantize, from_integers, row, forward);
    link!(in DepthwiseView: buffer_len, from_integers, pack_for, from_buffer, clone, row, forward);
    link!(in Pool: max, average, average_with_padding, row, forward);
    link!(in Integers: clone);
    link!(elman::math::copy::<i16>, elman::conv::History::<5, 3, i16>::push);

    link!(Rnn::<5, 21, Relu>::quantize_relu, RnnView::quantize_relu);
    quantized::<1, Standard>();
    cell::<1, Relu>();
    quantized::<3, Standard>();
    quantized::<3, ResetBefore>();
    quantized::<4, Standard>();
}

/// A cell whose hidden state needs no range.
fn quantized<const G: usize, O: Options<G>>()
where
    Recurrent<G, 5, 21, O>: Cell,
{
    link!(Recurrent::<G, 5, 21, O>::quantize, RecurrentView::<G, O>::quantize);
    cell::<G, O>();
}

fn cell<const G: usize, O: Options<G>>()
where
    Recurrent<G, 5, 21, O>: Cell,
{
    link!(in Recurrent<G, 5, 21, O>: output_range, view, initial_state, step, run);
    link!(in RecurrentView<G>: buffer_len);
    link!(in RecurrentView<G, O>: inputs, hidden, output_range, state_len, scratch_len);
    link!(in RecurrentView<G, O>: from_buffer, clone, step, run);
}
