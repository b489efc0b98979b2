//! Finds the checkpoints in a file. [`elman::train::checkpoint`] gives their format.

use crc::{CRC_32_ISO_HDLC, Crc};

use super::matrices::Shape;
use crate::error::Result;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

const MAGIC: [u8; 4] = *b"ELMN";
const VERSION: u32 = 1;
/// The words before the body.
const HEADER: usize = 5;

/// A checkpoint that has passed its CRC.
pub struct Checkpoint {
    version: u32,
    serial: u32,
    fingerprint: u32,
    body: Vec<u32>,
}

/// What a checkpoint's file or its two slots hold.
pub struct Dump {
    /// One or two, the later first.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether a slot has the start of one, but not the rest.
    pub has_damage: bool,
}

impl Dump {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        // One checkpoint may fill the file. Otherwise the second slot starts in its middle.
        let slots = [bytes, &bytes[bytes.len() / 2..]].into_iter().filter_map(upright);
        let found: Vec<Option<Checkpoint>> = slots.map(|slot| Checkpoint::new(&slot)).collect();
        let has_damage = found.iter().any(Option::is_none);
        let mut checkpoints: Vec<Checkpoint> = found.into_iter().flatten().collect();
        match &checkpoints[..] {
            [] if has_damage => bail!("this checkpoint fails its CRC: it is cut short or damaged"),
            [] => bail!(
                "it holds no checkpoint. Give the bytes of one, or a raw dump of just the range of \
                 flash that `Slots` has"
            ),
            // Serial numbers wrap.
            [a, b] if a.serial.wrapping_sub(b.serial).cast_signed() <= 0 => checkpoints.reverse(),
            _ => {}
        }
        Ok(Self { checkpoints, has_damage })
    }
}

/// A slot that starts as a checkpoint does. One with a stuck bit may have been written inverted.
fn upright(slot: &[u8]) -> Option<Vec<u8>> {
    let mask = [0, 0xff].into_iter().find(|mask| slot.starts_with(&MAGIC.map(|it| it ^ mask)))?;
    Some(slot.iter().map(|byte| byte ^ mask).collect())
}

impl Checkpoint {
    fn new(slot: &[u8]) -> Option<Self> {
        let words = slot.as_chunks().0;
        let [_, version, len, serial, fingerprint] = words.first_chunk()?.map(u32::from_le_bytes);
        let (sealed, rest) = words.split_at_checked(HEADER.checked_add(len as usize)?)?;
        (CRC.checksum(sealed.as_flattened()) == u32::from_le_bytes(*rest.first()?)).then(|| {
            let body = sealed[HEADER..].iter().copied().map(u32::from_le_bytes).collect();
            Self { version, serial, fingerprint, body }
        })
    }

    pub fn has_room_for(&self, shapes: &[Shape]) -> bool {
        self.body.len() == shapes.iter().map(Shape::words).sum::<usize>()
    }

    /// Whether a model with this ID and these matrices saved it.
    pub fn is_of(&self, id: u32, shapes: &[Shape]) -> bool {
        let words = [id].into_iter().chain(shapes.iter().flat_map(Shape::fingerprint));
        self.fingerprint == CRC.checksum(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())
    }

    pub fn check_version(&self) -> Result<()> {
        let found = self.version;
        ensure!(found == VERSION, "this checkpoint has format {found}. Use a newer `elman`");
        Ok(())
    }

    pub fn body(&self) -> Result<&[u32]> {
        self.check_version()?;
        let is_finite = self.body.iter().all(|&word| f32::from_bits(word).is_finite());
        ensure!(is_finite, "this checkpoint holds a weight that is not finite");
        Ok(&self.body)
    }
}
