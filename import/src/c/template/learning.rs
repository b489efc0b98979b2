// What the functions of trainable models share. The headers say what each type means.

use core::ffi::c_void;

use ::embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use elman::Error;
use elman::train::checkpoint::{Loaded, Slots};
use elman::train::{Adam, Fraction, Momentum, Parameters, Positive, Sgd};

/// `elman_status`.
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
            Err(_) => Self::FlashFault,
        }
    }

    fn of_learning(result: Result<f32, Error>, loss: &mut MaybeUninit<f32>) -> Self {
        Self::of(result.map(|value| loss.write(value)))
    }

    fn of_load(result: Result<Loaded, Error>) -> Self {
        if let Ok(Loaded::Fallback(_)) = result { Self::Fallback } else { Self::of(result) }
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

/// `elman_loss`, for the model's type of output. That is floats with nothing between them.
type Loss<Y> = extern "C" fn(*mut c_void, u32, &Y, &mut Y) -> f32;

/// `elman_optimizer`.
#[repr(C)]
struct Optimizer {
    rate: f32,
    weight_decay: f32,
    clip: f32,
    batch: u32,
    momentum: f32,
    beta2: f32,
    epsilon: f32,
}

/// `$kind` with the settings that all optimizers have. It returns `None` if one is out of range.
macro_rules! with_settings {
    ($kind:ident, $it:ident) => {{
        let optional =
            |value| if value == 0.0 { Some(None) } else { Positive::new(value).map(Some) };
        let plain = $kind::new(Positive::new($it.rate)?).clip(optional($it.clip)?);
        let plain = plain.batch($it.batch as usize);
        optional($it.weight_decay)?.map_or(plain, |decay| plain.weight_decay(decay))
    }};
}

impl Optimizer {
    fn sgd(&self) -> Option<Sgd> {
        Some(with_settings!(Sgd, self))
    }

    fn momentum(&self) -> Option<Momentum> {
        Some(self.sgd()?.momentum(Fraction::new(self.momentum)?))
    }

    fn adam(&self) -> Option<Adam> {
        let adam = with_settings!(Adam, self).epsilon(Positive::new(self.epsilon)?);
        Some(adam.betas(Fraction::new(self.momentum)?, Fraction::new(self.beta2)?))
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
    /// Has `work` use the two slots, of which a checkpoint needs the first `SLOT` bytes.
    fn with<const SLOT: u32>(
        &self,
        work: impl FnOnce(Slots, &mut Driver<'_, SLOT>) -> Status,
    ) -> Status {
        let end = u64::from(self.start) + 2 * u64::from(self.slot_bytes);
        if self.slot_bytes < SLOT || end > 1 << 32 {
            return Status::BadSlots;
        }
        work(Slots::new(0..2 * SLOT), &mut Driver(self))
    }
}

/// A [`NorFlash`] has its units in its type, and C's flash does not. So this one is just the first
/// `SLOT` bytes of each slot, as two erase units.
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
        Self::outcome(read(context, self.outer(offset), bytes.as_mut_ptr(), bytes.len() as u32))
    }

    fn capacity(&self) -> usize {
        2 * SLOT as usize
    }
}

impl<const SLOT: u32> NorFlash for Driver<'_, SLOT> {
    /// The largest that `Slots` takes, and a multiple of the other usual ones.
    const WRITE_SIZE: usize = 512;
    const ERASE_SIZE: usize = SLOT as usize;

    fn erase(&mut self, from: u32, _: u32) -> Result<(), Self::Error> {
        let Flash { erase, context, slot_bytes, .. } = *self.0;
        Self::outcome(erase(context, self.outer(from), slot_bytes))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let Flash { write, context, .. } = *self.0;
        Self::outcome(write(context, self.outer(offset), bytes.as_ptr(), bytes.len() as u32))
    }
}
