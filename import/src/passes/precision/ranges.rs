//! Chooses the range that the integers of a value span.
//!
//! Three things can bound a value: what is [proven](super::proof::proven), what is
//! [needed](super::proof::needed) of it, and what recordings showed, with headroom. Values have 16 bits,
//! so the first two are taken even where they are some times wider, since they cannot clip.

use super::Wishes;
use super::calibration::Calibration;
use super::interval::{Interval, Intervals};
use super::products::convolution;
use super::proof;
use super::steady::MOST_CLAMP;
use super::terms::Terms;
use crate::error::Result;
use crate::ops::{Conv, Map, Op};
use crate::program::{Bounds, Lane, Node, Program, len, source};

/// A range that cannot clip is preferred while it is at most this many times wider.
const SAFE_FACTOR: f64 = 8.0;

/// A feature whose values span less than this share of a range has under 8 bits of it.
const LEAST_SHARE: f64 = 1.0 / 256.0;

pub struct Ranges<'a> {
    program: &'a Program,
    pub proven: Intervals,
    pub needed: Intervals,
    observed: Option<&'a Intervals>,
    /// For each value of the input, if anything bounds it.
    pub inputs: Vec<Option<Bounds>>,
    pub terms: Terms,
    /// Whether the file has 8-bit activations, and no padding needs their ranges centred.
    keeps_bytes: bool,
    /// Whether its ranges must be [steady](super::steady), and whether the file has them.
    is_fixed: bool,
    has_ranges: bool,
}

impl Bounds {
    /// For an input that has this `mean`, and was seen from `least` to `most`.
    pub(super) fn of_input(mean: f64, Interval(least, most): Interval) -> Result<Self> {
        // A feature that never moved is more likely an idle knob than a constant.
        let reach =
            if least < most { (most - mean).max(mean - least) } else { mean.abs().max(0.5) };
        Self::around(mean as f32, reach as f32)
    }
}

impl<'a> Ranges<'a> {
    /// For a model of which nothing is known.
    pub fn unknown(program: &'a Program) -> Self {
        let all = Intervals::new(program, Interval::ALL);
        let inputs = vec![None; len(&program.inputs)];
        Self {
            program,
            proven: all.clone(),
            needed: all,
            observed: None,
            inputs,
            terms: Terms::default(),
            keeps_bytes: false,
            is_fixed: false,
            has_ranges: false,
        }
    }

    pub fn new(
        program: &'a Program,
        calibration: &'a Calibration,
        wishes: &Wishes,
    ) -> Result<Self> {
        let observed = calibration.observed.as_ref();
        let Wishes { sample, input_ranges: given, window, is_fixed, has_ranges, .. } = *wishes;
        let pads = |node: &Node| convolution(node).is_some_and(|conv| conv.is_padded(&node.args));
        let keeps_bytes = wishes.has_bytes && !program.nodes.iter().any(pads);
        let needed = proof::needed(program);
        let lanes = program.inputs.iter().flat_map(|port| &port.lanes);
        let mut sums = vec![0.0; len(&program.inputs)];
        for (row, _) in sample.split().flatten().filter(|(_, is_held_out)| !is_held_out) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let rows = sample.split().flatten().filter(|(_, is_held_out)| !is_held_out).count();

        let (mut inputs, mut limits) = (Vec::new(), Vec::new());
        for (input, (&lane, sum)) in lanes.zip(sums).enumerate() {
            let recorded =
                observed.map(|observed| Bounds::of_input(sum / rows as f64, observed[lane]));
            let (recorded, Interval(least, most)) = (recorded.transpose()?, needed[lane]);
            let is_tight =
                |own: &Bounds| recorded.is_none_or(|it| own.width() <= SAFE_FACTOR * it.width());
            let past = if wishes.has_bytes { (most - least) / 255.0 } else { 0.0 };
            let clamped = Bounds::new(least as f32, (most + past) as f32).filter(is_tight);
            // An input that nothing reads may have any range.
            let unread = needed[lane].is_empty().then_some(Bounds::UNIT);
            let found = match is_fixed {
                true if has_ranges => clamped.or(recorded).map(Bounds::off_zero),
                true => clamped.or(recorded.map(|it| it.off_centre(input))),
                false => clamped.or(recorded),
            };
            inputs.push(given.get(input).copied().or(found).or(unread));
            let full_scale = |&Bounds(min, max): &Bounds| Interval(min.into(), max.into());
            limits.push(given.get(input).map_or(Interval::ALL, full_scale));
        }
        let proven = proof::proven(program, &limits, window);
        let terms = match &calibration.everything {
            Some(seen) if wishes.is_chain && given.is_empty() => Terms::new(program, sample, seen)?,
            _ => Terms::default(),
        };
        Ok(Self {
            program,
            proven,
            needed,
            observed,
            inputs,
            terms,
            keeps_bytes,
            is_fixed,
            has_ranges,
        })
    }

