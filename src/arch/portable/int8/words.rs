//! Words seen as narrower integers, so that one aligned buffer can hold every width.

use core::slice;

/// The words' memory, as twice as many `i16`s.
pub const fn halves_mut(words: &mut [i32]) -> &mut [i16] {
    // SAFETY: the same bytes under the same borrow, less aligned; any bits are valid in both types.
    unsafe { slice::from_raw_parts_mut(words.as_mut_ptr().cast(), 2 * words.len()) }
}

/// The words' memory, as four times as many `i8`s.
pub const fn bytes_mut(words: &mut [i32]) -> &mut [i8] {
    // SAFETY: the same bytes under the same borrow, less aligned; any bits are valid in both types.
    unsafe { slice::from_raw_parts_mut(words.as_mut_ptr().cast(), 4 * words.len()) }
}

/// [`halves_mut`], to read.
pub const fn as_halves(words: &[i32]) -> &[i16] {
    // SAFETY: as in `halves_mut`.
    unsafe { slice::from_raw_parts(words.as_ptr().cast(), 2 * words.len()) }
}

/// [`bytes_mut`], to read.
pub const fn as_bytes(words: &[i32]) -> &[i8] {
    // SAFETY: as in `bytes_mut`.
    unsafe { slice::from_raw_parts(words.as_ptr().cast(), 4 * words.len()) }
}

/// The word that two halves make in memory.
#[inline(always)]
pub fn join(halves: [i16; 2]) -> i32 {
    let [[a, b], [c, d]] = [halves[0].to_ne_bytes(), halves[1].to_ne_bytes()];
    i32::from_ne_bytes([a, b, c, d])
}

/// The inverse of [`join`].
#[inline(always)]
pub fn split(word: i32) -> [i16; 2] {
    let [a, b, c, d] = word.to_ne_bytes();
    [i16::from_ne_bytes([a, b]), i16::from_ne_bytes([c, d])]
}
