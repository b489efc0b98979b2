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
