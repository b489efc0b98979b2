//! The record at the start of a slot. It is written last, and makes the image behind it count.

use core::ops::Range;

use crc::Digest;
use embedded_storage::nor_flash::NorFlash;

use super::format::{BODY, Header};
use crate::Error;
use crate::flash::{self, Buffer, CRC, Slot, TRIES, chunk};

const MAGIC: [u8; 4] = *b"ELMS";

/// The magic, the serial number, the length, and a CRC.
pub(super) type Record = [[u8; 4]; 4];

/// Where the image starts in a slot: past the record, aligned, and on a unit of the flash's own.
pub(super) const fn image_offset<F: NorFlash>() -> usize {
    let mut offset = BODY;
    while !(offset.is_multiple_of(F::READ_SIZE) && offset.is_multiple_of(F::WRITE_SIZE)) {
        offset += BODY;
    }
    offset
}

/// An image in one of the [`Slots`](super::Slots).
///
/// ```
/// /// The bytes of `stored`, for `image::open`, on a chip whose flash is at this address.
/// fn mapped(stored: elman::image::Stored) -> &'static [u8] {
///     let range = stored.range();
///     // SAFETY: this is flash, and no download goes to the slot that is running.
///     unsafe { core::slice::from_raw_parts((0x0800_0000 + range.start) as *const u8, range.len()) }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Stored {
    pub(super) start: u32,
    pub(super) len: u32,
    pub(super) serial: u32,
}

impl Stored {
    /// Its offsets in the flash: the image, and all that was downloaded after it.
    pub const fn range(self) -> Range<u32> {
        self.start..self.start.saturating_add(self.len)
    }

    /// Its record, given the CRC of its bytes so far.
    pub(super) fn record(self, mut crc: Digest<'static, u32>) -> Record {
        let [serial, len] = [self.serial.to_le_bytes(), self.len.to_le_bytes()];
        crc.update([MAGIC, serial, len].as_flattened());
        [MAGIC, serial, len, crc.finalize().to_le_bytes()]
    }

    /// Reads its bytes. Gives their CRC, and the header that they start with.
    pub(super) fn scan<F: NorFlash>(
        self,
        flash: &mut F,
    ) -> Result<(Digest<'static, u32>, Result<Header, Error>), Error> {
        let (mut crc, mut header) = (CRC.digest(), Err(Error::NoImage));
        read(flash, self.range(), &mut |at, bytes| {
            if at == self.start {
                header = Header::parse(bytes);
            }
            crc.update(bytes);
        })?;
        Ok((crc, header))
    }
}

/// A slot's image and its header, or why it has none: the slot is blank, damaged or unreadable.
pub(super) type Content = Result<(Stored, Header), Error>;

/// How much reason `error` gives to think that a slot has an image after all.
pub(super) fn doubt(error: Error) -> u8 {
    match error {
        Error::NoImage => 0,
        Error::DamagedImage => 1,
        _ => 2,
    }
}

/// What `slot` holds. Only a CRC that matches is believed at once: a bit that flips in one read would
/// make a whole image look blank or damaged.
pub(super) fn content(flash: &mut impl NorFlash, slot: Slot) -> Content {
    let mut reason = Error::NoImage;
    for _ in 0..TRIES {
        match look(flash, slot) {
            Err(error) if doubt(error) > doubt(reason) => reason = error,
            Err(_) => {}
            whole => return whole,
        }
    }
    Err(reason)
}

fn look<F: NorFlash>(flash: &mut F, slot: Slot) -> Content {
    let mut record = Record::default();
    read(flash, slot.start..slot.start + size_of::<Record>() as u32, &mut |_, bytes| {
        record = bytes.as_chunks().0.first_chunk().copied().unwrap_or_default();
    })?;
    let [MAGIC, serial, len, _] = record else { return Err(Error::NoImage) };
    let (offset, len) = (const { image_offset::<F>() as u32 }, u32::from_le_bytes(len));
    if offset.saturating_add(len) > slot.len {
        return Err(Error::DamagedImage);
    }
    let stored = Stored { start: slot.start + offset, len, serial: u32::from_le_bytes(serial) };
    match stored.scan(flash)? {
        (crc, Ok(header)) if stored.record(crc.clone()) == record => Ok((stored, header)),
        _ => Err(Error::DamagedImage),
    }
}

/// Gives `each` the bytes of `range` a chunk at a time, with the chunk's offset. Not inlined, so that
/// the stack holds one buffer at most.
#[inline(never)]
fn read<F: NorFlash>(
    flash: &mut F,
    mut range: Range<u32>,
    each: &mut dyn FnMut(u32, &[u8]),
) -> Result<(), Error> {
    let mut buffer = Buffer([0; _]);
    while !range.is_empty() {
        let len = range.len().min(const { chunk(F::READ_SIZE) });
        let units = buffer.0.get_mut(..len.next_multiple_of(F::READ_SIZE)).unwrap_or_default();
        flash::read(flash, range.start, units)?;
        each(range.start, units.get(..len).unwrap_or_default());
        range.start += len as u32;
    }
    Ok(())
}
