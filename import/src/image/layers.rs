//! The fields of each of the library's layers, as they lie in an image.
//!
//! These follow the library's structs. A change to either is a new `layout::VERSION`.

use std::mem::discriminant;
use std::sync::Arc;

use elman::activation::Activation;
use elman::image::layout;
use elman::int8::{ConvView, DepthwiseView};

use super::Memory;
use crate::error::Result;
use crate::ops::{Bands, Cell, CellKind, Clipped, Conv, Conv8, Dense, Floats, Op, Scan};
use crate::program::{Bounds, Node};

/// Walks the field of `node`.
pub fn transfer(node: &mut Node, memory: &mut Memory) -> Result<()> {
    let is_integer = node.is_integer();
    match &mut node.op {
        Op::Cell(cell) | Op::Clipped(Clipped { cell, .. }) | Op::Scan(Scan { cell, .. }) => {
            match is_integer {
                true => int8_cell(cell, memory)?,
                false => self::cell(cell, memory),
            }
        }
        Op::Bands(bands) => self::bands(bands, memory),
        Op::Blend(blend) => memory.numbers(Arc::make_mut(&mut blend.terms).as_flattened_mut()),
        Op::Conv(conv) => self::conv(conv, memory),
        Op::Conv8(conv) => int8_conv(conv, memory)?,
        Op::Dense(Dense { inputs, weights, bias }) => panels(weights, bias, [1, *inputs], memory),
        Op::Scaled(scaled) => scaled.transfer(memory)?,
        Op::Table(table) => memory.numbers(&mut Arc::make_mut(&mut table.entries)[..]),
        op => bail!("its layer {} cannot be held in an image", op.label()),
    }
    Ok(())
}

/// `len` biases, which are zeros if there are none. `between` walks the fields before the flag that
/// says so.
fn bias(
    bias: &mut Option<Floats>,
    len: usize,
    memory: &mut Memory,
    between: impl FnOnce(&mut Memory),
) {
    let mut unbiased = bias.is_none();
    let mut values = bias.take().unwrap_or_else(|| vec![0.0; len].into());
    memory.shared(&mut values);
    between(memory);
    memory.flag(&mut unbiased);
    *bias = (!unbiased).then_some(values);
}

fn panels(
    weights: &mut Floats,
    biases: &mut Option<Floats>,
    [gates, columns]: [usize; 2],
    memory: &mut Memory,
) {
    memory.fields(memory.core.alignment(), |memory| {
        memory.packed(Arc::make_mut(weights), gates, columns);
        bias(biases, weights.len() / columns, memory, |_| ());
    });
}

fn cell(cell: &mut Cell, memory: &mut Memory) {
    memory.fields(memory.core.alignment(), |memory| {
        let (gates, rows) = (cell.kind.gates(), cell.kind.gates() * cell.hidden);
        let [mut input, mut recurrent] =
            [0, rows].map(|start| cell.b.as_ref().map(|both| both[start..][..rows].into()));
        panels(&mut cell.w, &mut input, [gates, cell.inputs], memory);
        panels(&mut cell.r, &mut recurrent, [gates, cell.hidden], memory);
        cell.b = input.zip(recurrent).map(|(input, recurrent)| [input, recurrent].concat().into());
        if !cell.is_plain() {
            memory.fields(4, |memory| custom(cell, memory));
        }
        cell.peepholes.iter_mut().for_each(|peepholes| memory.shared(peepholes));
    });
}

/// A cell's `Custom` options.
fn custom(cell: &mut Cell, memory: &mut Memory) {
    cell.activations.iter_mut().for_each(|function| activation(function, memory));
    let mut clip = cell.clip.unwrap_or(0.0);
    memory.number(&mut clip);
    cell.clip = (clip > 0.0).then_some(clip);
    memory.flag(match cell.kind {
        CellKind::Lstm => &mut cell.input_forget,
        CellKind::Rnn | CellKind::Gru => &mut cell.reset_before,
    });
}

