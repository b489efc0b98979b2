//! An image on its way into a slot.

use core::{fmt, ops::Range};

use crc::Digest;
use embedded_storage::nor_flash::NorFlash;

use super::format::{self, HEADER, Header, SEALED};
use super::record::{Record, Stored, content, image_offset};
use crate::flash::{Buffer, CRC, Slot, TRIES, chunk};
use crate::{Error, Operand};

/// An image that is being written to one of the [`Slots`](super::Slots). It holds 512 bytes of it.
///
/// Give every call the same flash. To drop it before [`commit`](Self::commit) is as safe as a power
/// cut. After an error, each later call gives that error again: start a new download.
///
/// ```
/// use elman::{Error, image::{Download, Stored}};
/// # use embedded_storage::nor_flash::NorFlash;
/// # fn mapped(_: Stored) -> &'static [u8] { &[] }
/// # fn is_signed(_: &[u8]) -> bool { false }
///
/// fn at_the_end(mut download: Download, flash: &mut impl NorFlash) -> Result<Option<Stored>, Error> {
///     let written = download.finish(flash)?;
///     is_signed(mapped(written)).then(|| download.commit(flash)).transpose()
/// }
/// ```
pub struct Download {
    expected: Header,
    slot: Slot,
    /// The other slot, if it may hold an image that could not be read.
    doubtful: Option<Slot>,
    /// The bytes that have come, and their CRC.
    stored: Stored,
    crc: Digest<'static, u32>,
    /// The last of those bytes, which are not written yet, and how many they are.
    buffer: Buffer,
    waiting: usize,
    /// The bytes of the slot that have been erased.
    erased: usize,
    stage: Result<Stage, Error>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Receiving,
    Finished,
    Committed,
}

impl Download {
    pub(super) fn new<F: NorFlash>(
        _: &F,
        expected: Header,
        slot: Slot,
        serial: u32,
        doubtful: Option<Slot>,
    ) -> Result<Self, Error> {
        let offset = const { image_offset::<F>() };
        check_room(slot, format::size(expected.body).saturating_add(offset))?;
        Ok(Self {
            expected,
            slot,
            doubtful,
            stored: Stored { start: slot.start + offset as u32, len: 0, serial },
            crc: CRC.digest(),
            buffer: Buffer([0; _]),
            waiting: 0,
            erased: 0,
            stage: Ok(Stage::Receiving),
        })
    }

    /// Takes the next bytes, of any length. Those after the image's end, such as a signature, are
    /// stored with it. Each erase unit is erased as it is reached.
    ///
    /// # Errors
    ///
    /// If the header is not that of an image for this firmware, and then nothing has been erased.
    /// If the image fails its CRC, the slot is full, the flash fails, or the download is finished.
    pub fn write(&mut self, flash: &mut impl NorFlash, bytes: &[u8]) -> Result<(), Error> {
        if self.stage? != Stage::Receiving {
            return Operand::Data.check_length(0, bytes.len());
        }
        let outcome = bytes.iter().try_for_each(|&byte| self.take(flash, byte));
        self.reach(outcome.map(|()| Stage::Receiving))
    }

    /// Writes what is left, and reads it all back. The image does not count yet, so this is the time
    /// to check its signature, or to open it and run its self-test.
    ///
    /// # Errors
    ///
    /// If the image is cut short, or the flash fails.
    pub fn finish(&mut self, flash: &mut impl NorFlash) -> Result<Stored, Error> {
        if self.stage? == Stage::Receiving {
            let outcome = self.write_the_rest(flash);
            self.reach(outcome.map(|()| Stage::Finished))?;
        }
        Ok(self.stored)
    }

