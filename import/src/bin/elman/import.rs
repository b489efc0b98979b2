use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use elman_import::CLibrary;

use crate::ModelArgs;
use crate::learning::LearningArgs;

/// Write a model as Rust, or as a library for C, and report what it costs
#[derive(Args)]
pub struct Import {
    /// The ONNX or .tflite file. With --c, there may be several
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Write Rust to this file, and the weights beside it
    #[arg(short, long, value_name = "FILE.rs", conflicts_with = "c")]
    output: Option<PathBuf>,
    /// Write a library for C to this folder: headers, a CMakeLists.txt and a crate
    #[arg(long, value_name = "DIR")]
    c: Option<PathBuf>,
    /// The prefix of each model's C functions [default: the file's name]
    #[arg(long, requires = "c")]
    name: Vec<String>,
    /// Take elman from a git URL, or a path from DIR [default: a copy in DIR]
    #[arg(long, value_name = "SOURCE", requires = "c")]
    elman: Option<String>,
    #[command(flatten)]
    learning: LearningArgs,
    /// Let the firmware run new weights from an image, which `elman pack` writes
    #[arg(long, conflicts_with = "trainable")]
    updatable: bool,
    /// Replace files that elman did not write, and with --c drop the models of an earlier call
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: ModelArgs,
}

impl Import {
    pub fn run(mut self) -> Result<()> {
        self.reading.updatable = self.updatable;
        let count = self.models.len();
        ensure!(
            count == 1 || self.output.is_none(),
            "`-o` takes one model. Import each in turn, or use `--c`"
        );
        ensure!(
            self.name.is_empty() || self.name.len() == count,
            "give one `--name` for each model"
        );
        let models = self
            .models
            .iter()
            .enumerate()
            .map(|(position, path)| self.reading.read(path, position, count, &self.learning))
            .collect::<Result<Vec<_>>>()?;

        let outcome = if let Some(path) = &self.output {
            if self.force { models[0].overwrite(path) } else { models[0].write(path) }?;
            format!("wrote {} and {}", path.display(), path.with_extension("weights").display())
        } else if let Some(folder) = &self.c {
            let mut library = CLibrary::new().force(self.force);
            for (position, model) in models.iter().enumerate() {
                library = library.model(&self.name(position), model);
            }
            self.elman
                .iter()
                .fold(library, |library, source| library.elman(source))
                .write(folder)?;
            format!(
                "wrote {0}. In CMake: add_subdirectory({0}) and target_link_libraries(app PRIVATE models).\n\
                 Otherwise `cargo build --release --target TRIPLE` there builds libmodels.a;\n\
                 an M33 or M55 also needs RUSTFLAGS=-Ctarget-cpu=cortex-m33 or cortex-m55",
                folder.display()
            )
        } else {
            "wrote nothing: give `-o FILE.rs` or `--c DIR`".into()
        };
        let mut report = io::stdout().lock();
        for (path, model) in self.models.iter().zip(&models) {
            writeln!(report, "{}model   {}\n{model}\n", model.dump(), path.display())?;
        }
        Ok(writeln!(report, "{outcome}")?)
    }

    /// A model's C name. Files that have the same name go by their folders'.
    fn name(&self, position: usize) -> String {
        let path = &self.models[position];
        let shared =
            self.models.iter().filter(|other| other.file_stem() == path.file_stem()).count() > 1;
        let folder = path.parent().and_then(Path::file_name).filter(|_| shared);
        let default = || folder.or(path.file_stem()).unwrap_or_default().to_string_lossy().into();
        self.name.get(position).cloned().unwrap_or_else(default)
    }
}
