//! A profile, for people and as JSON.

use std::fmt;

use serde::Serialize;

use super::Core;
use super::layers::{Layer, Phase};
use super::learning::Learning;

/// What a model costs as firmware. `docs/profile.md` defines each field.
#[derive(Debug, Serialize)]
pub struct Profile {
    pub(super) core: Core,
    pub(super) modelled: bool,
    pub(super) cycles: u64,
    pub(super) step_cycles: u64,
    pub(super) output_cycles: u64,
    pub(super) instructions: u64,
    pub(super) stride: usize,
    pub(super) period: u64,
    pub(super) longest_step_cycles: u64,
    pub(super) flash_bytes: usize,
    pub(super) code_bytes: usize,
    pub(super) weight_bytes: usize,
    pub(super) ram_bytes: usize,
    pub(super) state_bytes: usize,
    pub(super) scratch_bytes: usize,
    pub(super) stack_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rate_hz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) clock_hz: Option<f64>,
    pub(super) largest_error: f32,
    pub(super) layers: Vec<Layer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) learning: Option<Learning>,
    /// The firmware.
    #[serde(skip)]
    pub elf: Vec<u8>,
    /// Whether it also runs on QEMU's board with the usual sizes of memory.
    #[serde(skip)]
    pub fits_usual_machine: bool,
}

impl Profile {
    /// Adds the clock that `rate` steps a second need, if every new output is read.
    pub fn at_rate(self, rate: Option<f64>) -> Self {
        let step = (self.cycles - self.output_cycles) as f64 / self.period as f64;
        let output = self.output_cycles as f64 / self.stride as f64;
        Self { rate_hz: rate, clock_hz: rate.map(|rate| rate * (step + output)), ..self }
    }

    /// One JSON object.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it has no map, so no key can fail")
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cycles, step_cycles, output_cycles, period, .. } = *self;
        let board = self.core.board();
        writeln!(f, "core    {}, on QEMU's {}\n", board.title, board.machine)?;

        let width = self.layers.iter().map(|layer| layer.name.len()).max().unwrap_or(0).max(20);
        writeln!(f, "{:8}{:width$}{:>12}{:>8}", "in", "layer", "cycles", "share")?;
        for layer in &self.layers {
            let phase = if layer.phase == Phase::Step { "step" } else { "output" };
            let share = 100.0 * layer.cycles as f64 / cycles as f64;
            writeln!(f, "{phase:8}{:width$}{:>12}{share:>7.1}%", layer.name, layer.cycles)?;
        }

        if period == 1 {
            writeln!(f, "\ncycles  {cycles}: {step_cycles} a step, and {output_cycles} an output")?;
        } else {
            let longest = self.longest_step_cycles;
            writeln!(
                f,
                "\ncycles  {cycles}: a period of {period} steps, and {output_cycles} for an output"
            )?;
            writeln!(f, "        a step takes {step_cycles} on average, and {longest} at most")?;
        }
        if let (Some(rate), Some(clock)) = (self.rate_hz, self.clock_hz) {
            let (clock, steps) = (hertz(clock), hertz(rate * step_cycles as f64));
            writeln!(
                f,
                "clock   {clock} for {rate} steps a second, with every output; {steps} for the steps alone"
            )?;
        }
        let Self { flash_bytes, code_bytes, weight_bytes, .. } = self;
        writeln!(
            f,
            "flash   {flash_bytes} bytes: {code_bytes} of code and tables, and {weight_bytes} of weights"
        )?;
        let Self { ram_bytes, state_bytes, scratch_bytes, stack_bytes, .. } = self;
        writeln!(
            f,
            "RAM     {ram_bytes} bytes: {state_bytes} of state, {scratch_bytes} of scratch, and {stack_bytes} of measured stack"
        )?;
        self.learning.as_ref().map_or(Ok(()), |learning| write!(f, "{learning}"))?;
        writeln!(
            f,
            "check   the firmware's output is this computer's, to {:.1e}",
            self.largest_error
        )?;
        write!(
            f,
            "\nCycles are modelled, with memory that never waits. They were not measured on a chip."
        )
    }
}

/// A frequency with three or four digits.
fn hertz(frequency: f64) -> String {
    let units = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| frequency >= scale).unwrap_or((1.0, "Hz"));
    let value = frequency / scale;
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { 1 })
}