    /// The range of `lane`, if it is a value of the input.
    pub fn input(&self, lane: Lane) -> Option<Bounds> {
        let Op::Input(port) = self.program.nodes[lane.node()?].op else { return None };
        self.inputs[len(&self.program.inputs[..port]) + lane.index()]
    }

    fn needed(&self, lane: Lane) -> Interval {
        match lane.value() {
            // An infinite constant saturates, in any range.
            Some(value) if !value.is_finite() => Interval::EMPTY,
            Some(value) => Interval::point(value),
            None => self.needed[lane],
        }
    }

    /// The values of `lane` that can occur and that matter.
    pub fn safe(&self, lane: Lane) -> Interval {
        self.proven.of(lane).clamped(self.needed(lane))
    }

    /// Those that are expected: the ones in the recordings, or else all.
    pub fn span(&self, lane: Lane) -> Interval {
        let observed = self.observed.map(|observed| observed.of(lane).clamped(self.needed(lane)));
        observed.filter(|span| !span.is_empty()).unwrap_or_else(|| self.safe(lane))
    }

    pub fn is_bounded(&self, lanes: &[Lane]) -> bool {
        lanes.iter().all(|&lane| self.span(lane).reach() < f64::from(f32::MAX))
    }

    /// A range for each channel of `lanes`, whose channels come last.
    ///
    /// They share one, which is symmetric. Only a channel that would be lost in it, as a humidity is
    /// beside a pressure, gets its own. That one is symmetric too if it must be `centred`.
    pub fn fit(&self, lanes: &[Lane], channels: usize, centred: bool) -> Result<Vec<Bounds>> {
        let hull =
            |of: fn(&Self, Lane) -> Interval| Interval::hull(lanes.iter().map(|&it| of(self, it)));
        let (needed, safe) = (hull(Self::needed), hull(Self::safe).reach());
        let expected = f64::from(Bounds::HEADROOM) * hull(Self::span).reach();
        let exact = self.clamped(needed, centred);
        let is_near = match self.is_fixed {
            true => self.has_ranges || needed.reach() <= MOST_CLAMP,
            false => needed.reach() <= SAFE_FACTOR * safe.min(expected),
        };
        let mut shared = match exact.filter(|_| is_near) {
            Some(exact) => return Ok(vec![exact; channels]),
            None => Bounds::reaching(0.0, safe.min(expected) as f32)?,
        };
        if self.is_fixed {
            shared = shared.set_apart(lanes);
            if self.is_between_layers(lanes) {
                return Ok(vec![shared; channels]);
            }
        }
        let mut spans = vec![Interval::EMPTY; channels];
        for (at, &lane) in lanes.iter().enumerate() {
            spans[at % channels] = spans[at % channels].or(self.span(lane));
        }
        let own = |span: Interval| {
            let width = if centred { 2.0 * span.reach() } else { span.width() };
            // One that stops at zero is a ReLU's, which may wake up on other data.
            let is_lost =
                span.0 != 0.0 && span.width() > 0.0 && width < LEAST_SHARE * shared.width();
            match (is_lost, centred) {
                (false, _) => Ok(shared),
                (true, false) => Bounds::around(span.middle() as f32, 4.0 * width as f32),
                (true, true) => Bounds::around(0.0, 4.0 * width as f32),
            }
        };
        spans.into_iter().map(own).collect()
    }

