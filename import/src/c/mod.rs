//! A crate that builds models into a static library, with their C headers and a `CMakeLists.txt`.
//!
//! The files in `template/` are the same for all models.

mod facts;
mod functions;
mod interface;
pub mod vendor;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

#[cfg(feature = "profile")]
pub use self::facts::Facts;
use self::interface::Interface;
use crate::emit::MARK;
use crate::emit::names::identifier;
use crate::error::{Result, quoted};
use crate::{Error, Model, files};

/// The folder, inside the crate's, that holds its copy of `elman`.
const VENDORED: &str = "elman";

/// A crate that builds one or more models into a static library for C.
///
/// Two `no_std` static libraries collide when linked, so all of a firmware's models go into one.
///
/// ```
/// use elman_import::{CLibrary, Model};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// let model = Model::open("../data/watch/model.onnx")?;
/// CLibrary::new().model("exercises", &model).write(folder)?;
/// assert!(folder.join("include/exercises.h").exists());
/// # Ok::<(), elman_import::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CLibrary<'a> {
    models: Vec<(String, &'a Model)>,
    elman: Option<String>,
    force: bool,
}

impl<'a> CLibrary<'a> {
    /// A library with no models yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a model. `name`, in snake case, is its header's name and the prefix of its symbols.
    pub fn model(mut self, name: &str, model: &'a Model) -> Self {
        self.models.push((identifier(name, "model"), model));
        self
    }

    /// Says where the crate finds `elman`: a git URL, or a path from the crate's folder.
    ///
    /// By default the crate holds its own copy, so that it builds on any machine.
    pub fn elman(self, source: &str) -> Self {
        Self { elman: Some(source.into()), ..self }
    }

    /// Lets [`write`](Self::write) replace files that elman did not write, and drop the models of
    /// an earlier call.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Writes the crate. `cargo build --release --target ...` there builds `libmodels.a`, and so
    /// does CMake's `add_subdirectory`.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = folder.as_ref();
        let files = self.files(folder)?;

        let mut dropped = models_in(folder);
        dropped.retain(|old| self.models.iter().all(|(name, _)| name != old));
        ensure!(
            dropped.is_empty() || self.force,
            "{} also holds {}. Give all the models in one command, or `--force` to drop what is left out",
            folder.display(),
            dropped.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
        );

        let sources: Vec<_> = self.models.iter().flat_map(|(_, model)| model.files()).collect();
        let write = if self.force { files::replace_all } else { files::write_all };
        write(&files, &sources)?;

        if self.elman.is_none() {
            vendor::prune(&folder.join(VENDORED))?;
        }
        for name in dropped {
            // Weights go before their code, since its mark vouches for them.
            remove_generated(&folder.join(format!("src/{name}.weights")))?;
            remove_generated(&folder.join(format!("src/{name}.rs")))?;
            remove_generated(&folder.join(format!("include/{name}.h")))?;
        }
        Ok(())
    }

    fn files(&self, folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let (mut files, mut names) = (Vec::new(), HashSet::new());
        let (mut library, mut exports) =
            (include_str!("template/lib.rs").to_owned(), String::new());
        let learns = self.models.iter().any(|(_, model)| model.training.is_some());
        let updates = self.models.iter().any(|(_, model)| model.updatable);
        let shared = [
            (learns || updates, include_str!("template/flash.rs")),
            (learns, functions::learning::SHARED),
            (updates, functions::updates::SHARED),
        ];
        library.extend(shared.into_iter().filter_map(|(is_used, code)| is_used.then_some(code)));
        for (name, model) in &self.models {
            let module = model.rust_files(&folder.join(format!("src/{name}.rs")))?;
            let interface =
                Interface::new(name, model, module.iter().map(|(_, contents)| contents))?;
            if let Some(twice) = interface.names().find(|name| !names.insert(name.clone())) {
                bail!("C would have two of {}. Give each model its own `--name`", quoted(&twice));
            }
            library += &interface.rust();
            exports += &interface.exports();
            files.extend(module);
            files.push((folder.join(format!("include/{name}.h")), interface.header().into()));
        }
        if self.elman.is_none() {
            files.extend(vendor::files(&folder.join(VENDORED)));
        }
        for (path, sign, text) in [
            ("src/lib.rs", "//", &*library),
            ("exports.txt", "#", &exports),
            ("build.rs", "//", include_str!("template/build.rs")),
            ("cmake/target.c.in", "/*", include_str!("template/target.c")),
            ("cmake/cargo.cmake", "#", include_str!("template/cargo.cmake")),
            ("CMakeLists.txt", "#", include_str!("template/CMakeLists.txt")),
            ("Cargo.toml", "#", &self.manifest()),
        ] {
            let end = if sign == "/*" { " */" } else { "" };
            files.push((folder.join(path), format!("{sign} {MARK}.{end}\n{text}").into()));
        }
        // The user's own is left alone.
        if !folder.join(".gitignore").exists() {
            files.push((folder.join(".gitignore"), format!("# {MARK}.\n/target\n").into()));
        }
        Ok(files)
    }

    fn manifest(&self) -> String {
        let source = self.elman.as_deref().unwrap_or(VENDORED);
        let escape = |c: char| match c.is_control() || "\"\\".contains(c) {
            true => format!("\\u{:04x}", c as u32),
            false => c.into(),
        };
        let dependency = format!(
            "version = \"{}\", {} = \"{}\"",
            env!("CARGO_PKG_VERSION"),
            if source.contains("://") { "git" } else { "path" },
            source.chars().map(escape).collect::<String>()
        );
        include_str!("template/models.toml").replace("SOURCE", &dependency)
    }
}

/// The models that an earlier call wrote to `folder`.
fn models_in(folder: &Path) -> Vec<String> {
    let path = folder.join("src/lib.rs");
    let library = fs::read(&path).ok().filter(|_| files::is_generated(&path)).unwrap_or_default();
    let library = String::from_utf8_lossy(&library);
    let modules = library.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    modules.filter(|&name| identifier(name, "model") == name).map(String::from).collect()
}

fn remove_generated(path: &Path) -> Result<()> {
    if path.is_file() && files::is_generated(path) {
        fs::remove_file(path)
            .map_err(|cause| error!("cannot remove {}: {cause}", path.display()))?;
    }
    Ok(())
}
