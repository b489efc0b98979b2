//! An image's frame: its header, and its CRC.

use super::Updatable;
use super::layout::{self, Core};
use crate::{Error, flash::CRC};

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

/// What an image says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Header {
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
        Self { core, ..Self::new(Core::NATIVE, M::ID, size_of::<M>()) }
    }

    /// The header for a body of this many bytes.
    pub const fn new(core: Core, id: u32, body: usize) -> Self {
        Self { versions: [VERSION, layout::VERSION], core: core as u32, id, body }
    }

    /// The graph's ID.
    pub const fn id(self) -> u32 {
        self.id
    }

    /// The core, if this version knows it.
    pub fn core(self) -> Option<Core> {
        let all = [Core::Portable, Core::CortexM0, Core::CortexM4, Core::Helium, Core::Host];
        all.into_iter().find(|&core| core as u32 == self.core)
    }

    /// All that comes before the body.
    pub fn to_bytes(self) -> [u8; BODY] {
        let versions = u32::from(self.versions[0]) | u32::from(self.versions[1]) << 16;
        let words = [u32::from_le_bytes(MAGIC), versions, self.core, self.id, self.body as u32];
        let mut bytes = [0; BODY];
        bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, it)| *to = it.to_le_bytes());
        bytes
    }

    /// The header and the body of the image at the start of `bytes`.
    ///
    /// # Errors
    ///
    /// If there is none, or it is not whole.
    pub fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        let found = Self::parse(bytes)?;
        let image = bytes.get(..size(found.body)).filter(|it| CRC.checksum(it) == SEALED);
        let body = image.and_then(|it| it.get(BODY..)?.get(..found.body));
        Ok((found, body.ok_or(Error::DamagedImage)?))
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
    ///
    /// # Errors
    ///
    /// With the reason why not.
    pub fn accept(self, found: Self) -> Result<(), Error> {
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
