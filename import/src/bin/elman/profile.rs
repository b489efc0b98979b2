use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use elman_import::Draft;
use elman_import::profile::{Core, profile};
use indicatif::{ProgressBar, ProgressStyle};

use crate::ModelArgs;
use crate::learning::LearningArgs;

/// Build a model as firmware, run it in QEMU, and report its modelled cycles, flash and RAM
#[derive(Args)]
pub struct Profile {
    /// The ONNX or .tflite file
    model: PathBuf,
    /// The core to build for
    #[arg(long, ignore_case = true)]
    core: Core,
    /// Steps a second: also report the clock that real time needs
    #[arg(long, value_name = "HZ", value_parser = rate)]
    rate: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Leave the firmware as DIR/CORE.elf, with the measured work marked as the region `step`
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    learning: LearningArgs,
    #[command(flatten)]
    reading: ModelArgs,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (f64::MIN_POSITIVE..=1e9).contains(rate));
    rate.ok_or("give the steps in a second: a number above 0, and at most 1e9")
}

impl Profile {
    pub fn run(self) -> Result<()> {
        let model = self.reading.open(&self.model, &self.learning)?;

        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")?;
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(200));
        let measured = profile(&model, self.core, |stage| match spinner.is_hidden() {
            true => eprintln!("{stage}"),
            false => spinner.set_message(stage.to_owned()),
        });
        spinner.finish_and_clear();
        let measured = measured?.at_rate(self.rate);

        if let Some(folder) = &self.keep {
            let path = folder.join(self.core.name()).with_extension("elf");
            keep(&measured.elf, &path)
                .with_context(|| format!("cannot keep {}", path.display()))?;
            if !measured.fits_usual_machine {
                eprintln!(
                    "warning: {} is too large for a micro:bit, and runs only on the larger board that docs/profile.md gives",
                    path.display()
                );
            }
        }
        let mut report = io::stdout().lock();
        if self.json {
            writeln!(report, "{}", measured.json())?;
        } else {
            writeln!(report, "model   {}\n{measured}", self.model.display())?;
        }
        Ok(())
    }
}

fn keep(elf: &[u8], path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = Draft::new(path)?;
    draft.file().write_all(elf)?;
    Ok(draft.commit()?)
}
