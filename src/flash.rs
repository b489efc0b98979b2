//! What checkpoints and images share: two slots of a NOR flash, reached in the flash's own units.

use core::ops::Range;

use crc::{CRC_32_ISO_HDLC, Crc};
use embedded_storage::nor_flash::NorFlash;

use crate::Error;

/// zlib's CRC-32.
pub(crate) static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// The bytes read or written at a time, unless the flash's own unit is larger.
const CHUNK: usize = 256;

/// How often a read that fails is tried, and how often a slot that does not check out is read.
pub(crate) const TRIES: usize = 3;

/// Aligned, because some drivers hand their buffer to DMA.
#[repr(align(4))]
pub(crate) struct Buffer(pub(crate) [u8; 2 * CHUNK]);

/// The bytes to move at a time on a flash that moves `unit` at least.
pub(crate) const fn chunk(unit: usize) -> usize {
    assert!(0 < unit && unit <= 2 * CHUNK, "a flash must read and write units of 1 to 512 bytes");
    if unit < CHUNK { CHUNK - CHUNK % unit } else { unit }
}

/// A read that is tried again if it fails.
pub(crate) fn read(flash: &mut impl NorFlash, offset: u32, bytes: &mut [u8]) -> Result<(), Error> {
    (0..TRIES)
        .any(|_| flash.read(offset, bytes).is_ok())
        .then_some(())
        .ok_or(Error::Flash { offset })
}

/// Serial numbers wrap.
pub(crate) fn is_later(serial: u32, other: u32) -> bool {
    serial.wrapping_sub(other).cast_signed() > 0
}

/// The error for a range or an offset that does not suit `flash`.
fn bad_range<F: NorFlash>(flash: &F) -> Error {
    Error::SlotRange { erase_size: F::ERASE_SIZE, capacity: flash.capacity() }
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Slot {
    /// The halves of `range`, if each is whole erase units of `flash`.
    pub(crate) fn halves<F: NorFlash>(range: Range<u32>, flash: &F) -> Result<[Self; 2], Error> {
        let Range { start, end } = range;
        let whole = |bytes: u32| (bytes as usize).is_multiple_of(F::ERASE_SIZE);
        let len = end.saturating_sub(start) / 2;
        let fits = len > 0 && start + 2 * len == end && end as usize <= flash.capacity();
        if !(fits && whole(start) && whole(len)) {
            return Err(bad_range(flash));
        }
        Ok([Self { start, len }, Self { start: start + len, len }])
    }

    /// The half of `range` that `offset` lies in, and then the other.
    pub(crate) fn around(
        offset: u32,
        range: Range<u32>,
        flash: &impl NorFlash,
    ) -> Result<[Self; 2], Error> {
        let holds = |slot: Self| offset.wrapping_sub(slot.start) < slot.len;
        match Self::halves(range, flash)? {
            [first, second] if holds(first) => Ok([first, second]),
            [first, second] if holds(second) => Ok([second, first]),
            _ => Err(bad_range(flash)),
        }
    }

    /// Erases the unit that starts `at` bytes in, and gives where it ends.
    pub(crate) fn erase<F: NorFlash>(self, flash: &mut F, at: usize) -> Result<usize, Error> {
        let offset = self.start + at as u32;
        let erased = flash.erase(offset, offset + F::ERASE_SIZE as u32);
        erased.map(|()| at + F::ERASE_SIZE).map_err(|_| Error::Flash { offset })
    }

    /// Erases every unit.
    pub(crate) fn wipe(self, flash: &mut impl NorFlash) -> Result<(), Error> {
        let mut at = 0;
        while at < self.len as usize {
            at = self.erase(flash, at)?;
        }
        Ok(())
    }

    /// The bytes to write for contents of `size`, so that every unit that is read was written.
    pub(crate) fn padded<F: NorFlash>(self, size: usize) -> usize {
        let readable = size.next_multiple_of(F::READ_SIZE);
        readable.next_multiple_of(F::WRITE_SIZE).min(self.len as usize)
    }

    /// Writes the first chunk of the range `left` from `bytes`, or padding once those run out, and
    /// gives where the chunk ends.
    #[inline(never)]
    pub(crate) fn write<F: NorFlash>(
        self,
        flash: &mut F,
        left: Range<usize>,
        bytes: &mut dyn Iterator<Item = u8>,
        inverted: bool,
    ) -> Result<usize, Error> {
        let (mut buffer, offset) = (Buffer([0xff; _]), self.start + left.start as u32);
        let len = left.len().min(const { chunk(F::WRITE_SIZE) });
        let chunk = buffer.0.get_mut(..len).unwrap_or_default();
        let mask = if inverted { 0xff } else { 0 };
        chunk.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte ^ mask);
        flash.write(offset, chunk).map(|()| left.start + len).map_err(|_| Error::Flash { offset })
    }
}
