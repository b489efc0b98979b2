//! An image's frame: its header, and its CRC.

use super::Updatable;
use super::layout::{self, Core};
use crate::Error;

pub(super) const MAGIC: [u8; 4] = *b"ELMI";
const VERSION: u16 = 1;

/// The bytes of the header that have a meaning. Zeros follow them.
pub(super) const HEADER: usize = 20;

/// Where the body starts. No layer needs more alignment than this.
pub(super) const BODY: usize = 64;

/// The CRC of any bytes that end with their own CRC.
pub(super) const SEALED: u32 = 0x2144_df1c;

/// The bytes in an image whose body has this many.
pub(super) const fn size(body: usize) -> usize {
    body.saturating_add(BODY + size_of::<u32>())
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// Of the format, and of the layout.
    versions: [u16; 2],
    core: u32,
    id: u32,
    pub(super) body: usize,
}

impl Header {
    /// What the images of `M` have, on this target.
    pub(super) const fn of<M: Updatable>() -> Self {
        // Images are little-endian, so none is for any other target.
        let core = if cfg!(target_endian = "little") { Core::NATIVE as u32 } else { u32::MAX };
        Self { versions: [VERSION, layout::VERSION], core, id: M::ID, body: size_of::<M>() }
    }

    pub(super) fn parse(image: &[u8]) -> Result<Self, Error> {
        match *image.as_chunks().0 {
            [MAGIC, [a, b, c, d], core, id, body, ..] => Ok(Self {
                versions: [u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d])],
                core: u32::from_le_bytes(core),
                id: u32::from_le_bytes(id),
                body: u32::from_le_bytes(body) as usize,
            }),
            [MAGIC, ..] => Err(Error::DamagedImage),
            _ => Err(Error::NoImage),
        }
    }

    /// Whether firmware that expects this header can run an image that has `found`.
    pub(super) fn accept(self, found: Self) -> Result<(), Error> {
        let [format, layout] = found.versions;
        if found.versions != self.versions {
            Err(Error::ImageVersion { format, layout })
        } else if found.id != self.id {
            Err(Error::ForeignImage)
        } else if found.core != self.core {
            Err(Error::ImageCore { expected: self.core, found: found.core })
        } else if found.body != self.body {
            Err(Error::ForeignImage)
        } else {
            Ok(())
        }
    }
}
