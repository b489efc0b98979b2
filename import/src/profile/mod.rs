//! Builds a model as firmware, runs it in QEMU, and prices it with the cycle model.

mod board;
mod firmware;
mod layers;
mod learning;
mod report;

use std::{fs, io};

use elman_cycles::{Listing, Trace, tool};

pub use self::board::Core;
use self::layers::Split;
use self::learning::Learning;
pub use self::report::Profile;
use crate::c::Facts;
use crate::error::Result;
use crate::{Audio, Error, Model, Port};

const BINUTILS: &str = "binutils-arm-none-eabi";

/// The fewest steps before the measured ones, so that the state is not all zeros.
const WARM_STEPS: usize = 2;

/// How far the firmware's output may be from the host's, as a share of one more than its size.
const TOLERANCE: f32 = 1e-3;

/// What the firmware is to do.
struct Run {
    /// A row for each step: those that warm the state up, and then the measured ones.
    inputs: Vec<Vec<f32>>,
    warm_steps: usize,
    /// The steps to learn from, if the model is trainable.
    window: Vec<Vec<f32>>,
    /// How deep the stack is watched.
    painted_bytes: usize,
}

impl Run {
    fn new(model: &Model, facts: &Facts) -> Self {
        let size = |ports: Vec<Port>| ports.iter().map(Port::size).sum::<usize>();
        // Noise between 0 and 1 suits a logarithm or a root too. An int8 input was calibrated to
        // the middle half of its range.
        let middle = |[min, max]: [f32; 2]| [0.75 * min + 0.25 * max, 0.25 * min + 0.75 * max];
        let ranges: Vec<[f32; 2]> = match &facts.int8 {
            Some(ranges) => ranges.inputs.iter().copied().map(middle).collect(),
            None => vec![[0.0, 1.0]; size(model.inputs())],
        };
        let samples = model.audio().map(|audio| vec![[-0.1, 0.1]; audio.hop()]);
        let mut noise = fastrand::Rng::with_seed(1);
        let mut rows = |count: usize, ranges: &[[f32; 2]]| {
            let mut row =
                || ranges.iter().map(|[min, max]| min + (max - min) * noise.f32()).collect();
            (0..count).map(|_| row()).collect()
        };
        let values = facts.state_values + size(model.inputs()) + size(model.outputs());
        // Layers behind a stride do not run in every step, so a whole period is measured.
        let (warm_up, period) = model.program.timing().map_or((0, 1), |it| (it.warm_up, it.period));
        let warm_steps = warm_up.max(WARM_STEPS) + model.audio().map_or(0, Audio::lead);
        Self {
            inputs: rows(warm_steps + period, samples.as_ref().unwrap_or(&ranges)),
            warm_steps,
            window: rows(model.training.as_ref().map_or(0, |it| it.choice.steps), &ranges),
            painted_bytes: (256 << 10) + 16 * values,
        }
    }

    /// What the model gives on this computer after the same steps.
    fn expected(&self, model: &Model) -> Result<Vec<f32>> {
        if model.audio().is_some() {
            return Ok(model
                .audio_stream()?
                .push(&self.inputs.concat())?
                .pop()
                .unwrap_or_default());
        }
        let mut stream = model.stream()?;
        self.inputs.iter().try_for_each(|input| stream.step(input))?;
        stream.output()
    }
}

