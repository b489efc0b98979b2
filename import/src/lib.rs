//! Turns an ONNX or `.tflite` model, from PyTorch or Keras, into Rust that runs a step at a
//! time on [`elman`].
//!
//! This is the library behind the `elman` command. To import at build time instead, add it to
//! `[build-dependencies]` with `default-features = false`, and call [`build`]:
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), elman_import::Error> {
//!     elman_import::build("model.onnx")
//! }
//! ```
//!
//! ```text
//! // src/main.rs
//! mod model {
//!     include!(concat!(env!("OUT_DIR"), "/model.rs"));
//! }
//! ```
//!
//! [`Model`] does the same with more control. `docs/import.md` in the repository lists what is
//! supported, and describes the generated code.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `cli`, the default | The `elman` command, and all that follows |
//! | `dialects` | [`Csv`] finds the delimiter, and reads UTF-16 |
//! | `npy` | [`Data`] reads NumPy's NPY and NPZ |
//! | `wav` | [`Data`] reads WAV, at any sample rate |
//! | `audio` | A front end for sound, from its settings in TOML |
//! | `profile` | Measures a model as firmware |

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod audio;
mod c;
mod csv;
mod data;
mod emit;
mod eval;
mod files;
mod identity;
mod image;
// For the command only, and not part of the API.
#[doc(hidden)]
pub mod learned;
mod limits;
mod lower;
mod model;
mod ops;
mod options;
mod passes;
mod port;
// For the command only, and not part of the API.
#[cfg(feature = "profile")]
#[doc(hidden)]
pub mod profile;
mod program;
mod quantize;
mod read;
mod report;
mod stream;
mod tensor;

use std::path::Path;

pub use audio::{Audio, AudioStream, Features};
pub use c::CLibrary;
pub use csv::Csv;
pub use data::{Data, Recording};
pub use error::Error;
// For the command only, and not part of the API.
#[doc(hidden)]
pub use files::Draft;
pub use image::Core;
pub use model::Model;
pub use options::Options;
#[doc(hidden)]
pub use passes::precision::recordings::Recordings;
pub use port::Port;
pub use quantize::Precision;
pub use stream::Stream;

/// In a build script, imports the model at `path`: `dir/name.onnx` becomes `name.rs` in
/// `OUT_DIR`.
pub fn build(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    Model::open(path)?.build(path.with_extension("rs").file_name().unwrap_or_default())
}
