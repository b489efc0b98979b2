//! Builds a model as firmware, in a crate that stays between runs so that only the model is compiled.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use elman_cycles::tool;

use super::board::Board;
use super::{Run, learning, plain};
use crate::c::vendor;
use crate::error::Result;
use crate::{Model, Port, files};

/// The file, in the firmware's crate, that holds the model's generated code.
pub const MODEL_FILE: &str = "src/model.rs";

/// Fails with the line that installs the board's Rust target, if it is missing.
fn check_target(board: &Board, folder: &Path) -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--print", "target-libdir", "--target", board.triple]).current_dir(folder);
    let add = format!("rustup target add {}", board.triple);
    let libraries = tool::output(&mut rustc).map_err(|cause| {
        error!("{cause}\nProfiling needs Rust: install it from https://rustup.rs, then `{add}`")
    })?;
    let found = Path::new(libraries.trim()).is_dir();
    ensure!(found, "the Rust target {} is missing; install it with `{add}`", board.triple);
    Ok(())
}

/// Builds the firmware as `elf`. Its folder is for the crate too, if the user has no cache.
pub fn build(model: &Model, board: &Board, run: &Run, elf: &Path) -> Result<()> {
    let cached = cache().and_then(|cache| lock(&cache.join("profile").join(board.name)).ok());
    let (folder, _lock) =
        cached.map_or_else(|| lock(&elf.with_extension("")), Ok).map_err(plain)?;
    check_target(board, &folder)?;

    let mut sources: Vec<_> = vendor::files(&folder.join("elman")).collect();
    vendor::prune(&folder.join("elman"))?;
    sources.extend(model.rust_files(&folder.join(MODEL_FILE))?);
    let bytes = |rows: &[Vec<f32>]| rows.iter().flatten().flat_map(|it| it.to_le_bytes()).collect();
    sources.extend([
        (folder.join("Cargo.toml"), include_str!("template/firmware.toml").into()),
        (folder.join("link.x"), board.linker_script().into()),
        (folder.join("src/main.rs"), include_str!("template/main.rs").into()),
        (folder.join("src/run.rs"), (run_module(model, run) + &learning::harness(model)).into()),
        (folder.join("src/inputs.bin"), bytes(&run.inputs)),
        (folder.join("src/window.bin"), bytes(&run.window)),
    ]);
    files::replace_all(&sources, &[])?;

    let cargo = |subcommand| {
        let mut cargo = Command::new("cargo");
        cargo.args([subcommand, "--quiet", "--target", board.triple]).current_dir(&folder);
        // The user's own flags are most likely for this computer.
        let cpu = board.cpu.map(|cpu| format!("-Ctarget-cpu={cpu}"));
        let flags: Vec<_> = cpu.into_iter().chain(["-Clink-arg=-Tlink.x".into()]).collect();
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        cargo.env("CARGO_TARGET_DIR", "target").env("CARGO_BUILD_BUILD_DIR", "target");
        cargo
    };
    // Whoever built this command from source has elman's few dependencies, and needs no network.
    let offline = tool::output(cargo("fetch").arg("--offline")).is_ok().then_some("--offline");
    tool::output(cargo("build").arg("--release").args(offline)).map_err(|complaint| {
        let complaint = complaint.to_string();
        error!("{}", board.overflow(&complaint).unwrap_or(complaint))
    })?;
    fs::copy(folder.join("target").join(board.triple).join("release/firmware"), elf)
        .map_err(plain)?;
    Ok(())
}

/// `ELMAN_CACHE`, or else elman's folder in the user's cache.
fn cache() -> Option<PathBuf> {
    let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = || {
        named("XDG_CACHE_HOME")
            .or(named("LOCALAPPDATA"))
            .or(env::home_dir().map(|home| home.join(".cache")))
    };
    named("ELMAN_CACHE").or_else(|| Some(user()?.join("elman")))
}

/// Makes `folder`, and waits until no other run is building there. The file holds the lock.
fn lock(folder: &Path) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    file.lock()?;
    Ok((std::path::absolute(folder)?, file))
}

/// What the harness needs to know of this model and this run.
fn run_module(model: &Model, run: &Run) -> String {
    let (inputs, outputs) = (model.inputs(), model.outputs());
    let kind = |ports: &[Port], several| match ports {
        [port] => format!("[f32; {}]", port.size()),
        _ => format!("crate::model::{several}"),
    };
    let list =
        |ports: &[Port], item: fn(&Port) -> String| ports.iter().map(item).collect::<String>();
    let input = match &inputs[..] {
        [_] => "take(&mut bytes)".into(),
        ports => format!(
            "Input {{ {}}}",
            list(ports, |it| format!("{}: take(&mut bytes), ", it.identifier()))
        ),
    };
    let values = match &outputs[..] {
        [_] => "output".into(),
        ports => list(ports, |port| format!("&output.{}, ", port.identifier())),
    };
    let (mut input_kind, mut output_kind) = (kind(&inputs, "Inputs"), kind(&outputs, "Outputs"));
    let mut subject = "\npub use crate::model::{MODEL, Scratch, State};\n";
    if let Some(audio) = model.audio() {
        (input_kind, subject) =
            (format!("[f32; {}]", audio.hop()), include_str!("template/audio.rs"));
        if audio.gives_sound() {
            output_kind.clone_from(&input_kind);
        }
    }
    format!(
        r#"pub type Input = {input_kind};
pub type Output = {output_kind};

pub const WARM_STEPS: usize = {warm_steps};
pub const PAINTED_BYTES: usize = {painted_bytes};

#[allow(long_running_const_eval)]
#[unsafe(link_section = ".inputs")]
pub static INPUTS: [Input; {steps}] = {{
    let mut bytes: &[u8] = include_bytes!("inputs.bin");
    let mut inputs = [{input}; {steps}];
    let mut step = 1;
    while step < inputs.len() {{
        inputs[step] = {input};
        step += 1;
    }}
    inputs
}};

const fn take<const N: usize>(bytes: &mut &[u8]) -> [f32; N] {{
    let (first, rest) = bytes.split_at(4 * N);
    *bytes = rest;
    // SAFETY: there are `4 * N` bytes, and any four are an `f32`.
    unsafe {{ first.as_ptr().cast::<[f32; N]>().read_unaligned() }}
}}

#[inline(always)]
pub fn values(output: &Output) -> [&[f32]; {count}] {{
    [{values}]
}}
{subject}"#,
        warm_steps = run.warm_steps,
        painted_bytes = run.painted_bytes,
        steps = run.inputs.len(),
        count = outputs.len(),
    )
}
