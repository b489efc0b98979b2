//! A NOR flash whose power can be cut, whose reads and cells can go wrong, and which panics if it
//! is misused.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use embedded_storage::nor_flash::{self, ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

type Outcome = Result<(), NorFlashErrorKind>;

/// What a cut leaves of the bytes that its operation had not finished.
#[derive(Clone, Copy, Debug)]
pub enum Remains {
    Untouched,
    /// Some of each byte's bits have changed.
    Half,
    /// They cannot be read until they are erased, as with error correction.
    Unreadable,
}

/// What goes wrong with one read.
#[derive(Clone, Copy, Debug)]
pub enum Glitch {
    /// It gives an error, and leaves rubbish in the buffer.
    Fails,
    /// It flips this bit, counting round and round the buffer.
    Flips(usize),
    /// It gives this value for every byte, as a serial flash does that has missed its command.
    Fills(u8),
}

#[derive(Clone)]
pub struct Flash<const READ: usize, const WRITE: usize, const ERASE: usize> {
    pub bytes: Vec<u8>,
    pub unreadable: Vec<bool>,
    written: Vec<bool>,
    /// How many more bytes can change before the power is cut.
    pub power: usize,
    pub remains: Remains,
    /// How many more reads succeed.
    pub reads: usize,
    /// A glitch, after this many more reads.
    pub glitch: Option<(usize, Glitch)>,
    /// After this many more reads, this byte can never be read again.
    pub dies: Option<(usize, usize)>,
    /// Whether erased bytes cannot be read, as on an LPC55.
    pub erased_is_unreadable: bool,
    /// The number of a bit that always has this value.
    pub stuck: Option<(usize, bool)>,
    /// Each erase and write so far, by its length.
    pub operations: Vec<usize>,
}

impl<const READ: usize, const WRITE: usize, const ERASE: usize> Flash<READ, WRITE, ERASE> {
    pub fn blank(len: usize) -> Self {
        Self {
            bytes: vec![0xff; len],
            unreadable: vec![false; len],
            written: vec![false; len],
            power: usize::MAX,
            remains: Remains::Untouched,
            reads: usize::MAX,
            glitch: None,
            dies: None,
            erased_is_unreadable: false,
            stuck: None,
            operations: Vec::new(),
        }
    }

    /// Sets each byte of `range` to `value` of its offset there, while the power lasts.
    fn change(&mut self, range: Range<usize>, value: impl Fn(usize) -> u8) -> Outcome {
        self.operations.push(range.len());
        let done = range.len().min(self.power);
        self.power -= done;
        for (i, at) in range.clone().enumerate() {
            match self.remains {
                _ if i < done => (self.bytes[at], self.unreadable[at]) = (value(i), false),
                Remains::Untouched => (),
                Remains::Half => self.bytes[at] ^= (self.bytes[at] ^ value(i)) & 0x5a,
                Remains::Unreadable => self.unreadable[at] = true,
            }
        }
        if let Some((bit, value)) = self.stuck {
            let byte = &mut self.bytes[bit / 8];
            *byte = *byte & !(1 << (bit % 8)) | u8::from(value) << (bit % 8);
        }
        if done == range.len() { Ok(()) } else { Err(NorFlashErrorKind::Other) }
    }
}

impl<const R: usize, const W: usize, const E: usize> ErrorType for Flash<R, W, E> {
    type Error = NorFlashErrorKind;
}

impl<const R: usize, const W: usize, const E: usize> ReadNorFlash for Flash<R, W, E> {
    const READ_SIZE: usize = R;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Outcome {
        nor_flash::check_read(self, offset, bytes.len()).unwrap();
        self.reads = self.reads.checked_sub(1).ok_or(NorFlashErrorKind::Other)?;
        let range = offset as usize..offset as usize + bytes.len();
        let glitch = self.glitch.take_if(|(after, _)| *after == 0).map(|(_, glitch)| glitch);
        if let Some((after, _)) = &mut self.glitch {
            *after -= 1;
        }
        match &mut self.dies {
            Some((0, at)) => self.unreadable[*at] = true,
            Some((after, _)) => *after -= 1,
            None => {}
        }
        let is_erased = self.erased_is_unreadable && self.written[range.clone()].contains(&false);
        bytes.fill(0x5a);
        match glitch {
            Some(Glitch::Fills(value)) => bytes.fill(value),
            Some(Glitch::Fails) => return Err(NorFlashErrorKind::Other),
            _ if is_erased || self.unreadable[range.clone()].contains(&true) => {
                return Err(NorFlashErrorKind::Other);
            }
            _ => bytes.copy_from_slice(&self.bytes[range]),
        }
        if let Some(Glitch::Flips(bit)) = glitch {
            bytes[bit / 8 % bytes.len()] ^= 1 << (bit % 8);
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.bytes.len()
    }
}

impl<const R: usize, const W: usize, const E: usize> NorFlash for Flash<R, W, E> {
    const WRITE_SIZE: usize = W;
    const ERASE_SIZE: usize = E;

    fn erase(&mut self, from: u32, to: u32) -> Outcome {
        nor_flash::check_erase(self, from, to).unwrap();
        self.change(from as usize..to as usize, |_| 0xff)?;
        self.written[from as usize..to as usize].fill(false);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Outcome {
        nor_flash::check_write(self, offset, bytes.len()).unwrap();
        let range = offset as usize..offset as usize + bytes.len();
        assert!(!self.written[range.clone()].contains(&true), "{offset:#x} is written twice");
        self.written[range.clone()].fill(true);
        self.change(range, |i| bytes[i])
    }
}
