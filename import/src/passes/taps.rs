//! Lets a depthwise convolution read a ring's frames where they lie.
//!
//! A streaming file joins its past frames and the new one, and convolves once over all of them. As
//! one operand they would be copied together at each step. As a tap each, they need not be.

use crate::error::Result;
use crate::ops::{Conv, Op, Slide, Window};
use crate::program::{Builder, Lane, Program};

pub fn separate(old: &Program) -> Result<Program> {
    Builder::rewrite(old, |builder, id, args| {
        let (node, program) = (&old.nodes[id], &builder.program);
        let Op::Conv(conv @ Conv { window: Window::Row(1, along), inputs: 1, outputs: 1, .. }) =
            &node.op
        else {
            return Ok(None);
        };
        let is_frame = |lane: &Lane| {
            let slot = lane.node().and_then(|id| program.nodes[id].op.slot());
            slot.is_some_and(|slot| program.slots[slot].ring)
        };
        let covers_all =
            *along == Slide { taps: along.len, stride: along.stride, ..Slide::each(along.len) };
        if conv.groups == 1 || !covers_all || !args[0].iter().any(is_frame) {
            return Ok(None);
        }
        let conv = Conv { window: Window::Row(along.taps, Slide::each(1)), ..conv.clone() };
        let taps = args[0].chunks(conv.groups).map(<[Lane]>::to_vec).collect();
        builder.push(Op::Conv(conv), taps, node.shape).map(Some)
    })
}