/// Its place in the library's list, and two parameters.
fn activation(function: &mut Activation, memory: &mut Memory) {
    use Activation::*;
    let list = |[alpha, beta]: [f32; 2]| {
        [
            Sigmoid,
            Tanh,
            Relu,
            Softsign,
            Softplus,
            Affine { alpha, beta },
            ScaledTanh { alpha, beta },
            HardSigmoid { alpha, beta },
            LeakyRelu { alpha },
            Elu { alpha },
            ThresholdedRelu { alpha },
        ]
    };
    let mut parameters = match *function {
        Affine { alpha, beta } | ScaledTanh { alpha, beta } | HardSigmoid { alpha, beta } => {
            [alpha, beta]
        }
        LeakyRelu { alpha } | Elu { alpha } | ThresholdedRelu { alpha } => [alpha, 0.0],
        _ => [0.0; 2],
    };
    let place = list(parameters).iter().position(|it| discriminant(it) == discriminant(function));
    let mut place = place.expect("the list has them all") as u32;
    memory.number(&mut place);
    memory.numbers(&mut parameters);
    *function = list(parameters).get(place as usize).copied().unwrap_or(*function);
}

fn conv(conv: &mut Conv, memory: &mut Memory) {
    memory.fields(memory.core.alignment(), |memory| {
        let (groups, is_depthwise) = (conv.groups, conv.is_depthwise());
        let (group, weights) = (conv.weights.len() / groups, Arc::make_mut(&mut conv.weights));
        if is_depthwise {
            memory.reordered(weights, |n| n % group * groups + n / group);
        } else {
            weights.chunks_mut(group).for_each(|it| memory.packed(it, 1, group / conv.outputs));
        }
        bias(&mut conv.bias, groups * conv.outputs, memory, |memory| memory.flag(&mut conv.relu));
    });
}

fn bands(bands: &mut Bands, memory: &mut Memory) {
    memory.fields(4, |memory| {
        memory.numbers(Arc::make_mut(&mut bands.bands).as_flattened_mut());
        memory.shared(&mut bands.weights);
    });
}

/// The library lays this layer out itself.
fn int8_conv(conv: &mut Conv8, memory: &mut Memory) -> Result<()> {
    let (core, shape, mut words) = (memory.core, conv.shape, vec![0; conv.packed.len()]);
    let (integers, is_depthwise) = (conv.integers(), conv.is_depthwise());
    match is_depthwise {
        true => DepthwiseView::pack_for(core, shape.groups, shape.kernel, integers, &mut words),
        false => ConvView::pack_for(core, shape, integers, conv.bits, &mut words),
    }?;
    memory.numbers(&mut words);
    Ok(layout::portable_conv(
        core,
        shape,
        is_depthwise,
        &mut words,
        Arc::make_mut(&mut conv.packed),
    )?)
}

/// An `int8::Dense` to the range from -1 to 1, from the buffer of its view.
pub fn int8_dense(mut buffer: &mut [i32], [inputs, outputs]: [usize; 2], memory: &mut Memory) {
    int8_panels(&mut buffer, &[outputs], inputs, false, memory);
    memory.numbers(buffer);
    memory.range(&mut { Bounds::UNIT });
}

fn int8_cell(cell: &mut Cell, memory: &mut Memory) -> Result<()> {
    let (hidden, rows, mut buffer) = (cell.hidden, cell.kind.gates() * cell.hidden, cell.buffer()?);
    // A GRU's candidate has a recurrent matrix of its own.
    let recurrent = if cell.kind == CellKind::Gru { &[2 * hidden, hidden][..] } else { &[rows] };
    let rest = &mut &mut buffer[..];
    int8_panels(rest, &[rows], cell.inputs, false, memory);
    int8_panels(rest, recurrent, hidden, cell.kind == CellKind::Lstm, memory);
    memory.numbers(rest);
    memory.range(&mut { Bounds::UNIT });
    cell.stored = Some(buffer.into());
    Ok(())
}

/// Matrices of these `heights` and their scales, from the front of a view's buffer. That has the
/// scales first and the weights row by row, each in whole words.
fn int8_panels(
    buffer: &mut &mut [i32],
    heights: &[usize],
    columns: usize,
    coarse: bool,
    memory: &mut Memory,
) {
    let rows: usize = heights.iter().sum();
    let mut take = |bytes: usize| buffer.split_off_mut(..bytes.div_ceil(4)).expect("it has them");
    let (scales, weights) = (take(2 * rows), take(rows * columns));
    memory.fields(4, |memory| {
        let mut left = &mut bytemuck::cast_slice_mut::<_, i8>(weights)[..];
        for height in heights {
            let matrix = left.split_off_mut(..height * columns).expect("it has them");
            memory.int8_matrix(matrix, columns, coarse);
        }
        memory.numbers(&mut bytemuck::cast_slice_mut::<_, i16>(scales)[..rows]);
    });
}
