//! The second part of `cargo xtask c`: C firmware that learns, and keeps a checkpoint.

use std::process::Command;
use std::{io, path};

use anyhow::{Result, ensure};
use elman_cycles::Listing;

use crate::firmware::Core;
use crate::{qemu, tool};

/// PyTorch's scores for the same updates.
const WANTED: &str = "213 of 282 windows correct as trained\n\
                      230 of 282 windows correct when adapted, saved and loaded\n";

pub fn run(core: Core) -> Result<()> {
    let cpu = match core {
        // It has too little RAM.
        Core::M0 => return Ok(()),
        Core::M4 => "-DCPU=-mcpu=cortex-m4;-mfloat-abi=hard",
        Core::M55 => "-DCPU=-mcpu=cortex-m55;-mfloat-abi=hard",
    };
    let build = path::absolute(format!("target/c/{core}-learning"))?;
    let models = build.join("crate");
    let mut import = Command::new("cargo");
    import.args(["run", "--quiet", "--package", "elman-import", "--", "import", "--trainable"]);
    tool::output(
        import.args(["data/watch/model.onnx", "--name", "exercises", "--c"]).arg(&models),
    )?;

    let mut cmake = tool::find("cmake", "cmake make")?;
    cmake.args(["-S", "boards/c/learn", "-DCMAKE_TOOLCHAIN_FILE=../arm.cmake", cpu, "-B"]);
    tool::output(cmake.arg(&build).arg(format!("-DMODELS={}", models.display())))?;
    tool::output(Command::new("cmake").arg("--build").arg(&build))?;
    let elf = build.join("learn.elf");
    let code = Listing::read(&elf)?.instructions;
    ensure!(!code.iter().any(|it| it.function.contains("panic")), "learning links a panic path");

    let mut qemu = qemu::command(core, &elf)?.spawn()?;
    let output = qemu.stdout.take().expect("it is piped");
    let printed = qemu::supervise(qemu, || {
        Ok(io::read_to_string(output).inspect(|text| print!("{core}, learning from C:\n{text}"))?)
    })?;
    ensure!(printed == WANTED, "it should have printed:\n{WANTED}");
    Ok(())
}