/// Profiles `model` on `core`, and tells `progress` of each stage as it starts.
pub fn profile(model: &Model, core: Core, progress: impl Fn(&str)) -> Result<Profile, Error> {
    let (board, facts) = (core.board(), Facts::of(model)?);
    let folder = tempfile::tempdir().map_err(plain)?;
    let elf = folder.path().join("firmware.elf");
    // A missing tool is named before the long build.
    let mut qemu = board.qemu(&elf)?;
    tool::find("arm-none-eabi-objdump", BINUTILS).map_err(plain)?;

    progress(&format!("building the firmware for {}", board.triple));
    let run = Run::new(model, &facts);
    firmware::build(model, &board, &run, &elf)?;

    progress(&format!("running it in QEMU, on {}", board.machine));
    let listing = Listing::read(&elf).map_err(plain)?;
    let trace = Trace::record(&mut qemu, &listing).map_err(plain)?;
    let console = String::from_utf8_lossy(&trace.console);
    let [words, learned] = [0, 1].map(|from_the_end| {
        let words = console.lines().nth_back(from_the_end).unwrap_or_default().split_whitespace();
        words.map_while(|word| u32::from_str_radix(word, 16).ok()).collect::<Vec<u32>>()
    });
    let (Some((sizes, output)), [region, others @ ..]) =
        (words.split_first_chunk(), &trace.regions[..])
    else {
        bail!("the firmware did not report its work. It printed:\n{console}");
    };
    let [text, rodata, weights, state_bytes, scratch_bytes, free_ram, stack_bytes] =
        sizes.map(|it| it as usize);
    let learning = Learning::read(model, &learned, others, board.pipeline)?;
    let stack_bytes = stack_bytes.max(learning.as_ref().map_or(0, |it| it.stack_bytes));
    let output: Vec<f32> = output.iter().copied().map(f32::from_bits).collect();
    let largest_error = compare(&output, &run.expected(model)?)?;

    progress("pricing each layer");
    let split = layers::split(&elf, &listing, region, board.pipeline, &model.layer_lines()?)?;
    let Split { layers, steps } = split;
    let cycles = layers.iter().map(|layer| layer.cycles).sum();
    let (period, all_steps) = (steps.len() as u64, steps.iter().sum::<u64>());

    // The harness has under 2 KB of code, and under 512 bytes of stack.
    let flash_end =
        text + rodata + 4 * (run.inputs.concat().len() + run.window.concat().len()) + 2048;
    let fits_usual_machine = board.fits_usual(flash_end, free_ram + stack_bytes + 512);
    // The optimiser may fold a few small weights into the code.
    let weight_bytes = weights.min(rodata);
    Ok(Profile {
        core,
        modelled: true,
        cycles,
        step_cycles: (all_steps + period / 2) / period,
        output_cycles: cycles - all_steps,
        instructions: layers.iter().map(|layer| layer.instructions).sum(),
        stride: model.stride(),
        period,
        longest_step_cycles: steps.into_iter().max().unwrap_or_default(),
        flash_bytes: text + rodata,
        code_bytes: text + rodata - weight_bytes,
        weight_bytes,
        ram_bytes: state_bytes
            + scratch_bytes
            + stack_bytes
            + learning.as_ref().map_or(0, Learning::bytes),
        state_bytes,
        scratch_bytes,
        stack_bytes,
        rate_hz: None,
        clock_hz: None,
        largest_error,
        layers,
        learning,
        elf: fs::read(elf).map_err(plain)?,
        fits_usual_machine,
    })
}

/// The largest difference between the firmware's output and the host's, if it is only rounding.
fn compare(got: &[f32], want: &[f32]) -> Result<f32> {
    ensure!(got.len() == want.len(), "the firmware gave {} values, not {}", got.len(), want.len());
    let mut largest = 0.0_f32;
    for (position, (&got, &want)) in got.iter().zip(want).enumerate() {
        let same = got == want || (got.is_nan() && want.is_nan());
        let error = if same { 0.0 } else { (got - want).abs() };
        ensure!(
            same || (want.is_finite() && error <= TOLERANCE * (1.0 + want.abs())),
            "the firmware's results are not this computer's: output value {} is {got}, and not {want}",
            position + 1
        );
        largest = largest.max(error);
    }
    Ok(largest)
}

/// An error whose message already says all.
fn plain(error: io::Error) -> Error {
    error!("{error}")
}

#[test]
fn only_rounding_may_part_the_firmware_from_the_host() {
    let odd = [f32::NAN, f32::INFINITY];
    assert_eq!(compare(&odd, &odd), Ok(0.0));
    assert_eq!(compare(&[0.0, 1024.5], &[0.0, 1024.0]), Ok(0.5));
    for (got, want) in [(0.502, 0.5), (f32::NAN, 0.5), (0.5, f32::NAN), (0.5, f32::INFINITY)] {
        assert!(compare(&[0.0, got], &[0.0, want]).unwrap_err().to_string().contains("value 2"));
    }
    assert!(compare(&[], &[0.0]).is_err());
}
