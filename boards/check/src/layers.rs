//! The f32 layers, and what they share with the rest of the library.

use core::fmt::Display;

use elman::activation::{self, Activation};
use elman::cell::{
    Clip, Custom, Options, Peepholes, Recurrent, RecurrentView, Relu, ResetBefore, Standard,
};
use elman::math;
use elman::sequence::{Direction, Outputs, Sequence};
use elman::{
    Backend, Borrowed, Cell, Dense, DenseView, Error, Gru, Lstm, LstmState, LstmView, Operand,
    Packed, State, Tensor, Window,
};

use crate::log;

pub fn link() {
    link!(elman::backend, Backend::name, <Backend as Display>::fmt);
    link!(<Error as Display>::fmt, <Operand as Display>::fmt, log::<Error>, log::<Backend>);
    comparable!(Backend, Error, Operand, Activation, LstmState<21>);
    comparable!(Standard, Relu, ResetBefore, Clip, Custom<3>, Peepholes);
    link!(Packed::clone, Borrowed::clone);
    link!(in Tensor<f32>: new, clone, shape, data);
    link!(activation::tanh, activation::sigmoid, activation::relu, Activation::apply);
    link!(
        Clip::new,
        Custom::<1>::new,
        Custom::<1>::clip,
        Custom::reset_before,
        Custom::input_forget
    );
    link!(in LstmState<21>: new, default, reset, hidden, hidden_mut, cell, cell_mut);
    link!(in Window<State<21>, 50>: new, default, clone, reset, filled);
    link!(Window::<_, 50>::push::<Gru<5, 21>>);
    link!(math::abs, math::erf, math::exp, math::ln, math::normalize, math::pow, math::sqrt);
    link!(math::sin, math::cos, math::atan, math::add, math::mul, math::prelu);
    link!(math::matmul, math::matmul_transposed, math::transpose::<f32>, math::copy::<f32>);

    link!(in Dense<21, 7>: new, zeroed, load, store, forward, forward_rows, view);
    link!(in Dense<21, 7, Borrowed>: borrow, forward, forward_rows, view);
    link!(in DenseView: new, clone, inputs, outputs, packed_len, pack, forward, forward_rows);

    link!(in Sequence: new, clone, batch_first, lengths::<i32>, initial_hidden, initial_cell);
    link!(in Outputs: new, default, steps, hidden, cell);

    link!(Lstm::<5, 21>::with_peepholes, LstmView::<Standard>::with_peepholes);
    cell::<1, Standard>();
    cell::<1, Relu>();
    cell::<1, Custom<1>>();
    cell::<3, Standard>();
    cell::<3, ResetBefore>();
    cell::<3, Custom<2>>();
    cell::<4, Standard>();
    cell::<4, Custom<3>>();
    cell::<4, Peepholes<Standard>>();
    cell::<4, Peepholes<Custom<3>>>();
}

fn cell<const G: usize, O: Options<G>>()
where
    Recurrent<G, 5, 21, O>: Cell,
    for<'a> Recurrent<G, 5, 21, O, Borrowed<'a>>: Cell,
{
    link!(in Recurrent<G, 5, 21>: from_onnx, from_pytorch, zeroed, with::<O>);
    link!(in Recurrent<G, 5, 21, Standard, Borrowed>: borrow_onnx);
    link!(in Recurrent<G, 5, 21, O>: load_onnx, store_onnx, view, initial_state, step, run);
    link!(in Recurrent<G, 5, 21, O, Borrowed>: view, initial_state, step, run);
    link!(in RecurrentView<G>: from_onnx, clone, with::<O>);
    link!(in RecurrentView<G, O>: inputs, hidden, state_len, scratch_len, packed_len, pack, step, run);
    link!(Direction::<G, O>::clone, Direction::<G, O>::scratch_len, Sequence::<i64>::run::<G, O>);
}
