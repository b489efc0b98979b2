//! ConvTranspose, as an ordinary convolution.
//!
//! With a stride of 2 and the taps `p q r`, the input `a b` gives
//!
//! ```text
//! ap   aq   ar+bp   bq   br
//! ```
//!
//! The even outputs are a convolution with the taps `r p`, and the odd ones with `0 q`. So it is one
//! convolution with twice the channels, whose results are then interleaved, and no product is with
//! a zero that was put between the inputs.

use super::arithmetic::weights;
use super::convolution::{Filter, bias, groups, slides};
use super::layout::resized;
use super::padding::Border;
use super::{Call, Lowering, Need};
use crate::error::Result;
use crate::ops::Slide;
use crate::tensor::{Tensor, USES_LENGTH, When, volume};

/// One axis of the convolution.
struct Phases {
    slide: Slide,
    /// The entries to crop from the input's ends, and from the interleaved result's.
    input: [i64; 2],
    output: [i64; 2],
    /// For each phase and tap, the transposed convolution's own tap.
    taps: Vec<Option<usize>>,
}

impl Phases {
    /// `crop` is what the pads and the output padding take from the two ends of the whole result.
    fn new(given: Slide, crop: [i64; 2]) -> Self {
        let (stride, span) = (given.stride as i64, given.span() as i64);
        // Without a stride, the dilation can stay as it is.
        let dilation = if stride == 1 { given.dilation } else { 1 };
        let (reach, taps) = (span / stride, given.span() / given.stride / dilation + 1);
        let tap = |entry: usize| {
            let at = entry / taps + (taps - 1 - entry % taps) * dilation * given.stride;
            Some(at / given.dilation)
                .filter(|&tap| at.is_multiple_of(given.dilation) && tap < given.taps)
        };
        // The last block of phases runs over the end of the whole result.
        let crop = [crop[0], crop[1] + stride - 1 - span % stride];
        let pads = crop.map(|crop| reach - crop.div_euclid(stride));
        let [before, after] = pads.map(|pad| pad.max(0) as usize);
        let input = pads.map(|pad| pad.min(0));
        let len = (given.len as i64 + input[0] + input[1]).max(0) as usize;
        Self {
            slide: Slide { len, taps, dilation, before, after, ..Slide::each(0) },
            input,
            output: crop.map(|crop| -crop.rem_euclid(stride)),
            taps: (0..given.stride * taps).map(tap).collect(),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn conv_transpose(&mut self, call: &Call) -> Result<Tensor> {
        let (node, mut x, w) = (call.node, call.input(0)?.clone(), call.input(1)?);
        let values = weights(w)?;
        let (given, same) = slides(node, &x, w.shape.get(2..).unwrap_or_default())?;
        let (groups, axes) = (groups(call, w.shape[0])?, given.len());
        ensure!(
            x.shape[1] == w.shape[0] && w.shape[1] > 0,
            "its weights do not fit its input's channels"
        );
        let (inputs, outputs) = (w.shape[0] / groups, w.shape[1] * groups);

        let extras = node.ints("output_padding")?.unwrap_or(&[0, 0][..axes]);
        let wanted =
            node.ints("output_shape")?.map(|shape| &shape[shape.len().saturating_sub(axes)..]);
        let is_small = |values: &[i64]| {
            values.len() == axes && values.iter().all(|n| (0..1 << 24).contains(n))
        };
        ensure!(is_small(extras) && wanted.is_none_or(is_small), "its output's shape is not valid");
        let mut phases = Vec::new();
        for (axis, &slide) in given.iter().enumerate() {
            let is_open = self.reading.is_open && x.time_on(2 + axis).is_some();
            ensure!(!is_open || wanted.is_none(), "{USES_LENGTH}");
            self.builder.spend(slide.span() + slide.stride)?;
            let whole = (slide.len.saturating_sub(1) * slide.stride + slide.span() + 1) as i64
                + extras[axis];
            let len =
                wanted.map(|shape| shape[axis]).or(same.map(|_| (slide.len * slide.stride) as i64));
            let [before, after] = len.map_or([slide.before as i64, slide.after as i64], |len| {
                let total = whole - len;
                let before = if same == Some(true) {
                    total.max(0) / 2
                } else {
                    total.max(0) - total.max(0) / 2
                };
                [before, total - before]
            });
            phases.push(Phases::new(slide, [before, after - extras[axis]]));
            x = self.pad(&x, 2 + axis, phases[axis].input, Border::Edge)?;
        }

        // By output, phase down, phase along, tap down, tap along and input.
        let one = Phases::new(Slide::each(1), [0, 0]);
        let (down, along) = (if axes == 2 { &phases[0] } else { &one }, &phases[axes - 1]);
        let (strides, width) =
            (given.iter().map(|slide| slide.stride).product::<usize>(), w.shape[w.rank() - 1]);
        let taps: Vec<usize> = phases.iter().map(|phases| phases.slide.taps).collect();
        let shape = [&[outputs * strides], &taps[..], &[inputs]].concat();
        self.allocate(&shape, When::Always)?;
        let (area, mut kernel) = (volume(&w.shape[2..])?, Vec::new());
        for output in 0..outputs {
            let first = output / w.shape[1] * inputs;
            let start = |input| ((first + input) * w.shape[1] + output % w.shape[1]) * area;
            for rows in down.taps.chunks(down.slide.taps) {
                for columns in along.taps.chunks(along.slide.taps) {
                    for tap in rows.iter().flat_map(|row| {
                        columns.iter().map(move |column| Some((*row)? * width + (*column)?))
                    }) {
                        // Only a tap that the phase lacks is -0.0, by which learning knows it.
                        kernel.extend(
                            (0..inputs).map(|input| {
                                tap.map_or(-0.0, |tap| values[start(input) + tap] + 0.0)
                            }),
                        );
                    }
                }
            }
        }
        let bias =
            bias(call, outputs)?.map(|bias| bias.iter().flat_map(|&b| vec![b; strides]).collect());
        let slides: Vec<Slide> = phases.iter().map(|phases| phases.slide).collect();
        let mut y = self.slide(
            &x,
            &slides,
            Filter::Kernel { weights: Tensor::floats(shape, kernel), bias, groups },
        )?;

        for axis in (0..axes).rev() {
            let (stride, channels) = (given[axis].stride, y.shape[1]);
            let phase = |phase| y.select(1, &(phase..channels).step_by(stride).collect::<Vec<_>>());
            let parts = (0..stride).map(phase).collect::<Result<Vec<_>>>()?;
            y = self.upsample(&parts, 2 + axis)?;
            y = self.pad(&y, 2 + axis, phases[axis].output, Border::Edge)?;
        }
        Ok(y)
    }

    /// The tensor that has, for each entry on `axis`, that entry of each of `phases` in turn.
    pub(super) fn upsample(&mut self, phases: &[Tensor], axis: usize) -> Result<Tensor> {
        let (first, factor) = (&phases[0], phases.len());
        let (len, shape) =
            (first.shape[axis], resized(&first.shape, axis, first.shape[axis] * factor));
        let Some(time) = first.time_on(axis).filter(|_| factor > 1) else {
            if factor == 1 {
                return Ok(first.clone());
            }
            let entries: Vec<usize> =
                (0..len * factor).map(|at| at % factor * len + at / factor).collect();
            return self.join(phases, axis, shape)?.select(axis, &entries);
        };
        self.seen.conv_along = true;
        let lanes =
            phases.iter().map(|phase| Ok(phase.lanes()?.to_vec())).collect::<Result<Vec<_>>>()?;
        match self.interleave(&lanes, time.clock)? {
            Some((lanes, clock)) if time.group == 1 => {
                Ok(Tensor::new(shape, When::along(axis, clock), lanes))
            }
            _ => Err(self
                .needs_window(Need::Layer, "it makes frames faster than the input brings steps")),
        }
    }
}
