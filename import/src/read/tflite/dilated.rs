//! Dilated convolutions, as the converter leaves them when an axis of the input is open.
//!
//! SPACE_TO_BATCH_ND pads the input and deals its steps out to `d` sequences, a plain convolution runs
//! on each, and BATCH_TO_SPACE_ND interleaves the results and crops them. With `d = 2` and two taps:
//!
//! ```text
//! x0 x1 x2 x3 x4 0   ->   x0 x2 x4   ->   y0 y2   ->   y0 y1 y2 y3   ->   y0 y1 y2
//!                         x1 x3 0         y1 y3
//! ```
//!
//! That is one convolution with a dilation of `d`, padded by the pads less the crops. The steps that
//! round an open length up to a multiple of `d` are in both, and so drop out.

use super::flatbuffer::File;
use super::indices::{Index, Producers};
use super::schema::{Dilated, Operator, Subgraph, Tensor};
use crate::error::Result;

/// How many operators lie between the pads and the length that they come from, at most.
const DEPTH: usize = 6;

/// Puts such a convolution in the place of each BATCH_TO_SPACE_ND that ends one. Nothing then reads
/// the operators before it.
pub fn fold(graph: &mut Subgraph, file: &File) -> Result<()> {
    let (producers, mut found) = (Producers::new(graph), Vec::new());
    for (position, operator) in graph.operators.iter().enumerate() {
        if operator.kind == "BATCH_TO_SPACE_ND" {
            // Each operator on the way has up to four inputs.
            file.spend(4usize.pow(DEPTH as u32))?;
            found.extend(convolution(&producers, operator).map(|folded| (position, folded)));
        }
    }
    found.into_iter().for_each(|(position, folded)| graph.operators[position] = folded);
    Ok(())
}

fn convolution<'a>(producers: &Producers<'_, 'a>, last: &Operator) -> Option<Operator<'a>> {
    let tensors = &producers.graph.tensors;
    let before = |operator: &Operator| producers.of(operator.input(0)?);
    let block = |operator: &Operator| known(producers.indices(operator.input(1)?, DEPTH)?);
    let mut dilations = block(last)?;

    // In one dimension, an axis of length 1 is put in for the convolution, and taken out again.
    let (first, conv, added) = if dilations.len() == 1 {
        let (squeeze, conv) = (before(last)?, before(before(last)?)?);
        let expand = before(conv)?;
        let fits = |&axis: &usize| {
            let is_added = |reshape: &Operator, long: Option<usize>, short: Option<usize>| {
                let (long, short) = (&tensors[long?], &tensors[short?]);
                let [_, height, width, channels] = long.dimensions().ok()?;
                let is_safe = match reshape.kind {
                    "RESHAPE" => !short.is_open(1),
                    kind => matches!(kind, "EXPAND_DIMS" | "SQUEEZE"),
                };
                let lengths = if axis == 1 { [height, width] } else { [width, height] };
                let is_same = short.shape.get(1..)? == [lengths[1], channels];
                (is_safe && is_same && lengths[0] == 1 && !long.is_open(axis)).then_some(())
            };
            is_added(expand, conv.input(0), expand.input(0))
                .and(is_added(squeeze, squeeze.input(0), last.input(0)))
                .is_some()
        };
        (before(expand)?, conv, Some([1, 2].into_iter().find(fits)?))
    } else {
        (before(before(last)?)?, before(last)?, None)
    };
    let is_plain = matches!(conv.kind, "CONV_2D" | "DEPTHWISE_CONV_2D")
        && conv.options.scalar::<i8>(0) == Ok(1)
        && [1, 2].map(|stride| conv.options.int(stride)) == [Ok(1), Ok(1)];
    if !is_plain || first.kind != "SPACE_TO_BATCH_ND" || block(first)? != dilations {
        return None;
    }

    let [pads, crops] = [first, last].map(|it| producers.indices(it.input(2)?, DEPTH));
    let left = |((pad, rounding), (crop, same)): (Index, Index)| {
        pad.checked_sub(crop).filter(|&left| left >= 0 && rounding == same)
    };
    let mut pads: Vec<i64> = pads?.into_iter().zip(crops?).map(left).collect::<Option<_>>()?;
    if let Some(axis) = added.filter(|_| pads.len() == 2) {
        dilations.insert(axis - 1, 1);
        pads.splice(2 * (axis - 1)..2 * (axis - 1), [0, 0]);
    }
    let [top, bottom, left, right] = pads[..] else { return None };
    let dilations = dilations.try_into().ok()?;
    // The layer's bias is added afterwards. One of zeros only fills the place, and is shared.
    let is_zeros = |data: &[u8]| !data.is_empty() && data.iter().all(|&byte| byte == 0);
    let is_filler = |it: &Tensor| is_zeros(it.data) && it.zero_points.iter().all(|&zero| zero == 0);
    let bias = conv.input(2).filter(|&bias| !is_filler(&tensors[bias]));
    Some(Operator {
        inputs: vec![first.input(0), conv.input(1), bias],
        outputs: last.outputs.clone(),
        dilated: Some(Dilated { dilations, pads: [top, left, bottom, right], added }),
        ..*conv
    })
}

fn known(indices: Vec<Index>) -> Option<Vec<i64>> {
    indices.into_iter().map(|(value, unknown)| unknown.is_none().then_some(value)).collect()
}
