//! What a trainable model adds to a profile: a window is recognised, learned from, and the weights
//! are updated.

use std::fmt;

use elman_cycles::{Pipeline, Region};
use serde::Serialize;

use super::plain;
use crate::error::Result;
use crate::passes::differentiate::Training;
use crate::{Model, Port};

/// `docs/profile.md` defines each field.
#[derive(Debug, Serialize)]
pub struct Learning {
    steps: usize,
    losses: &'static str,
    inference_cycles: u64,
    cycles: u64,
    update_cycles: u64,
    model_bytes: usize,
    gradient_bytes: usize,
    tape_bytes: usize,
    work_bytes: usize,
    #[serde(skip)]
    pub stack_bytes: usize,
}

/// Whether each output of a window has a loss, as for a model that gives a sequence.
fn has_each(model: &Model, training: &Training) -> bool {
    let Model { program, buffers, .. } = model;
    let is_timeless =
        |ports: &[crate::program::Port]| ports.iter().all(|it| it.time_axis.is_none());
    let gives_a_sequence = is_timeless(&program.inputs) || !is_timeless(&program.outputs);
    training.learns_each && gives_a_sequence && buffers.is_none()
}

/// The harness's code for learning, whose `learn` does the marked work.
pub fn harness(model: &Model) -> String {
    let Some(training) = &model.training else { return "\npub fn learn() {}\n".into() };
    let kind = |ports: Vec<Port>, several| match &ports[..] {
        [port] => format!("[f32; {}]", port.size()),
        _ => format!("model::{several}"),
    };
    let output = "black_box(&learned.output_with(state, room));";
    let (learn, each, last) = match (has_each(model, training), model.is_timed()) {
        (false, _) => ("learn_with(learned, window, loss)", String::new(), output),
        (true, true) => {
            let each = format!("if state.ready() {{ {output} }}");
            ("learn_frames(learned, window, |_, y, d| loss(y, d))", each, "")
        }
        (true, false) => (
            "learn_each(learned, window, &mut model::State::new(), |_, y, d| loss(y, d))",
            output.into(),
            "",
        ),
    };
    let flush =
        model.is_timed().then(|| format!("while learned.flush_with(state, room) {{ {each} }}"));
    format!(
        r#"{template}
type Step = {step};
type Logits = {logits};

#[allow(long_running_const_eval)]
#[unsafe(link_section = ".inputs")]
static WINDOW: [f32; model::TAPE_STEPS * model::INPUTS] = take(&mut (include_bytes!("window.bin") as &[u8]));

#[inline(always)]
fn learn_from(trainer: &mut Trainer, learned: &Model, window: &[Step]) -> Result<f32, elman::Error> {{
    trainer.{learn}
}}

#[inline(never)]
#[unsafe(link_section = ".harness.infer")]
fn infer(learned: &Model, window: &[Step], state: &mut model::State, room: &mut model::Scratch) {{
    for input in window {{
        learned.step_with(input, state, room);
        {each}
    }}
    {flush}
    {last}
}}
"#,
        template = include_str!("template/learn.rs"),
        step = kind(model.inputs(), "Inputs"),
        logits = kind(model.outputs(), "Outputs"),
        flush = flush.unwrap_or_default(),
    )
}

impl Learning {
    /// From the `words` that the harness printed, and its regions. `None` if nothing learns.
    pub fn read(
        model: &Model,
        words: &[u32],
        regions: &[Region<'_>],
        pipeline: Pipeline,
    ) -> Result<Option<Self>> {
        let Some(training) = &model.training else { return Ok(None) };
        let (&[model_bytes, trainer, stack, went_well], [window, learn, update]) = (words, regions)
        else {
            bail!("the firmware did not report its learning");
        };
        ensure!(went_well == 1, "the firmware's gradient is not finite, for a window of noise");
        let cycles = |region: &Region<'_>| {
            let mut total = 0;
            let priced =
                region.price(pipeline, elman_cycles::Model::Published, |_, it| total += it);
            priced.map(|()| total).map_err(plain)
        };
        let (model_bytes, tape_bytes) = (model_bytes as usize, 4 * training.tape + 4);
        Ok(Some(Self {
            steps: training.choice.steps,
            losses: if has_each(model, training) { "each" } else { "last" },
            inference_cycles: cycles(window)?,
            cycles: cycles(learn)?,
            update_cycles: cycles(update)?,
            model_bytes,
            gradient_bytes: model_bytes,
            tape_bytes,
            work_bytes: trainer as usize - model_bytes - tape_bytes,
            stack_bytes: stack as usize,
        }))
    }

    /// Those of the `Model` and the `Trainer`.
    pub fn bytes(&self) -> usize {
        self.model_bytes + self.gradient_bytes + self.tape_bytes + self.work_bytes
    }
}

/// Lines that follow the profile's line on RAM.
impl fmt::Display for Learning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model_bytes, gradient_bytes, tape_bytes, work_bytes, .. } = self;
        writeln!(
            f,
            "        to learn: {model_bytes} of weights, {gradient_bytes} of gradient, {tape_bytes} of tape, and {work_bytes} to work in"
        )?;
        let Self { steps, losses, inference_cycles, cycles, update_cycles, .. } = *self;
        let times = cycles as f64 / inference_cycles as f64;
        let loss = if losses == "each" { "each output" } else { "the last output" };
        writeln!(
            f,
            "learn   {cycles} cycles for a window of {steps} steps, with a loss on {loss}"
        )?;
        writeln!(
            f,
            "        {times:.2} times its inference, of {inference_cycles}; an update by SGD takes {update_cycles} more"
        )
    }
}
