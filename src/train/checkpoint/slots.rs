//! Checkpoints in a NOR flash, safe from a power cut and from a failed read.

use core::{iter, ops::Range};

use embedded_storage::nor_flash::NorFlash;

use super::format::{self, Expected, Whole};
use super::slot::Content;
use crate::flash::{Slot, is_later};
use crate::{Error, train::Parameters};

/// The serial number of a save that could read neither slot, and so may be overwriting the latest
/// checkpoint. It is later than any that was counted up from zero.
const BLIND_SERIAL: u32 = 1 << 30;

/// Whether a load is sure that it gave the latest checkpoint.
///
/// ```
/// use elman::train::checkpoint::{Loaded, Slots};
/// # use embedded_storage::nor_flash::NorFlash;
///
/// fn may_have_forgotten(slots: Slots, flash: &mut impl NorFlash, model: &mut elman::Gru<3, 8>) -> bool {
///     slots.load_with_status(flash, model) != Ok(Loaded::Latest)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Loaded {
    /// The other slot holds an older checkpoint, one that the model cannot load, or none.
    Latest,
    /// The other slot cannot be read ([`Error::Flash`]) or fails its CRC
    /// ([`Error::DamagedCheckpoint`]), so it may have held a later checkpoint. A save that was cut
    /// short looks the same. The next save overwrites that slot.
    Fallback(Error),
}

/// Two slots for checkpoints: the halves of a range of an [`embedded_storage`] NOR flash.
///
/// A save goes to the slot that does not hold the latest checkpoint, and a load takes the latest
/// that is whole. So a power cut at any moment leaves the old model or the new one. A read that
/// fails, or gives wrong bits, is tried again. Nothing needs a buffer of more than 512 bytes.
///
/// The driver's `read` must return, with an error if need be, even from words that a power cut has
/// left half written. On flash with error correction many drivers fault instead: see
/// [`wipe_slot`](Self::wipe_slot).
///
/// ```
/// use elman::train::{Parameters, checkpoint::Slots};
/// use elman::{Error, Gru};
/// use embedded_storage::nor_flash::NorFlash;
///
/// static FACTORY: Gru<3, 32> = Gru::zeroed();
/// const SLOTS: Slots = Slots::new(0x7_8000..0x8_0000);
///
/// fn at_power_on(flash: &mut impl NorFlash, model: &mut Gru<3, 32>) {
///     if SLOTS.load(flash, model).is_err() {
///         model.copy_from(&FACTORY);
///     }
/// }
///
/// fn after_learning(flash: &mut impl NorFlash, model: &Gru<3, 32>) -> Result<(), Error> {
///     for operation in SLOTS.saving(flash, model)? {
///         operation?;
///         // Read the sensor here.
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    start: u32,
    end: u32,
}

impl Slots {
    /// Uses these offsets of the flash. Each half must be whole erase units, and hold
    /// [`size`](super::size) bytes.
    pub const fn new(range: Range<u32>) -> Self {
        Self { start: range.start, end: range.end }
    }

    /// Replaces the weights of `model` with its latest checkpoint that is whole.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, or with the reason why neither slot will do:
    /// [`Error::Flash`] if one cannot be read, or else as for [`checkpoint::load`](super::load).
    /// The model is then unchanged, with one exception.
    ///
    /// A checkpoint is read twice, to check it and to load it. If the flash stops working in
    /// between, for good, [`Error::Flash`] leaves the model part loaded. Load again, or return to
    /// the factory weights.
    pub fn load<F: NorFlash, M: Parameters>(
        &self,
        flash: &mut F,
        model: &mut M,
    ) -> Result<(), Error> {
        self.load_with_status(flash, model).map(drop)
    }