    /// [`finish`](Self::finish)es the download, and makes its image the latest.
    ///
    /// # Errors
    ///
    /// As for `finish`. The latest image is then the one before this, or this one.
    pub fn commit(&mut self, flash: &mut impl NorFlash) -> Result<Stored, Error> {
        self.finish(flash)?;
        if self.stage? == Stage::Finished {
            let outcome = self.write_the_record(flash);
            self.reach(outcome.map(|()| Stage::Committed))?;
        }
        Ok(self.stored)
    }

    fn reach(&mut self, stage: Result<Stage, Error>) -> Result<(), Error> {
        self.stage = stage;
        stage.map(drop)
    }

    /// Where in the slot the bytes that have come end.
    fn end(&self) -> usize {
        (self.stored.range().end - self.slot.start) as usize
    }

    fn take<F: NorFlash>(&mut self, flash: &mut F, byte: u8) -> Result<(), Error> {
        check_room(self.slot, self.end() + 1)?;
        if let Some(place) = self.buffer.0.get_mut(self.waiting) {
            *place = byte;
        }
        self.crc.update(&[byte]);
        (self.waiting, self.stored.len) = (self.waiting + 1, self.stored.len + 1);

        let len = self.stored.len as usize;
        if len == HEADER {
            self.expected.accept(Header::parse(&self.buffer.0)?)?;
        }
        if len == format::size(self.expected.body) && self.crc.clone().finalize() != SEALED {
            return Err(Error::DamagedImage);
        }
        if self.waiting >= const { chunk(F::WRITE_SIZE) } {
            self.flush(flash, self.end())?;
        }
        Ok(())
    }

    /// Writes the bytes that are waiting, and padding up to `end`. The first erase takes the old record.
    fn flush(&mut self, flash: &mut impl NorFlash, end: usize) -> Result<(), Error> {
        while self.erased < end {
            self.erased = self.slot.erase(flash, self.erased)?;
        }
        let start = self.end() - self.waiting;
        let waiting = self.buffer.0.get(..core::mem::take(&mut self.waiting)).unwrap_or_default();
        write(flash, self.slot, start..end, waiting)
    }

    fn write_the_rest<F: NorFlash>(&mut self, flash: &mut F) -> Result<(), Error> {
        if (self.stored.len as usize) < format::size(self.expected.body) {
            return Err(Error::DamagedImage);
        }
        self.flush(flash, self.slot.padded::<F>(self.end()))?;
        let crc = self.crc.clone().finalize();
        let reads_back = |_| self.stored.scan(flash).is_ok_and(|(it, _)| it.finalize() == crc);
        (0..TRIES).any(reads_back).then_some(()).ok_or(Error::Flash { offset: self.stored.start })
    }

    fn write_the_record<F: NorFlash>(&mut self, flash: &mut F) -> Result<(), Error> {
        let (slot, record) = (self.slot, self.stored.record(self.crc.clone()));
        write(flash, slot, 0..slot.padded::<F>(size_of::<Record>()), record.as_flattened())?;
        // Twice, since one wrong read can hide a bit that is stuck or weak.
        if !(0..2).all(|_| content(flash, slot).is_ok_and(|(found, _)| found == self.stored)) {
            return Err(Error::Flash { offset: slot.start });
        }
        self.doubtful.map_or(Ok(()), |other| other.erase(flash, 0).map(drop))
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stored, stage, .. } = self;
        f.debug_struct("Download").field("stored", stored).field("stage", stage).finish()
    }
}

fn check_room(slot: Slot, needed: usize) -> Result<(), Error> {
    let found = slot.len as usize;
    if needed <= found { Ok(()) } else { Err(Error::SlotSize { needed, found }) }
}

/// Fills `range` of the slot with `bytes`, and then with padding.
fn write(
    flash: &mut impl NorFlash,
    slot: Slot,
    mut range: Range<usize>,
    bytes: &[u8],
) -> Result<(), Error> {
    let mut bytes = bytes.iter().copied();
    while !range.is_empty() {
        range.start = slot.write(flash, range.clone(), &mut bytes, false)?;
    }
    Ok(())
}
