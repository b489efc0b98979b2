
// What trainable and updatable models share. The headers say what each type means.

use core::ffi::c_void;

use ::embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use elman::Error;

/// `elman_status`.
#[allow(dead_code)]
#[repr(i32)]
enum Status {
    Ok = 0,
    Fallback = 1,
    BadLabel = -1,
    WindowTooLong = -2,
    BadOptimizer = -3,
    NotFinite = -4,
    NoCheckpoint = -5,
    DamagedCheckpoint = -6,
    ForeignCheckpoint = -7,
    BadSlots = -8,
    FlashFault = -9,
    NoImage = -10,
    DamagedImage = -11,
    ForeignImage = -12,
    ImageVersion = -13,
    ImageCore = -14,
    Misaligned = -15,
    DownloadOver = -16,
}

impl Status {
    fn of<T>(result: Result<T, Error>) -> Self {
        match result {
            Ok(_) => Self::Ok,
            Err(Error::Label { .. }) => Self::BadLabel,
            Err(Error::TapeFull { .. }) => Self::WindowTooLong,
            Err(Error::NotFinite) => Self::NotFinite,
            Err(Error::NoCheckpoint) => Self::NoCheckpoint,
            Err(Error::DamagedCheckpoint) => Self::DamagedCheckpoint,
            Err(Error::ForeignCheckpoint | Error::CheckpointVersion { .. }) => {
                Self::ForeignCheckpoint
            }
            Err(Error::SlotRange { .. } | Error::SlotSize { .. }) => Self::BadSlots,
            Err(Error::NoImage) => Self::NoImage,
            Err(Error::DamagedImage) => Self::DamagedImage,
            Err(Error::ForeignImage) => Self::ForeignImage,
            Err(Error::ImageVersion { .. }) => Self::ImageVersion,
            Err(Error::ImageCore { .. }) => Self::ImageCore,
            Err(Error::Misaligned { .. }) => Self::Misaligned,
            Err(Error::Length { of: elman::Operand::Data, .. }) => Self::DownloadOver,
            Err(_) => Self::FlashFault,
        }
    }
}

/// An array that C passes as a pointer, and then its length.
#[repr(transparent)]
struct Items<T>(*const T);

impl<T> Items<T> {
    fn first(&self, count: u32) -> &[T] {
        // SAFETY: the header asks for a pointer that is not null, to `count` items.
        unsafe { core::slice::from_raw_parts(self.0, count as usize) }
    }
}

/// `elman_flash`.
#[repr(C)]
struct Flash {
    read: extern "C" fn(*mut c_void, u32, *mut u8, u32) -> bool,
    write: extern "C" fn(*mut c_void, u32, *const u8, u32) -> bool,
    erase: extern "C" fn(*mut c_void, u32, u32) -> bool,
    context: *mut c_void,
    start: u32,
    slot_bytes: u32,
}

impl Flash {
    /// Its driver, if its slots have `least` bytes.
    fn driver<const SLOT: u32>(&self, least: u32) -> Result<Driver<'_, SLOT>, Error> {
        let end = u64::from(self.start) + 2 * u64::from(self.slot_bytes);
        let (needed, found) = (least.max(WRITE_BYTES as u32) as usize, self.slot_bytes as usize);
        let fits = needed <= found && end <= 1 << 32;
        fits.then_some(Driver(self)).ok_or(Error::SlotSize { needed, found })
    }
}

/// The largest unit that the library takes, and a multiple of the other usual ones.
const WRITE_BYTES: usize = 512;

/// A [`NorFlash`] has its units in its type, and C's flash does not. So this one is just the first
/// `SLOT` bytes of each slot, as two erase units. What a slot lacks of those cannot be reached.
struct Driver<'a, const SLOT: u32>(&'a Flash);

impl<const SLOT: u32> Driver<'_, SLOT> {
    /// Where C's flash has `offset`.
    fn outer(&self, offset: u32) -> u32 {
        self.0.start + offset / SLOT * self.0.slot_bytes + offset % SLOT
    }

    /// An offset in the same slot as C's `offset`, or in neither.
    fn inner(&self, offset: u32) -> u32 {
        let slot =
            offset.checked_sub(self.0.start).and_then(|it| it.checked_div(self.0.slot_bytes));
        slot.map_or(u32::MAX, |slot| slot.saturating_mul(SLOT))
    }

    /// The same for `len` bytes, if the slot has them.
    fn within(&self, offset: u32, len: usize) -> Result<u32, NorFlashErrorKind> {
        let fits = (offset % SLOT) as usize + len <= self.0.slot_bytes as usize;
        fits.then(|| self.outer(offset)).ok_or(NorFlashErrorKind::OutOfBounds)
    }

    fn outcome(went_well: bool) -> Result<(), NorFlashErrorKind> {
        went_well.then_some(()).ok_or(NorFlashErrorKind::Other)
    }
}

impl<const SLOT: u32> ErrorType for Driver<'_, SLOT> {
    type Error = NorFlashErrorKind;
}

impl<const SLOT: u32> ReadNorFlash for Driver<'_, SLOT> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        let Flash { read, context, .. } = *self.0;
        let offset = self.within(offset, bytes.len())?;
        Self::outcome(read(context, offset, bytes.as_mut_ptr(), bytes.len() as u32))
    }

    fn capacity(&self) -> usize {
        2 * SLOT as usize
    }
}

impl<const SLOT: u32> NorFlash for Driver<'_, SLOT> {
    const WRITE_SIZE: usize = WRITE_BYTES;
    const ERASE_SIZE: usize = SLOT as usize;

    fn erase(&mut self, from: u32, _: u32) -> Result<(), Self::Error> {
        let Flash { erase, context, slot_bytes, .. } = *self.0;
        Self::outcome(erase(context, self.outer(from), slot_bytes))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let Flash { write, context, .. } = *self.0;
        let offset = self.within(offset, bytes.len())?;
        Self::outcome(write(context, offset, bytes.as_ptr(), bytes.len() as u32))
    }
}
