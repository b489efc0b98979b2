//! Chooses the form of each layer. These are tried in turn, and the first that serves is taken:
//!
//! 1. Integers throughout.
//! 2. Integers for each layer that has ranges, and for what lies between such layers.
//! 3. 8-bit weights between floats.
//! 4. With a largest error to keep to: the same, with the layers that do most harm left in `f32`.

use std::cell::RefCell;

use super::forms::{Form, Readers};
use super::products::{can_expand, matrices};
use super::ranges::Ranges;
use super::rewrite::{Plan, Products, Rewritten, rewrite, wanted};
use super::study::Study;
use super::{Choice, Quantized, Score, Summary, Wishes, screening};
use crate::error::{Error, Result};
use crate::ops::{Op, Scaled};
use crate::passes::{Log, compile};
use crate::program::{Node, Program};

/// Integers throughout serve if their rms error is at most this share of how far an output moves.
const SMALL: f64 = 0.03;

/// They also serve, and integers in part do, while they have at most so many times the error that the
/// same weights have between floats.
const WHOLE_FACTOR: f64 = 2.0;
const PART_FACTOR: f64 = 1.5;

/// Integers in part are also tried on the recordings at this share of their size.
const QUIETER: f32 = 1.0 / 32.0;

/// Above this share, the error of any form brings a warning.
const LARGE: f64 = 0.2;

/// The settled `program`, quantised.
pub fn quantize(program: &Program, wishes: Wishes, log: &mut Log) -> Result<Quantized> {
    let usual = Study::new(program, true, wishes)?;
    usual.check_names()?;
    let chooser = Chooser::new(&usual)?;
    let mut weights_only = None;

    let whole = match usual.first_obstacle(program)? {
        Some(cause) => Err(cause),
        None if usual.has_structure() => {
            Chooser::new(&Study::new(program, false, wishes)?)?.whole()?
        }
        None => chooser.whole()?,
    };
    let cause = match whole {
        Ok(whole) => {
            let is_bound = wishes.has_ranges || wishes.is_fixed || wishes.is_chain;
            match chooser.fault(&whole, is_bound, [SMALL, WHOLE_FACTOR], &mut weights_only)? {
                None => return Ok(chooser.finish(whole, None, log)),
                Some(error) => error!("integers throughout have an error of {error:.2e}"),
            }
        }
        Err(cause) => cause,
    };
    if let Some(partly) = chooser.partly()? {
        let factors = [0.0, PART_FACTOR];
        let serves =
            chooser.fault(&partly, wishes.has_ranges, factors, &mut weights_only)?.is_none();
        let rival = weights_only.as_ref().filter(|_| !wishes.has_ranges);
        if serves && rival.map_or(Ok(true), |rival| chooser.is_robust(&partly, rival))? {
            return Ok(chooser.finish(partly, Some(cause), log));
        }
    }
    let mut last =
        weights_only.map_or_else(|| chooser.attempt(&chooser.between_floats(), false), Ok)?;
    if let Some(limit) = wishes.max_error.filter(|&limit| last.largest() > limit) {
        last = chooser.within(limit)?;
    }
    Ok(chooser.finish(last, Some(cause), log))
}

struct Chooser<'a> {
    study: &'a Study<'a>,
    program: &'a Program,
    ranges: Ranges<'a>,
    products: RefCell<Products>,
}

/// A model that has been written and scored.
struct Attempt(Quantized, Log);

impl Attempt {
    /// The largest error of any output, on any row.
    fn largest(&self) -> f32 {
        self.0.summary.score.as_ref().map_or(f32::INFINITY, |score| score.largest)
    }

    fn relative(&self) -> f64 {
        self.0.summary.score.as_ref().map_or(f64::INFINITY, Score::relative)
    }
}

impl<'a> Chooser<'a> {
    fn new(study: &'a Study<'a>) -> Result<Self> {
        let program = &study.floats.program;
        let ranges = match study.has_ranges() {
            true => Ranges::new(program, &study.calibration, &study.wishes)?,
            false => Ranges::unknown(program),
        };
        Ok(Self { study, program, ranges, products: RefCell::default() })
    }