    /// [`load`](Self::load), which also says whether a later checkpoint may have been lost.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub fn load_with_status<F: NorFlash, M: Parameters>(
        &self,
        flash: &mut F,
        model: &mut M,
    ) -> Result<Loaded, Error> {
        let expected = Expected::of(model);
        let [(latest, first), (other, second)] = self.survey(flash, Some(expected))?;
        let [first, second] = [first, second].map(|it| expected.accept(it?));
        match (first, second) {
            (Err(_), Err(error @ Error::Flash { .. })) | (Err(error), _) => Err(error),
            (Ok(()), _) => match (latest.load(flash, model), second) {
                (Ok(()), Err(error)) if hides_a_checkpoint(error) => Ok(Loaded::Fallback(error)),
                (Ok(()), _) => Ok(Loaded::Latest),
                (Err(error), Ok(())) => other.load(flash, model).map(|()| Loaded::Fallback(error)),
                (Err(error), Err(_)) => Err(error),
            },
        }
    }

    /// Saves a checkpoint of `model`, and reads it back.
    ///
    /// If it does not read back, it is written once more with every bit inverted. A stuck bit that
    /// was wrong the first time is then right.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, a slot is too small, a weight is not finite, or the
    /// flash fails. A load then gives the checkpoint before this one, or this one.
    pub fn save<F: NorFlash, M: Parameters>(&self, flash: &mut F, model: &M) -> Result<(), Error> {
        self.saving(flash, model)?.try_for_each(|operation| operation)
    }

    /// [`save`](Self::save), one operation at a time, so that other work can go on in between.
    ///
    /// This call only reads. Each item then erases one erase unit, writes about 256 bytes, or reads
    /// the checkpoint back. To stop early is as safe as a power cut.
    ///
    /// # Errors
    ///
    /// As for [`save`](Self::save). An item that is an error is the last.
    pub fn saving<'a, F: NorFlash, M: Parameters>(
        &self,
        flash: &'a mut F,
        model: &'a M,
    ) -> Result<impl Iterator<Item = Result<(), Error>> + use<'a, F, M>, Error> {
        let expected = Expected::of(model);
        let [mut latest, mut older] = self.survey(flash, Some(expected))?;
        // A save that was cut short can leave a weak bit, which reads right only now and then. So
        // look again, before giving up a whole checkpoint for its sake.
        if older.1.is_ok()
            && let again @ Err(Error::NoCheckpoint | Error::DamagedCheckpoint) =
                latest.0.content(flash)
        {
            (latest, older) = (older, (latest.0, again));
        }
        let [(other, kept), (slot, overwritten)] = [latest, older];
        let size = expected.size();
        if size > slot.len as usize {
            return Err(Error::SlotSize { needed: size, found: slot.len as usize });
        }
        if !model.weights().all(|it| it.values.iter().all(|it| it.iter().all(|x| x.is_finite()))) {
            return Err(Error::NotFinite);
        }
        let serial = match (kept, overwritten) {
            (Ok(kept), _) => kept.serial.wrapping_add(1),
            (Err(_), Err(Error::Flash { .. })) => BLIND_SERIAL,
            (Err(_), _) => 0,
        };
        // Should the other slot read well again some day, it might pass for the later.
        let must_erase_other = kept.is_err_and(hides_a_checkpoint);

        let (size, mut inverted, mut next) = (slot.padded::<F>(size), false, Some(Step::Erase(0)));
        let encode = move || format::encode(model, serial).flat_map(u32::to_le_bytes);
        let mut bytes = encode();
        Ok(iter::from_fn(move || {
            let step = next.take()?;
            let outcome = match step {
                Step::Erase(at) => slot
                    .erase(flash, at)
                    .map(|end| Some(if end < size { Step::Erase(end) } else { Step::Write(0) })),
                Step::Write(at) => slot
                    .write(flash, at..size, &mut bytes, inverted)
                    .map(|end| Some(if end < size { Step::Write(end) } else { Step::ReadBack })),
                Step::ReadBack => {
                    // Twice, since one wrong read can hide a bit that is stuck or weak.
                    let is_ours = |it: Whole| it.serial == serial && expected.accept(it).is_ok();
                    if (0..2).all(|_| slot.content(flash).is_ok_and(is_ours)) {
                        Ok(must_erase_other.then_some(Step::EraseOther))
                    } else {
                        Err(Error::Flash { offset: slot.start })
                    }
                }
                Step::EraseOther => other.erase(flash, 0).map(|_| None),
            };
            if outcome.is_err() && matches!(step, Step::Write(_) | Step::ReadBack) && !inverted {
                (bytes, inverted, next) = (encode(), true, Some(Step::Erase(0)));
                return Some(Ok(()));
            }
            Some(outcome.map(|step| next = step))
        }))
    }

    /// Forgets both checkpoints, so that a factory reset outlasts a power cycle. It erases the first
    /// erase unit of each slot, the latest last: a power cut leaves that one or none.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, or an erase fails.
    pub fn erase<F: NorFlash>(&self, flash: &mut F) -> Result<(), Error> {
        let [(latest, _), (other, _)] = self.survey(flash, None)?;
        [other, latest].into_iter().try_for_each(|slot| slot.erase(flash, 0).map(drop))
    }

    /// Erases all of the slot that `offset` lies in, and reads nothing.
    ///
    /// This is the way out on flash with error correction, where reading a word that a power cut
    /// has torn can raise a fault at every boot. Have the fault's handler note the offset, and
    /// reset. Then call this before loading. The other slot keeps its checkpoint.
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash or does not hold `offset`, or an erase fails.
    pub fn wipe_slot<F: NorFlash>(&self, flash: &mut F, offset: u32) -> Result<(), Error> {
        Slot::around(offset, self.start..self.end, flash)?[0].wipe(flash)
    }

    /// [`wipe_slot`](Self::wipe_slot) for both, where the offset of a fault is not known. A power
    /// cut may leave the older checkpoint, so a factory reset should use [`erase`](Self::erase).
    ///
    /// # Errors
    ///
    /// If the range does not suit the flash, or an erase fails.
    pub fn wipe<F: NorFlash>(&self, flash: &mut F) -> Result<(), Error> {
        Slot::halves(self.start..self.end, flash)?.into_iter().try_for_each(|slot| slot.wipe(flash))
    }

    /// The slot to load or keep, and then the one to overwrite, each with what it holds.
    fn survey<F: NorFlash>(
        &self,
        flash: &mut F,
        expected: Option<Expected>,
    ) -> Result<[(Slot, Content); 2], Error> {
        let [first, second] = Slot::halves(self.start..self.end, flash)?;
        let (a, b) = (first.content(flash), second.content(flash));
        let worth = |content: Content| match content {
            Err(Error::NoCheckpoint) => 0,
            Err(Error::DamagedCheckpoint) => 1,
            // For all we know, a slot that cannot be read is whole.
            Err(_) => 2,
            Ok(it) if expected.is_some_and(|expected| expected.accept(it).is_err()) => 3,
            Ok(_) => 4,
        };
        let keep_first = match (a, b) {
            (Ok(x), Ok(y)) if worth(a) == worth(b) => is_later(x.serial, y.serial),
            _ => worth(a) > worth(b),
        };
        Ok(if keep_first { [(first, a), (second, b)] } else { [(second, b), (first, a)] })
    }
}

/// The next operation of a save. An erase or a write starts this many bytes into the slot.
#[derive(Clone, Copy)]
enum Step {
    Erase(usize),
    Write(usize),
    ReadBack,
    EraseOther,
}

/// Whether a slot that gives this error may have held a checkpoint.
fn hides_a_checkpoint(error: Error) -> bool {
    matches!(error, Error::Flash { .. } | Error::DamagedCheckpoint)
}
