//! Images in a NOR flash, safe from a power cut and from a failed read.

use core::ops::Range;

use embedded_storage::nor_flash::NorFlash;

use super::format::Header;
use super::record::{Content, content, doubt};
use super::{Download, Stored, Updatable};
use crate::Error;
use crate::flash::{Slot, is_later};

/// Two slots for images: the halves of a range of an [`embedded_storage`] NOR flash.
///
/// A download goes to the slot that is not running, and counts only once it is whole and committed.
/// So a power cut at any moment leaves the old image or the new one. The driver must be as
/// [`checkpoint::Slots`](crate::train::checkpoint::Slots) asks.
///
/// ```
/// use elman::image::{self, Slots, Stored, Updatable};
/// use embedded_storage::nor_flash::NorFlash;
/// # fn mapped(_: Stored) -> &'static [u8] { &[] }
///
/// const SLOTS: Slots = Slots::new(0x7_0000..0x8_0000);
///
/// fn at_power_on<Model: Updatable>(flash: &mut impl NorFlash) -> Option<(Stored, &'static Model)> {
///     let stored = SLOTS.latest::<Model>(flash).ok()?;
///     Some((stored, image::open(mapped(stored)).ok()?))
/// }
///
/// fn update<Model: Updatable>(
///     flash: &mut impl NorFlash,
///     running: Option<Stored>,
///     packets: &[&[u8]],
/// ) -> Result<Stored, elman::Error> {
///     let mut download = SLOTS.download::<Model>(flash, running)?;
///     for packet in packets {
///         download.write(flash, packet)?;
///     }
///     download.commit(flash)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    start: u32,
    end: u32,
}

impl Slots {
    /// Uses these offsets of the flash. Each half must be whole erase units. It holds 64 bytes, or one
    /// write unit if that is more; then [`size`](super::size) bytes; and then any signature.
    pub const fn new(range: Range<u32>) -> Self {
        Self { start: range.start, end: range.end }
    }

    /// The latest image of `M` that is whole. Give its bytes to [`open`](super::open).
    ///
    /// It reads through the driver, so a word that cannot be read is an error here, and not a fault
    /// later.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, or with the reason why neither slot will do:
    /// [`Error::Flash`] if one cannot be read, or else as for [`open`](super::open).
    pub fn latest<M: Updatable>(&self, flash: &mut impl NorFlash) -> Result<Stored, Error> {
        let expected = Header::of::<M>();
        let (stored, found) = self.survey(flash, Some(expected))?.0?;
        expected.accept(found).map(|()| stored)
    }

    /// Starts to receive an image of `M`. This call writes nothing.
    ///
    /// `running` is the image that the firmware has open, or `None` if it runs its built-in weights.
    /// That slot is left alone, even if the other has a later image.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash or does not hold `running`, or a slot is too small.
    pub fn download<M: Updatable>(
        &self,
        flash: &mut impl NorFlash,
        running: Option<Stored>,
    ) -> Result<Download, Error> {
        let expected = Header::of::<M>();
        let (kept, [other, slot]) = match running {
            Some(it) => (Ok((it, expected)), Slot::around(it.start, self.start..self.end, flash)?),
            None => self.survey(flash, Some(expected))?,
        };
        let serial = kept.map_or(0, |(kept, _)| kept.serial.wrapping_add(1));
        // Should the other slot read well again some day, it might pass for the later.
        let doubtful = kept.is_err_and(|error| doubt(error) > 0).then_some(other);
        Download::new(flash, expected, slot, serial, doubtful)
    }

    /// Forgets both images, so that the built-in weights serve. Stop running either first. It erases
    /// the first erase unit of each slot, the latest last: a power cut leaves that one or none.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, or an erase fails.
    pub fn erase(&self, flash: &mut impl NorFlash) -> Result<(), Error> {
        let (_, [latest, other]) = self.survey(flash, None)?;
        [other, latest].into_iter().try_for_each(|slot| slot.erase(flash, 0).map(drop))
    }

    /// Erases all of the slot that `offset` lies in, and reads nothing. Stop running its image first.
    ///
    /// With the start of the latest image, this goes back to the one before. With the offset of a
    /// fault, it is the way out on flash with error correction, as
    /// [for checkpoints](crate::train::checkpoint::Slots::wipe_slot).
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash or does not hold `offset`, or an erase fails.
    pub fn wipe_slot(&self, flash: &mut impl NorFlash, offset: u32) -> Result<(), Error> {
        Slot::around(offset, self.start..self.end, flash)?[0].wipe(flash)
    }

    /// What the slot to run or keep holds; and that slot, and then the one to overwrite.
    fn survey(
        &self,
        flash: &mut impl NorFlash,
        expected: Option<Header>,
    ) -> Result<(Content, [Slot; 2]), Error> {
        let [first, second] = Slot::halves(self.start..self.end, flash)?;
        let (a, b) = (content(flash, first), content(flash, second));
        let worth = |content: Content| match content {
            Err(error) => doubt(error),
            Ok((_, found)) if expected.is_some_and(|it| it.accept(found).is_err()) => 3,
            Ok(_) => 4,
        };
        let keep_first = match (a, b) {
            (Ok((x, _)), Ok((y, _))) if worth(a) == worth(b) => is_later(x.serial, y.serial),
            _ => worth(a) > worth(b),
        };
        Ok(if keep_first { (a, [first, second]) } else { (b, [second, first]) })
    }
}
