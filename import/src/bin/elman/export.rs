//! `elman export`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use elman_import::{Model, learned};

use crate::ModelArgs;
use crate::learning::LearningArgs;

/// Write a model's file again, with the weights that a device has learned
#[derive(Args)]
pub struct Export {
    /// The ONNX or .tflite file that the firmware was imported from
    model: PathBuf,
    /// The device's checkpoint, or a raw dump of its two slots
    checkpoint: PathBuf,
    /// Write the adapted model to this file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace a file that is there already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    learning: LearningArgs,
    #[command(flatten)]
    reading: ModelArgs,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let is_output = |path: &PathBuf| {
            // Opening a pipe to compare it would wait for its other end.
            self.output.is_file() && same_file::is_same_file(path, &self.output).unwrap_or(false)
        };
        ensure!(
            !self.reading.files().chain([&self.checkpoint]).any(is_output),
            "will not write over the input {}",
            self.output.display()
        );
        let model = self.reading.open(&self.model, &self.learning)?;
        let changed = learned::export(&load(model, &self.checkpoint)?, &self.output, self.force)?;
        let output = self.output.display();
        Ok(writeln!(io::stdout(), "wrote {output}, in which {changed} weights have changed")?)
    }
}

/// `model` with the weights of a checkpoint. Prints the warnings that this adds.
pub fn load(model: Model, checkpoint: &Path) -> Result<Model> {
    let known = model.warnings().len();
    let model = learned::load(model, checkpoint)?;
    model.warnings().iter().skip(known).for_each(|warning| eprintln!("warning: {warning}"));
    Ok(model)
}
