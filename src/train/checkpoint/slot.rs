//! The checkpoint in one slot of a NOR flash, by reads that are tried again.

use core::ops::Range;

use embedded_storage::nor_flash::NorFlash;

use super::format::{self, BODY_LEN_AT, MAGIC, Whole, Words};
use crate::flash::{self, Buffer, Slot, TRIES, chunk};
use crate::{Error, train::Parameters};

/// A slot's checkpoint, or why it has none: the slot is blank, damaged or unreadable.
pub(super) type Content = Result<Whole, Error>;

impl Slot {
    /// What the slot holds. Only a CRC that matches is believed at once: a bit that flips in one
    /// read would make a whole checkpoint look blank or damaged.
    pub(super) fn content(self, flash: &mut impl NorFlash) -> Content {
        let mut reason = Error::NoCheckpoint;
        for _ in 0..TRIES {
            match (self.read(flash, format::verify).flatten(), reason) {
                (Ok(whole), _) => return Ok(whole),
                // Keep the reason that leaves the most doubt.
                (Err(Error::NoCheckpoint), _) | (_, Error::Flash { .. }) => {}
                (Err(error), _) => reason = error,
            }
        }
        Err(reason)
    }

    /// Loads a checkpoint that the model is known to accept.
    pub(super) fn load(
        self,
        flash: &mut impl NorFlash,
        model: &mut impl Parameters,
    ) -> Result<(), Error> {
        let is_loaded = |_| self.read(flash, |words| format::decode(model, words)) == Ok(Some(()));
        (0..TRIES).any(is_loaded).then_some(()).ok_or(Error::Flash { offset: self.start })
    }

    /// Gives `parse` this slot's words. Not inlined, so that the stack holds one buffer at most.
    #[inline(never)]
    fn read<F: NorFlash, T>(
        self,
        flash: &mut F,
        parse: impl FnOnce(&mut Words<'_>) -> T,
    ) -> Result<T, Error> {
        let mut reader = Reader {
            flash,
            slot: self,
            buffer: &mut Buffer([0; _]),
            unread: 0..0,
            fetched: 0,
            written: format::size(0),
            words: 0,
            mask: 0,
            fault: Ok(()),
        };
        let result = parse(&mut reader);
        reader.fault.map(|()| result)
    }
}

/// A slot's words. It reads no further than the header says that the checkpoint goes, because some
/// flash cannot be read where it is erased.
struct Reader<'a, F> {
    flash: &'a mut F,
    slot: Slot,
    buffer: &'a mut Buffer,
    /// The part of `buffer` that is yet to be given out.
    unread: Range<usize>,
    /// The bytes of the slot that have been read.
    fetched: usize,
    /// The bytes of the slot that the checkpoint is so far known to take.
    written: usize,
    /// The words that have been given out.
    words: usize,
    /// All ones if the checkpoint is inverted.
    mask: u32,
    fault: Result<(), Error>,
}

impl<F: NorFlash> Reader<'_, F> {
    fn fetch(&mut self) -> Option<()> {
        self.fault.ok()?;
        let left = self.written.min(self.slot.len as usize).saturating_sub(self.fetched);
        let len = left.min(const { chunk(F::READ_SIZE) }).next_multiple_of(F::READ_SIZE);
        let bytes = self.buffer.0.get_mut(..len).filter(|_| len > 0)?;
        let offset = self.slot.start + self.fetched as u32;
        self.fault = flash::read(self.flash, offset, bytes);
        self.fault.ok()?;
        (self.fetched, self.unread) = (self.fetched + len, 0..len);
        Some(())
    }

    #[inline(never)]
    fn byte(&mut self) -> Option<u8> {
        if self.unread.is_empty() {
            self.fetch()?;
        }
        self.buffer.0.get(self.unread.next()?).copied()
    }
}

impl<F: NorFlash> Iterator for Reader<'_, F> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let word = match self.buffer.0.get(self.unread.clone()).and_then(<[u8]>::first_chunk) {
            Some(&bytes) => {
                self.unread.start += bytes.len();
                bytes
            }
            None => [self.byte()?, self.byte()?, self.byte()?, self.byte()?],
        };
        let word = u32::from_le_bytes(word);
        match self.words {
            0 if word == !MAGIC => self.mask = u32::MAX,
            BODY_LEN_AT => self.written = format::size(word ^ self.mask),
            _ => {}
        }
        self.words += 1;
        Some(word ^ self.mask)
    }
}
