//! Replaces files: all of them or none, and never one of the user's by accident.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use same_file::is_same_file;

use crate::emit::MARK;
use crate::error::Result;
use crate::{Error, Model};

/// How many links in a row are followed, as on Linux.
const LINKS: usize = 40;

impl Model {
    /// Like [`write`](Self::write), but it also replaces files that elman did not write.
    pub fn overwrite(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        replace_all(&self.rust_files(path.as_ref())?, &self.files.iter().collect::<Vec<_>>())
    }

    /// The files that the model was read from: its own, and any that hold its weights.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

/// Like [`replace_all`], but refuses to replace what elman did not write.
pub fn write_all(files: &[(PathBuf, Vec<u8>)], sources: &[&PathBuf]) -> Result<()> {
    check_places(files, sources)?;
    // The last first: code comes after its weights, and is the file that the user named.
    for (path, new) in files.iter().rev() {
        let is_empty = !path.metadata().is_ok_and(|old| old.len() > 0);
        ensure!(
            is_empty || is_generated(path) || holds(path, new),
            "will not write over {}, which elman did not write. Choose another place, or give `--force`",
            path.display()
        );
    }
    replace_all(files, sources)
}

/// Writes each file beside its place, and moves them there once all are whole. A file that would
/// not change is left alone, so that it is not compiled again.
pub fn replace_all(files: &[(PathBuf, Vec<u8>)], sources: &[&PathBuf]) -> Result<()> {
    check_places(files, sources)?;
    let mut drafts = Vec::new();
    for (path, contents) in files.iter().filter(|(path, new)| !holds(path, new)) {
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable(path))?;
        let draft = Draft::new(path)?;
        draft.file().write_all(contents).map_err(unwritable(path))?;
        drafts.push(draft);
    }
    drafts.into_iter().try_for_each(Draft::commit)
}

/// Whether the file opens with elman's mark, in a comment of any language. Weights have no room
/// for a comment, so they go by the Rust file beside them.
pub fn is_generated(path: &Path) -> bool {
    if path.extension().is_some_and(|extension| extension == "weights") {
        return is_generated(&path.with_extension("rs"));
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_ok()
        && start.trim_start_matches(['\u{feff}', '/', '*', '!', '#', ' ']).starts_with(MARK)
}

pub fn check_places(files: &[(PathBuf, Vec<u8>)], sources: &[&PathBuf]) -> Result<()> {
    for (path, _) in files {
        ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
        let is_source = |source: &&PathBuf| is_same_file(path, source).unwrap_or(false);
        ensure!(
            !(path.is_file() && sources.iter().any(is_source)),
            "will not write over the model {}",
            path.display()
        );
    }
    Ok(())
}

pub fn holds(path: &Path, contents: &[u8]) -> bool {
    path.metadata().is_ok_and(|old| old.is_file() && old.len() == contents.len() as u64)
        && fs::read(path).is_ok_and(|old| old == contents)
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| error!("cannot write {}: {cause}", path.display())
}

/// The next contents of a file. The file does not change until [`commit`](Self::commit), and then
/// keeps its permissions and its links.
pub struct Draft {
    file: File,
    /// As the user gave it.
    path: PathBuf,
    /// Where its symbolic links lead.
    target: PathBuf,
    /// Where the contents wait. A pipe or a device has nothing to lose, and is written directly.
    waiting: Option<PathBuf>,
}

impl Draft {
    /// Starts an empty draft for the file at `path`, which need not exist.
    pub fn new(path: &Path) -> Result<Self, Error> {
        Self::create(path).map_err(unwritable(path))
    }

    fn create(path: &Path) -> io::Result<Self> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            let file = File::create(path)?;
            return Ok(Self { file, path: path.into(), target: path.into(), waiting: None });
        }
        // `canonicalize` would fail on a link to a file that is not there yet.
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let mut chain = std::iter::successors(Some(path.to_owned()), follow).take(LINKS);
        let target = chain.find(|path| !path.is_symlink());
        let target = target.ok_or_else(|| io::Error::other("its links go round in a circle"))?;

        let waiting = target.with_added_extension(format!("{}.part", std::process::id()));
        let file = File::create_new(&waiting)?;
        let draft = Self { file, path: path.into(), target, waiting: Some(waiting) };
        old.map_or(Ok(()), |old| draft.file.set_permissions(old.permissions()))?;
        Ok(draft)
    }

    /// Where to write the contents.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts the contents in the file's place.
    pub fn commit(self) -> Result<(), Error> {
        let Some(waiting) = &self.waiting else { return Ok(()) };
        // A rename cannot stop half-way, but it would part the file from its other names.
        match has_hard_links(&self.target) {
            true => fs::copy(waiting, &self.target).map(drop),
            false => fs::rename(waiting, &self.target),
        }
        .map_err(unwritable(&self.path))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a rename there is nothing to remove.
        self.waiting.iter().for_each(|waiting| drop(fs::remove_file(waiting)));
    }
}

#[cfg(unix)]
fn has_hard_links(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) > 1)
}

/// Stable Rust counts a file's names only on Unix.
#[cfg(not(unix))]
fn has_hard_links(_: &Path) -> bool {
    false
}