    /// The model in integers throughout, or the cause why it cannot be.
    fn whole(&self) -> Result<Result<Attempt>> {
        let (readers, window) = (Readers::new(self.program), self.study.wishes.window);
        // An operation makes a better cause than the slot that serves it.
        let mut nodes = wanted(self.program, true);
        nodes.sort_by_key(|&id| self.program.nodes[id].args.is_empty());
        for id in nodes {
            if let Err(cause) = readers.obstacle(id, &self.ranges, window) {
                return Ok(Err(cause.at(&self.program.nodes[id].origin)));
            }
        }
        match self.write(&vec![Form::Integer; self.program.nodes.len()], true) {
            Ok(rewritten) => {
                self.scored(rewritten, &vec![Form::Integer; self.program.nodes.len()]).map(Ok)
            }
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// The model with integers for some layers, if any can have them.
    fn partly(&self) -> Result<Option<Attempt>> {
        let (study, readers) = (self.study, Readers::new(self.program));
        if !study.has_ranges() || study.wishes.is_fixed && !study.wishes.has_ranges {
            return Ok(None);
        }
        let is_able = |id: usize| {
            !study.adapts[id] && readers.obstacle(id, &self.ranges, study.wishes.window).is_ok()
        };
        let is_able: Vec<bool> = (0..self.program.nodes.len()).map(is_able).collect();
        let mut forms = self.between_floats();
        for (id, _) in study.layers.iter().filter(|layer| study.is_free(layer)) {
            // A row has about ten bytes besides its weights. Twins would each need their own integers.
            let rows = matrices(&self.program.nodes[*id]).into_iter();
            let bytes: usize = rows.map(|it| it.weights.len() + 10 * it.outputs()).sum();
            if is_able[*id]
                && !study.calibration.has_twins(*id)
                && 2 * bytes <= self.float_bytes(*id)
            {
                forms[*id] = Form::Integer;
            }
        }
        if !forms.contains(&Form::Integer) {
            return Ok(None);
        }
        readers.spread(&mut forms, &is_able);
        self.write(&forms, false).ok().map(|rewritten| self.scored(rewritten, &forms)).transpose()
    }

    /// 8-bit weights between floats, for each layer that they halve.
    fn between_floats(&self) -> Vec<Form> {
        let mut forms = vec![Form::F32; self.program.nodes.len()];
        for (id, _) in self.study.layers.iter().filter(|layer| self.study.is_free(layer)) {
            if can_expand(&self.program.nodes[*id]) && 2 * self.saving(*id) >= self.float_bytes(*id)
            {
                forms[*id] = Form::Weights;
            }
        }
        forms
    }

    fn float_bytes(&self, id: usize) -> usize {
        self.program.nodes[id].op.layer().map_or(0, |layer| layer.bytes())
    }

    /// The bytes that layer `id` saves with 8-bit weights between floats.
    fn saving(&self, id: usize) -> usize {
        let matrices = matrices(&self.program.nodes[id]).into_iter();
        self.float_bytes(id)
            .saturating_sub(matrices.map(|it| Scaled::bytes(it.inputs, it.outputs())).sum())
    }

    /// The error of `attempt`, if that is too large. Unless the user has set a limit, it is not if the
    /// model `is_bound` to this form, if it is `small`, or if it is within a `factor` of `weights_only`.
    fn fault(
        &self,
        attempt: &Attempt,
        is_bound: bool,
        [small, factor]: [f64; 2],
        weights_only: &mut Option<Attempt>,
    ) -> Result<Option<f32>> {
        let serves = match self.study.wishes.max_error {
            Some(limit) => attempt.largest() <= limit,
            None if is_bound || attempt.relative() <= small => true,
            None => {
                let other = weights_only
                    .take()
                    .map_or_else(|| self.attempt(&self.between_floats(), false), Ok)?;
                attempt.relative().is_finite()
                    && attempt.relative() <= factor * weights_only.insert(other).relative()
            }
        };
        Ok((!serves).then(|| attempt.largest()))
    }

    /// Whether `partly` can be trusted on other data as far as `weights_only`, which needs no ranges. The
    /// rows held out must have kept to its ranges, and it must do as well on a quieter signal: speech
    /// in wind says little of speech in silence.
    fn is_robust(&self, partly: &Attempt, weights_only: &Attempt) -> Result<bool> {
        let Study { wishes, floats, calibration, .. } = self.study;
        if calibration.was_exceeded || wishes.sample.is_empty() {
            return Ok(!calibration.was_exceeded);
        }
        let sample = &wishes.sample.scaled(QUIETER);
        let error = |Attempt(quantized, _): &Attempt| {
            let score =
                Score::measure(floats, (&quantized.compiled, None), &Wishes { sample, ..*wishes });
            score.map(|score| score.as_ref().map_or(f64::INFINITY, Score::relative))
        };
        Ok(error(partly)? <= PART_FACTOR * error(weights_only)?)
    }

    /// As many layers with 8-bit weights as keep every output within `limit`. They are tried in the order
    /// of the harm that each does alone, for each byte that it saves, and one is kept if the model passes.
    fn within(&self, limit: f32) -> Result<Attempt> {
        let (all, none) = (self.between_floats(), vec![Form::F32; self.program.nodes.len()]);
        let with = |forms: &[Form], first: usize| {
            let mut forms = forms.to_vec();
            let twins = self
                .study
                .layers
                .iter()
                .filter(|it| self.study.calibration.first_twin(it.0) == first);
            twins.for_each(|&(id, _)| forms[id] = all[id]);
            forms
        };
        let mut layers = Vec::new();
        for &(id, _) in self.study.layers.iter().filter(|layer| all[layer.0] == Form::Weights) {
            if self.study.calibration.first_twin(id) == id {
                let alone = self.attempt(&with(&none, id), false)?.largest();
                layers.push((id, alone.powi(2) / self.saving(id) as f32));
            }
        }
        layers.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        let (mut best, mut forms) = (self.attempt(&none, false)?, none);
        for (first, _) in layers {
            let more = with(&forms, first);
            let attempt = self.attempt(&more, false)?;
            if attempt.largest() <= limit {
                (best, forms) = (attempt, more);
            }
        }
        Ok(best)
    }

    fn attempt(&self, forms: &[Form], is_whole: bool) -> Result<Attempt> {
        self.scored(self.write(forms, is_whole)?, forms)
    }

    fn write(&self, forms: &[Form], is_whole: bool) -> Result<Rewritten> {
        let Study { wishes, calibration, .. } = self.study;
        let plan =
            Plan { old: self.program, forms, ranges: &self.ranges, calibration, wishes, is_whole };
        rewrite(plan, &mut self.products.borrow_mut())
    }

    fn scored(&self, rewritten: Rewritten, forms: &[Form]) -> Result<Attempt> {
        let (Rewritten { program, interface, layers, watches }, study) = (rewritten, self.study);
        let mut log = study.log.clone();
        log.record("precision", &program, program.verify())?;
        let inputs = self.ranges.inputs.iter().copied().collect::<Option<_>>();
        let inputs = inputs.filter(|_| program.has_integers()).unwrap_or_default();
        let compiled = compile(program, &mut log)?;

        let choice = |(id, name): &(usize, String)| Choice {
            name: name.clone(),
            label: self.program.nodes[*id].op.label(),
            form: forms[*id],
            bytes: layers.get(id).map_or_else(|| self.float_bytes(*id), |layer| layer.0),
            error: layers.get(id).map(|layer| layer.1.relative()),
        };
        let layers = study.layers.iter().map(choice).collect();
        let score = Score::measure(&study.floats, (&compiled, interface.as_ref()), &study.wishes)?;
        let summary = Summary { layers, score, cause: None, inputs, watches };
        Ok(Attempt(Quantized { compiled, interface, summary, warnings: Vec::new() }, log))
    }

    fn finish(&self, attempt: Attempt, cause: Option<Error>, log: &mut Log) -> Quantized {
        let (error, Attempt(mut quantized, own_log)) = (attempt.relative(), attempt);
        log.0.iter_mut().zip(own_log.0).for_each(|(all, own)| *all += &own);
        quantized.summary.cause = cause;
        let Study { ref wishes, ref calibration, .. } = *self.study;
        if quantized.compiled.program.has_integers() && !wishes.has_ranges {
            quantized.warnings.extend(screening::idle_input(wishes));
        }
        quantized.warnings.extend(screening::misfit(self.program, calibration));
        if calibration.was_exceeded && !quantized.summary.watches.is_empty() {
            quantized.warnings.push(screening::EXCEEDED.into());
        }
        let is_total =
            |node: &Node| matches!(node.op, Op::Mean(_)) && node.args[1][0].value().is_some();
        if let Some(steps) =
            wishes.window.filter(|_| quantized.compiled.program.nodes.iter().any(is_total))
        {
            quantized.warnings.push(format!(
                "a sum over time has a range for {steps} steps, and saturates beyond it"
            ));
        }
        if error.is_finite() && error > LARGE && wishes.max_error.is_none() {
            quantized.warnings.push(format!(
                "in int8, an output's rms error is {:.0}% of how far that output moves. `--max-error` keeps layers in f32 to lessen it",
                100.0 * error
            ));
        }
        quantized
    }
}
