//! The `elman` command.

mod args;
mod export;
mod import;
mod learning;
mod pack;
mod profile;
mod run;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::args::ModelArgs;

/// Brings ONNX and .tflite models to microcontrollers
#[derive(Parser)]
#[command(name = "elman", version)]
enum Command {
    Import(import::Import),
    Run(run::Run),
    Profile(profile::Profile),
    Pack(pack::Pack),
    Export(export::Export),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Import(import) => import.run(),
        Command::Export(export) => export.run(),
        Command::Run(run) => run.run(),
        Command::Profile(profile) => profile.run(),
        Command::Pack(pack) => pack.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Tells the user what was left out, converted or assumed.
fn note(text: impl std::fmt::Display) {
    eprintln!("note: {text}");
}
