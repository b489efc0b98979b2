//! The words of a checkpoint, written and read one at a time.

use core::iter;

use crc::Digest;

use crate::{
    Error,
    flash::CRC,
    train::{Parameters, Weights, WeightsMut},
};

pub(super) const MAGIC: u32 = u32::from_le_bytes(*b"ELMN");
const VERSION: u32 = 1;
/// The words before the body.
const HEADER: usize = 5;
/// The place in the header of the number of words in the body.
pub(super) const BODY_LEN_AT: usize = 2;

/// Where words are read from. It ends early if it fails.
pub(super) type Words<'a> = dyn Iterator<Item = u32> + 'a;

/// Words, with the CRC of those that have passed.
struct Checked<I> {
    words: I,
    crc: Digest<'static, u32>,
}

impl<I: Iterator<Item = u32>> Checked<I> {
    fn new(words: I) -> Self {
        Self { words, crc: CRC.digest() }
    }

    fn crc(&self) -> u32 {
        self.crc.clone().finalize()
    }

    /// Whether the next word is the CRC of those before it.
    fn is_sealed(&mut self) -> bool {
        self.words.next() == Some(self.crc())
    }
}

impl<I: Iterator<Item = u32>> Iterator for Checked<I> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.words.next().inspect(|word| self.crc.update(&word.to_le_bytes()))
    }
}

/// What the header of a model's checkpoints must say.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    body: u32,
    fingerprint: u32,
    /// The fingerprint under [`Parameters::FORMER_ID`].
    former: Option<u32>,
}

fn fingerprint(model: &impl Parameters, id: u32) -> u32 {
    let mut crc = CRC.digest();
    crc.update(&id.to_le_bytes());
    for Weights { shape, .. } in model.weights() {
        for word in [shape.role as usize, shape.gates, shape.units, shape.columns] {
            crc.update(&(word as u32).to_le_bytes());
        }
    }
    crc.finalize()
}

impl Expected {
    pub(super) fn of<M: Parameters>(model: &M) -> Self {
        let mut body = 0_u32;
        for Weights { values: [weights, bias], .. } in model.weights() {
            body = body.saturating_add((1 + weights.len() + bias.len()) as u32);
        }
        let former = M::FORMER_ID.map(|id| fingerprint(model, id));
        Self { body, fingerprint: fingerprint(model, M::ID), former }
    }

    /// The bytes in a checkpoint.
    pub(super) fn size(self) -> usize {
        size(self.body)
    }

    /// Whether the model can load a checkpoint.
    pub(super) fn accept(self, found: Whole) -> Result<(), Error> {
        let is_known =
            found.fingerprint == self.fingerprint || Some(found.fingerprint) == self.former;
        if found.version != VERSION {
            Err(Error::CheckpointVersion { found: found.version })
        } else if found.body != self.body || !is_known {
            Err(Error::ForeignCheckpoint)
        } else if !found.finite {
            Err(Error::NotFinite)
        } else {
            Ok(())
        }
    }
}

/// The bytes in a checkpoint whose body has this many words.
pub(super) const fn size(body: u32) -> usize {
    (body as usize).saturating_add(HEADER + 1).saturating_mul(size_of::<u32>())
}

/// A checkpoint that has passed its CRC, of whichever model and version.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    version: u32,
    body: u32,
    pub(super) serial: u32,
    fingerprint: u32,
    finite: bool,
}

/// Reads a checkpoint to its end.
pub(super) fn verify(words: &mut Words<'_>) -> Result<Whole, Error> {
    let mut words = Checked::new(words);
    if words.next() != Some(MAGIC) {
        return Err(Error::NoCheckpoint);
    }
    let mut next = || words.next().ok_or(Error::DamagedCheckpoint);
    let (version, body, serial, fingerprint) = (next()?, next()?, next()?, next()?);
    let mut finite = true;
    for _ in 0..body {
        finite &= f32::from_bits(next()?).is_finite();
    }
    let whole = Whole { version, body, serial, fingerprint, finite };
    if words.is_sealed() { Ok(whole) } else { Err(Error::DamagedCheckpoint) }
}

pub(super) fn encode(model: &impl Parameters, serial: u32) -> impl Iterator<Item = u32> {
    let Expected { body, fingerprint, .. } = Expected::of(model);
    let header: [u32; HEADER] = [MAGIC, VERSION, body, serial, fingerprint];
    let body = model.weights().flat_map(|Weights { shape, values: [weights, bias], unbiased }| {
        let values = shape.onnx_order().filter_map(|at| weights.get(at)).chain(bias);
        iter::once(u32::from(!unbiased)).chain(values.map(|value| value.to_bits()))
    });
    let (mut words, mut sealed) = (Checked::new(header.into_iter().chain(body)), false);
    iter::from_fn(move || {
        words.next().or_else(|| (!core::mem::replace(&mut sealed, true)).then(|| words.crc()))
    })
}

/// Loads a checkpoint that has been verified. `None` if it did not read the same this time.
pub(super) fn decode(model: &mut impl Parameters, words: &mut Words<'_>) -> Option<()> {
    let mut words = Checked::new(words);
    words.nth(HEADER - 1)?;
    for WeightsMut { shape, values: [weights, bias], unbiased, keeps_bias } in model.weights_mut() {
        let has_bias = words.next()? != 0;
        *unbiased = !(has_bias || keeps_bias);
        for at in shape.onnx_order() {
            *weights.get_mut(at)? = f32::from_bits(words.next()?);
        }
        for bias in bias {
            let word = words.next()?;
            *bias = if has_bias { f32::from_bits(word) } else { 0.0 };
        }
    }
    words.is_sealed().then_some(())
}
