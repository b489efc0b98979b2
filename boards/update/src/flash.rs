//! A part of the memory that holds the program, as a NOR flash whose power can be cut.
//!
//! The micro:bit's is written through the nRF51's flash controller, which QEMU emulates. The other
//! boards keep their programs in RAM.

use core::{ptr, slice};

use elman::image::{Slots, Stored};
use embedded_storage::nor_flash::{self, ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

/// Past the program. The M55 has less memory here, and its program elsewhere.
const START: usize = if matches!(env!("CORE").as_bytes(), b"m55") { 0x4_0000 } else { 0xC_0000 };
const SIZE: usize = 32 * 1024;
const PAGE: usize = 1024;

const IS_NRF51: bool = matches!(env!("CORE").as_bytes(), b"m0");
/// The controller's registers. `CONFIG` is 0 to read, 1 to write and 2 to erase.
const READY: usize = 0x4001_E400;
const CONFIG: usize = 0x4001_E504;
const ERASEPAGE: usize = 0x4001_E508;

pub const SLOTS: Slots = Slots::new(0..SIZE as u32);

#[derive(Default)]
pub struct Flash {
    /// The erases and writes that are left before the power fails, if it is to.
    pub power: Option<u32>,
}

/// The bytes of an image, where they lie.
pub fn mapped(stored: Stored) -> &'static [u8] {
    let range = stored.range();
    // SAFETY: this is flash, and no download goes to the slot that is running.
    unsafe {
        slice::from_raw_parts(
            ptr::with_exposed_provenance(START + range.start as usize),
            range.len(),
        )
    }
}

fn load(address: usize) -> u32 {
    // SAFETY: each caller gives a register, or a word of the slots.
    unsafe { ptr::with_exposed_provenance::<u32>(address).read_volatile() }
}

fn store(address: usize, word: u32) {
    // SAFETY: as above.
    unsafe { ptr::with_exposed_provenance_mut::<u32>(address).write_volatile(word) }
}

/// Has the nRF51's controller take `word` in this `mode`.
fn command(mode: u32, address: usize, word: u32) {
    store(CONFIG, mode);
    store(address, word);
    while load(READY) == 0 {}
    store(CONFIG, 0);
}

impl Flash {
    /// Spends an operation's power. If that is the last, the operation stops half way.
    fn spend(&mut self, len: usize) -> (usize, Result<(), NorFlashErrorKind>) {
        if self.power == Some(0) {
            return (len / 2, Err(NorFlashErrorKind::Other));
        }
        self.power = self.power.map(|left| left - 1);
        (len, Ok(()))
    }
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 4;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        nor_flash::check_read(self, offset, bytes.len())?;
        for (word, address) in
            bytes.as_chunks_mut().0.iter_mut().zip((START + offset as usize..).step_by(4))
        {
            *word = load(address).to_ne_bytes();
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        SIZE
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        nor_flash::check_erase(self, from, to)?;
        let (pages, outcome) = self.spend((to - from) as usize / PAGE);
        for page in (START + from as usize..).step_by(PAGE).take(pages) {
            match IS_NRF51 {
                true => command(2, ERASEPAGE, page as u32),
                false => (page..page + PAGE).step_by(4).for_each(|address| store(address, !0)),
            }
        }
        outcome
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        nor_flash::check_write(self, offset, bytes.len())?;
        let (len, outcome) = self.spend(bytes.len());
        for (&word, address) in
            bytes[..len].as_chunks().0.iter().zip((START + offset as usize..).step_by(4))
        {
            match IS_NRF51 {
                true => command(1, address, u32::from_ne_bytes(word)),
                false => store(address, load(address) & u32::from_ne_bytes(word)),
            }
        }
        outcome
    }
}
