//! Development tasks: everything that needs a cross compiler or an emulator.

mod bench;
mod c;
mod c_learning;
mod check;
mod cost;
mod firmware;
mod int8;
mod qemu;
mod test;
mod tool;
mod update;
mod vectors;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;

use crate::firmware::{Core, Firmware};

/// Runs, tests and measures elman on emulated Cortex-M cores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Recognise exercises in the smartwatch recordings, as firmware in QEMU
    Run {
        core: Core,
        /// Adapt the model to its wearer, save a checkpoint, load it and score that
        #[arg(long)]
        adapt: bool,
        /// Use the model quantised to int8
        #[arg(long, conflicts_with = "adapt")]
        int8: bool,
    },
    /// Run the kernel tests and conformance vectors on Cortex-M, and the host suite on AArch64
    Test {
        /// m0, m4, m55, m3, m7-softfp, m33, m33-dsp, m55-softfp or aarch64 [default: all but m33-dsp and
        /// m55-softfp]
        #[arg(value_parser = test::Platform::parse)]
        platform: Option<test::Platform>,
    },
    /// Import the exercise model for C, build boards/c with Arm's GCC, and run it in QEMU
    C { core: Option<Core> },
    /// Learn on one emulated device, and download the new weights to firmware on each core
    Update(update::Options),
    /// Check that no public function links a panic or an allocator, on any target
    Check(check::Options),
    /// Count instructions, modelled cycles, flash and stack, beside the peers
    Bench(bench::Options),
    /// Check that no hidden size from 1 to 64 is out of line with its neighbours
    Cliffs(bench::Selection),
    /// Check the flash and RAM of firmware that holds one cell, and two
    Size(bench::Selection),
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> Result<()> {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))?;
    match task {
        Task::Run { core: Core::M0, adapt: true, .. } => {
            bail!("training needs more than the emulated M0's 16 KB of RAM; try m4 or m55")
        }
        Task::Run { core, adapt: true, .. } => Firmware::new(core, "adapt")?.run(),
        Task::Run { core, int8: true, .. } => Firmware::new(core, "exercises_int8")?.run(),
        Task::Run { core, .. } => Firmware::new(core, "exercises")?.run(),
        Task::Test { platform } => test::run(platform),
        Task::Update(options) => update::run(&options),
        Task::C { core } => Core::or_all(core)
            .into_iter()
            .try_for_each(|it| c::run(it).and_then(|()| c_learning::run(it))),
        Task::Check(options) => check::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Cliffs(selection) => bench::cliffs::run(&selection),
        Task::Size(selection) => bench::size::run(&selection),
    }
}