    /// Whether layers come before `lanes` and after them, so that they have no physical units.
    fn is_between_layers(&self, lanes: &[Lane]) -> bool {
        let nodes = &self.program.nodes;
        let has_weights = |id: usize| nodes[id].op.parameters().next().is_some();
        let last = lanes.iter().filter_map(|lane| lane.node()).max().unwrap_or(0);
        self.program.ancestors(lanes).into_iter().any(has_weights)
            && (last + 1..nodes.len()).any(has_weights)
    }

    /// The range for values that are clamped to `limits`. Where a file's own ranges can be kept, the top
    /// 8 bits of each integer are the file's.
    fn clamped(&self, limits: Interval, centred: bool) -> Option<Bounds> {
        match self.keeps_bytes && !centred {
            true => Bounds::new(limits.0 as f32, (limits.1 + limits.width() / 255.0) as f32)
                .map(|it| if self.is_fixed { it.off_zero() } else { it }),
            false => Bounds::new(-limits.reach() as f32, limits.reach() as f32)
                .map(|it| if self.is_fixed && self.has_ranges { it.past_clamps() } else { it }),
        }
    }

    /// The ranges of what node `id` computes, for each of its channels.
    pub fn result(&self, id: usize) -> Result<Vec<Bounds>> {
        let (node, lanes, channels) =
            (&self.program.nodes[id], self.program.result(id), self.channels(id));
        let one = |centred| Ok(self.fit(&lanes, 1, centred)?.repeat(channels));
        match (&node.op, node.op.cell()) {
            _ if let Some(&bounds) = self.terms.layers.get(&id) => Ok(vec![bounds; channels]),
            (_, Some(cell)) if cell.is_relu() => {
                let state = node.args[1].iter().filter(|lane| lane.node().is_some());
                Ok(self
                    .fit(&lanes.iter().chain(state).copied().collect::<Vec<_>>(), 1, true)?
                    .repeat(channels))
            }
            (Op::Map(Map::TANH | Map::SIGMOID), _) | (_, Some(_)) => {
                Ok(vec![Bounds::UNIT; channels])
            }
            _ if let Some(Interval(least, most)) = self.activation_range(id) => {
                Ok(vec![Bounds(least as f32, most as f32); channels])
            }
            // A table, and a layer's limits, are the same integers in every channel.
            (Op::Map(_) | Op::Conv(Conv { relu: true, .. }), _) => one(false),
            _ if self.limits(id) != Interval::ALL => one(false),
            _ => self.fit(&lanes, channels, false),
        }
    }

    /// The channels of node `id`. Work on each element has those of its operand.
    fn channels(&self, id: usize) -> usize {
        let node = &self.program.nodes[id];
        let operand =
            node.args.first().and_then(|x| source(x)).filter(|_| node.op.is_elementwise());
        let inherited =
            operand.map(|id| self.channels(id)).filter(|&it| node.width().is_multiple_of(it));
        inherited.unwrap_or(node.shape[1])
    }

    /// What all the results of node `id` may be clamped to.
    pub fn limits(&self, id: usize) -> Interval {
        Some(Interval::hull(self.needed.0[id].iter().copied()))
            .filter(|limits| !limits.is_empty())
            .unwrap_or(Interval::ALL)
    }

    /// The range that the integer `tanh` or sigmoid takes, if one follows node `id` and that is enough.
    fn activation_range(&self, id: usize) -> Option<Interval> {
        let nodes = &self.program.nodes;
        nodes[id..].iter().find_map(|reader| {
            let range = match reader.op {
                Op::Map(Map::TANH) => proof::TANH,
                Op::Map(Map::SIGMOID) => proof::SIGMOID,
                _ => return None,
            };
            let operand =
                |&id: &usize| proof::clamp(&nodes[id]).and_then(|_| source(&nodes[id].args[0]));
            let mut chain = std::iter::successors(source(&reader.args[0]), operand);
            (chain.any(|other| other == id) && range.holds(self.limits(id))).then_some(range)
        })
    }
}
