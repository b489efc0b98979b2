//! `cargo xtask update`: weights that one device has learned, on their way to all the others.
//!
//! The `adapt` firmware leaves a checkpoint. `elman export` makes an ONNX file of that, `elman pack`
//! makes images, and firmware in Rust or in C downloads them.

use std::path::{self, Path};
use std::process::Command;
use std::{fs, io};

use anyhow::{Result, ensure};
use clap::Args;
use elman_cycles::Listing;

use crate::firmware::{Core, Firmware};
use crate::{cost, qemu, tool};

const MODEL: &str = "data/watch/model.onnx";
const CHECKPOINT: &str = "target/adapted.checkpoint";
const ADAPTED: &str = "target/update/adapted.onnx";
const INT8: &str = "--int8 --calibrate target/update/calibration.csv --columns 4-6";

#[derive(Args)]
pub struct Options {
    /// Update only this core [default: all three]
    core: Option<Core>,
    /// Run the firmware in C: int8 on the M0, and f32 on the others
    #[arg(long)]
    c: bool,
    /// Instead, compare the modelled cycles of an image with those of built-in weights
    #[arg(long, conflicts_with = "c")]
    speed: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let cores = Core::or_all(options.core);
    if options.speed {
        return cores.into_iter().try_for_each(speed);
    }
    fs::create_dir_all("target/update")?;
    // Other windows than the firmware in Rust was calibrated on, so that the ranges change too.
    let recordings = fs::read_to_string("data/watch/recordings.csv")?;
    let rows: Vec<&str> = recordings.lines().collect();
    let rows: Vec<&str> =
        [rows[0]].into_iter().chain(rows[1..].chunks(50).step_by(7).flatten().copied()).collect();
    fs::write("target/update/calibration.csv", rows.join("\n"))?;
    if !Path::new(CHECKPOINT).exists() {
        Firmware::new(Core::M4, "adapt")?.run()?;
    }
    print!(
        "{}",
        tool::output(&mut elman(&format!("export {MODEL} {CHECKPOINT} --force -o {ADAPTED}")))?
    );
    cores.into_iter().try_for_each(if options.c { in_c } else { in_rust })
}

fn elman(arguments: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo
        .args(["run", "--quiet", "--package", "elman-import", "--"])
        .args(arguments.split_whitespace());
    cargo
}

fn pack(model: &str, core: Core, flags: &str, name: &str) -> Result<()> {
    let report = tool::output(&mut elman(&format!(
        "pack {model} --core {core} {flags} -o target/update/{name}.image"
    )))?;
    println!("{}", report.lines().last().unwrap_or_default());
    Ok(())
}

fn firmware(core: Core, program: &'static str) -> Result<Firmware> {
    let mut firmware = Firmware::new(core, program)?;
    firmware.cargo.args(["--package", "elman-update"]);
    Ok(firmware)
}

fn in_rust(core: Core) -> Result<()> {
    pack(ADAPTED, core, "", "f32")?;
    pack(ADAPTED, core, INT8, "int8")?;
    firmware(core, "update")?.run()
}

fn in_c(core: Core) -> Result<()> {
    // In int8, a window or two may go the other way.
    let (cpu, flags, allowed) = match core {
        Core::M0 => ("-DCPU=-mcpu=cortex-m0", INT8, 2),
        Core::M4 => ("-DCPU=-mcpu=cortex-m4;-mfloat-abi=hard", "", 0),
        Core::M55 => ("-DCPU=-mcpu=cortex-m55;-mfloat-abi=hard", "", 0),
    };
    let build = format!("target/c/{core}-update");
    tool::output(&mut elman(&format!(
        "import {MODEL} --updatable {flags} --name exercises --c {build}/crate"
    )))?;
    pack(ADAPTED, core, &format!("{flags} --for {build}/crate/include/exercises.h"), "own")?;
    pack("import/tests/images/floats.onnx", core, "", "foreign")?;

    let build = path::absolute(build)?;
    let mut cmake = tool::find("cmake", "cmake make")?;
    cmake.args(["-S", "boards/c/update", "-DCMAKE_TOOLCHAIN_FILE=../arm.cmake", cpu, "-B"]);
    tool::output(cmake.arg(&build).arg(format!("-DMODELS={}", build.join("crate").display())))?;
    tool::output(Command::new("cmake").arg("--build").arg(&build))?;
    let elf = build.join("update.elf");
    let code = Listing::read(&elf)?.instructions;
    ensure!(!code.iter().any(|it| it.function.contains("panic")), "updating links a panic path");

    let mut qemu = qemu::command(core, &elf)?.spawn()?;
    let output = qemu.stdout.take().expect("it is piped");
    let printed = qemu::supervise(qemu, || {
        Ok(io::read_to_string(output).inspect(|text| print!("{core}, from C:\n{text}"))?)
    })?;
    let scores: Vec<u32> =
        printed.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect();
    let is_right = matches!(scores[..], [before, after] if before.abs_diff(213).max(after.abs_diff(230)) <= allowed);
    ensure!(is_right, "213 should be correct, and then 230");
    Ok(())
}

fn speed(core: Core) -> Result<()> {
    for cost in cost::measure(core, &firmware(core, "speed")?.build()?)? {
        println!(
            "{core:5}{:28}{:>9} modelled cycles{:>6} bytes of stack",
            cost.case,
            cost.cycles(),
            cost.stack
        );
    }
    Ok(())
}
