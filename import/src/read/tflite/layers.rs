//! Products, convolutions and pools. Images have their channels last here, and first in ONNX.

use super::translate::Call;
use super::writer::{Attributes, Value};
use crate::error::Result;
use crate::read::Attribute::{Int, Ints, Text};

const CHANNELS_FIRST: [i64; 4] = [0, 3, 1, 2];
const CHANNELS_LAST: [i64; 4] = [0, 2, 3, 1];

pub fn fully_connected(call: &Call) -> Result<Value> {
    let (w, x, weights, bias) = (call.writer, call.input(0)?, call.input(1)?, call.optional(2));
    ensure!(!call.options.flag(1)?, "its weights are shuffled. Convert the model again");
    let [_, inputs] = call.tensor(1)?.dimensions()?;
    Ok(match call.tensor(0)?.shape[..] {
        [_, len] if len == inputs => w.dense(x, weights, bias),
        // `keep_num_dims`
        _ if call.options.flag(2)? => {
            let y = w.op("MatMul", &[x, w.transpose(weights, &[1, 0])]);
            if bias == Value::NONE { y } else { w.op("Add", &[y, bias]) }
        }
        _ => w.dense(w.reshape(x, w.ints(&[-1, inputs as i64])), weights, bias),
    })
}

pub fn matmul(call: &Call) -> Result<Value> {
    let operand = |position: usize| {
        let (x, rank) = (call.input(position)?, call.tensor(position)?.shape.len() as i64);
        let order: Vec<i64> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        Ok(if call.options.flag(position as u16)? { call.writer.transpose(x, &order) } else { x })
    };
    let operands: [Result<Value>; 2] = [operand(0), operand(1)];
    Ok(call.writer.op("MatMul", &operands.into_iter().collect::<Result<Vec<_>>>()?))
}

/// The padding and the strides, with which the options of all sliding windows start.
fn window(call: &Call) -> Result<(bool, [i64; 2])> {
    let is_same = match call.options.scalar::<i8>(0)? {
        0 => true,
        1 => false,
        other => bail!("its padding ({other}) is not known"),
    };
    Ok((is_same, [call.options.int(2)?, call.options.int(1)?]))
}

fn slide(call: &Call, op: &str, inputs: &[Value], mut attributes: Attributes) -> Result<Value> {
    let (w, (is_same, strides)) = (call.writer, window(call)?);
    attributes.push(match call.operator.dilated {
        Some(dilated) => ("pads", Ints(dilated.pads.into())),
        None => ("auto_pad", Text(if is_same { "SAME_UPPER" } else { "VALID" }.into())),
    });
    attributes.push(("strides", Ints(strides.into())));
    let inputs = [&[w.transpose(inputs[0], &CHANNELS_FIRST)], &inputs[1..]].concat();
    Ok(w.transpose(w.with(op, &inputs, attributes), &CHANNELS_LAST))
}

pub fn convolution(call: &Call) -> Result<Value> {
    let (w, dilated) = (call.writer, call.operator.dilated);
    let added = dilated.and_then(|it| it.added).map(|axis| w.ints(&[axis as i64]));
    let channels = match added {
        Some(_) => call.tensor(0)?.dimensions::<3>()?[2],
        None => call.tensor(0)?.dimensions::<4>()?[3],
    };
    let [.., read] = call.tensor(1)?.dimensions::<4>()?;
    let (order, groups, field) = match call.operator.kind {
        "CONV_2D" => (CHANNELS_FIRST, channels / read.max(1), 4),
        _ => ([3, 0, 1, 2], channels, 5),
    };
    let dilation = |field, axis: usize| -> Result<i64> {
        let own = call.options.get::<i32>(field)?.unwrap_or(1);
        Ok(dilated.map_or(1, |it| it.dilations[axis]).saturating_mul(own.into()))
    };
    let dilations = vec![dilation(field + 1, 0)?, dilation(field, 1)?];
    let attributes = vec![("group", Int(groups as i64)), ("dilations", Ints(dilations))];

    let reshaped = |op, x| added.map_or(x, |axis| w.op(op, &[x, axis]));
    let x = reshaped("Unsqueeze", call.input(0)?);
    let inputs = [x, w.transpose(call.input(1)?, &order), call.optional(2)];
    Ok(reshaped("Squeeze", slide(call, "Conv", &inputs, attributes)?))
}

pub fn pool(call: &Call, op: &str) -> Result<Value> {
    let taps = vec![call.options.int(4)?, call.options.int(3)?];
    slide(call, op, &[call.input(0)?], vec![("kernel_shape", Ints(taps))])
}

pub fn transposed(call: &Call) -> Result<Value> {
    let (w, x, (is_same, strides)) = (call.writer, call.tensor(2)?, window(call)?);
    ensure!(
        !x.is_open(1) && !x.is_open(2),
        "its input has an open length. Give the model's `Input` a fixed one"
    );
    ensure!(strides.iter().all(|&stride| stride > 0), "its strides are not positive");
    let shapes = [x, call.tensor(1)?, call.result()?].map(|tensor| tensor.dimensions::<4>());
    let shapes = shapes.into_iter().collect::<Result<Vec<_>>>()?;
    let (mut pads, mut extra) = (vec![0; 4], vec![0; 2]);
    for (axis, stride) in strides.into_iter().enumerate() {
        let [from, taps, to] = [0, 1, 2].map(|tensor| shapes[tensor][axis + 1] as i64);
        // It crops what the convolution from its result back to its input would pad.
        let back = if is_same { to + stride - 1 } else { to + stride - taps } / stride;
        let before = ((back - 1) * stride + taps - to).max(0) / 2;
        let after = (from - 1) * stride + taps - before - to;
        (pads[axis], pads[2 + axis], extra[axis]) = (before, after.max(0), (-after).max(0));
    }
    let x = w.transpose(call.input(2)?, &CHANNELS_FIRST);
    let inputs = [x, w.transpose(call.input(1)?, &[3, 0, 1, 2]), call.optional(3)];
    let attributes = [("strides", strides.into()), ("pads", pads), ("output_padding", extra)];
    let attributes = attributes.map(|(name, list)| (name, Ints(list))).into();
    Ok(w.transpose(w.with("ConvTranspose", &inputs, attributes), &CHANNELS_LAST))
}

pub fn resize(call: &Call) -> Result<Value> {
    let is_linear = call.operator.kind == "RESIZE_BILINEAR";
    let first = if is_linear { 2 } else { 0 };
    let (transform, rounding) = match (call.options.flag(first)?, call.options.flag(first + 1)?) {
        (false, false) => ("asymmetric", "floor"),
        (false, true) => (if is_linear { "half_pixel" } else { "tf_half_pixel_for_nn" }, "floor"),
        (true, false) => ("align_corners", "round_prefer_ceil"),
        (true, true) => bail!("it has both `align_corners` and `half_pixel_centers`"),
    };
    let attributes = vec![
        ("axes", Ints(vec![1, 2])),
        ("mode", Text(if is_linear { "linear" } else { "nearest" }.into())),
        ("coordinate_transformation_mode", Text(transform.into())),
        ("nearest_mode", Text(rounding.into())),
    ];
    let inputs = [call.input(0)?, Value::NONE, Value::NONE, call.input(1)?];
    Ok(call.writer.with("Resize", &inputs, attributes))
}
