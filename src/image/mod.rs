//! New weights without new firmware: an image of a model, checked and then run where it lies.
//!
//! `elman import --updatable` writes a `Model` that is [`Updatable`], and `elman pack` writes an
//! image of a retrained one. [`open`] lends that image out as a `Model`. Nothing is copied, and the
//! same code runs it as runs the built-in weights.
//!
//! ```
//! use elman::image::{self, Updatable};
//!
//! fn choose<'a, Model: Updatable>(flash: &'a [u8], built_in: &'a Model) -> &'a Model {
//!     image::open(flash).unwrap_or(built_in)
//! }
//! ```
//!
//! [`Slots`] writes an image to a NOR flash as it arrives, so that a power cut leaves the old one or
//! the new.
//!
//! The checksum finds damage. **It is no signature**: anyone can make an image that passes. Such an
//! image cannot break memory safety or cause a panic, but it decides what the model answers.
//! `docs/updates.md` shows where a signature goes, and gives the format.

mod download;
mod format;
#[cfg_attr(not(show_hidden), doc(hidden))]
pub mod layout;
mod record;
mod slots;

pub use download::Download;
pub use record::Stored;
pub use slots::Slots;

use crate::{Error, arch::image::cast};
use format::Header;

/// A model whose numbers can come from an image. `elman import --updatable` implements it.
///
/// ```
/// fn file_to_ask_for<Model: elman::image::Updatable>() -> String {
///     format!("{:08x}.image", Model::ID)
/// }
/// ```
pub trait Updatable: layout::Plain {
    /// A CRC of the model's code with its numbers left out. An image must have the same.
    const ID: u32;
}

/// The number of bytes in an image of `M`.
pub const fn size<M: Updatable>() -> usize {
    format::size(size_of::<M>())
}

/// The model in the image at the start of `bytes`. What follows the image is not looked at.
///
/// This reads the whole image, for its CRC, so call it once and keep the result.
///
/// # Errors
///
/// If there is no image, or it is damaged, of another version or model, or for another core; or if
/// `bytes` does not start at a multiple of `align_of::<M>()`. On a Cortex-M, 8 is always enough.
pub fn open<M: Updatable>(bytes: &[u8]) -> Result<&M, Error> {
    let (found, body) = Header::split(bytes)?;
    Header::of::<M>().accept(found)?;
    if !body.as_ptr().cast::<M>().is_aligned() {
        return Err(Error::Misaligned { needed: align_of::<M>() });
    }
    cast(body).ok_or(Error::DamagedImage)
}
