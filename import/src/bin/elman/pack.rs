//! `elman pack`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use elman_import::{Core, Draft, Model};
use same_file::is_same_file;

use crate::ModelArgs;

/// No image or generated file is this large.
const MOST_BYTES: u64 = 1 << 30;

/// Write a retrained model's weights as an image, for firmware that was imported with --updatable
#[derive(Args)]
pub struct Pack {
    /// The ONNX or .tflite file. Give it the flags that the firmware's model was imported with
    model: PathBuf,
    /// The core that the firmware is built for
    #[arg(long, ignore_case = true)]
    core: Core,
    /// Write the image to this file [default: the model's name, with .image]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Fail unless the image suits the firmware that has this generated Rust file or C header
    #[arg(long = "for", value_name = "FILE")]
    firmware: Option<PathBuf>,
    /// Replace a file that is not an image
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: ModelArgs,
}

impl Pack {
    pub fn run(mut self) -> Result<()> {
        self.reading.updatable = true;
        let model = self.reading.open(&self.model, &Default::default())?;
        if let Some(path) = &self.firmware {
            let code = read(path)?;
            let verdict = model.check_firmware(&String::from_utf8_lossy(&code));
            verdict.with_context(|| path.display().to_string())?;
        }
        let (image, id) = (model.pack(self.core)?, model.image_id()?);

        let named = Path::new(self.model.file_name().unwrap_or_default()).with_extension("image");
        let path = self.output.as_ref().unwrap_or(&named);
        self.check_place(path, &model)?;
        let draft = Draft::new(path)?;
        draft
            .file()
            .write_all(&image)
            .with_context(|| format!("cannot write {}", path.display()))?;
        draft.commit()?;
        Ok(writeln!(
            io::stdout(),
            "model   {}\n{model}\n\nwrote {}: {} bytes for the core {}, with the ID {id:08x}",
            self.model.display(),
            path.display(),
            image.len(),
            self.core
        )?)
    }

    fn check_place(&self, path: &Path, model: &Model) -> Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        let mut inputs = model.files().iter().chain(self.reading.files()).chain(&self.firmware);
        ensure!(
            !inputs.any(|input| is_same_file(input, path).unwrap_or(false)),
            "will not write over the input {}",
            path.display()
        );
        ensure!(
            self.force || read(path).is_ok_and(|old| old.is_empty() || old.starts_with(b"ELMI")),
            "will not write over {}, which is not an image. Choose another place, or give `--force`",
            path.display()
        );
        Ok(())
    }
}

/// `model` with the numbers of the image at `path`.
pub fn with_image(model: Model, path: &Path) -> Result<Model> {
    model.with_image(&read(path)?).with_context(|| path.display().to_string())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        ensure!(path.metadata()?.is_file(), "it is not a file");
        let mut bytes = Vec::new();
        ensure!(path.metadata()?.len() <= MOST_BYTES, "it is larger than the limit of 1 GB");
        fs::File::open(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
