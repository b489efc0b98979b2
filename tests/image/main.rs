//! `elman::image`, on images that are made here. The importer's tests have those of `elman pack`.

mod open;
mod slots;

use elman::image::Updatable;

/// Bytes that start where any model may.
#[repr(C, align(64))]
struct Aligned([u8; 1 << 14]);

fn aligned(bytes: &[u8]) -> Box<Aligned> {
    let mut all = Box::new(Aligned([0xff; _]));
    all.0[..bytes.len()].copy_from_slice(bytes);
    all
}

/// The number of this target in a header.
const CORE: u32 = if cfg!(simd) { 4 } else { 0 };

/// An image of `M`, as `docs/updates.md` describes it.
fn image<M: Updatable>(body: &[u8]) -> Vec<u8> {
    let header = [u32::from_le_bytes(*b"ELMI"), 0x0001_0001, CORE, M::ID, body.len() as u32];
    let mut image = header.map(u32::to_le_bytes).concat();
    image.resize(64, 0);
    image.extend(body);
    image.extend([0; 4]);
    sealed(image)
}

/// `image` with a CRC that is right.
fn sealed(mut image: Vec<u8>) -> Vec<u8> {
    let (rest, crc) = image.split_last_chunk_mut().unwrap();
    *crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(rest).to_le_bytes();
    image
}

/// A model that takes two erases and three writes.
#[derive(Debug, PartialEq)]
struct Numbers<const ID: u32 = 7> {
    words: [u32; 120],
}

elman::plain!([const ID: u32] Numbers<ID> { words });

impl<const ID: u32> Updatable for Numbers<ID> {
    const ID: u32 = ID;
}

impl<const ID: u32> Numbers<ID> {
    fn new(seed: u32) -> Self {
        Self { words: std::array::from_fn(|at| (seed + 1).wrapping_mul(0x9e37_79b9) ^ at as u32) }
    }

    fn image(seed: u32) -> Vec<u8> {
        image::<Self>(&Self::new(seed).words.map(u32::to_le_bytes).concat())
    }
}
