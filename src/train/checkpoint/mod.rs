//! A model's weights as bytes, which any target can load, and in two slots of a NOR flash.
//!
//! ```
//! use elman::train::{Parameters, checkpoint};
//! use elman::{Error, Gru};
//!
//! let mut model = Gru::<3, 8>::zeroed();
//! model.randomize(1);
//! let bytes: Vec<u8> = checkpoint::bytes(&model).collect();
//!
//! let mut fresh = Gru::<3, 8>::zeroed();
//! checkpoint::load(&mut fresh, &bytes)?;
//! assert_eq!(fresh.norm(), model.norm());
//!
//! let mut other = Gru::<3, 9>::zeroed();
//! assert_eq!(checkpoint::load(&mut other, &bytes), Err(Error::ForeignCheckpoint));
//! # Ok::<(), Error>(())
//! ```
//!
//! # Format
//!
//! A checkpoint is a row of little-endian 32-bit words. It holds no optimizer state.
//!
//! | Words | Hold |
//! | --- | --- |
//! | 1 | the bytes `ELMN` |
//! | 1 | the version, 1 |
//! | 1 | `n`, the number of words in the body |
//! | 1 | a serial number, which tells the newer of two slots; it wraps |
//! | 1 | the model's fingerprint |
//! | `n` | the body |
//! | 1 | the CRC of everything before it |
//!
//! Later versions will keep this frame. The CRC is zlib's CRC-32.
//!
//! The body holds each matrix in the order of [`Parameters::weights`]: a cell's `W` and then its
//! `R`, or another layer's one. A matrix is the word 1 if it has a bias and 0 if not, its weights
//! as `f32` row by row with the gates in ONNX order, and a bias for each row, zero if it has none.
//! A convolution has a row for each output channel, in the order of kernel row, tap and input.
//!
//! The fingerprint is the CRC of these words: [`Parameters::ID`], and then for each matrix its role
//! (0 dense, 1 `W`, 2 `R`, 3 convolution, 4 depthwise), its gates or a convolution's groups (1 if
//! dense or depthwise), its rows in each of those, and its columns. A load also takes the
//! fingerprint that [`Parameters::FORMER_ID`] gives.
//!
//! In a slot that has a stuck bit, [`Slots`] may store a checkpoint with every bit inverted, the
//! first word and the CRC included. Invert such bytes again before giving them to [`load`].

mod format;
mod slot;
mod slots;

pub use slots::{Loaded, Slots};

use super::Parameters;
use crate::Error;
use format::Expected;

/// The number of bytes in a checkpoint of `model`.
pub fn size<M: Parameters>(model: &M) -> usize {
    Expected::of(model).size()
}

/// A checkpoint of `model`, computed as it is read.
pub fn bytes<M: Parameters>(model: &M) -> impl Iterator<Item = u8> {
    format::encode(model, 0).flat_map(u32::to_le_bytes)
}

/// Replaces the weights of `model` with those of the checkpoint at the start of `bytes`.
///
/// # Errors
///
/// If there is no checkpoint, or it is damaged, of a newer version or of another model, or holds a
/// weight that is not finite. The model is then unchanged.
pub fn load<M: Parameters>(model: &mut M, bytes: &[u8]) -> Result<(), Error> {
    let words = || bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    Expected::of(model).accept(format::verify(&mut words())?)?;
    format::decode(model, &mut words()).ok_or(Error::DamagedCheckpoint)
}
