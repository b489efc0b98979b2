//! Fixed-point arithmetic on one value.

use crate::arch::exact;

/// `tanh` from -8 to 8 in segments of 1/16. An entry's high half is the value at the segment's
/// start, and its low half the rise to the next, both in units of 2⁻¹⁵.
pub static TANH: [i32; 256] = {
    const fn at(segment: usize) -> i32 {
        let value = 32768.0 * exact::tanh(segment as f64 / 16.0 - 8.0);
        (value + 0.5_f64.copysign(value)) as i16 as i32
    }
    let mut table = [0; 256];
    let (mut segment, mut start) = (0, at(0));
    while segment < table.len() {
        let end = at(segment + 1);
        table[segment] = start << 16 | (end - start);
        (segment, start) = (segment + 1, end);
    }
    table
};

/// Saturates to an `i16`.
#[inline(always)]
pub fn narrow(value: i32) -> i16 {
    // `clamp` could panic.
    value.max(i16::MIN.into()).min(i16::MAX.into()) as i16
}

/// `value * factor / 2¹⁶`, rounded down, for a factor from 0 to 2¹⁵.
#[inline(always)]
pub fn scale(value: i32, factor: i32) -> i32 {
    // In two halves, since a Cortex-M0 has no 64-bit product.
    (value >> 16) * factor + (((value & 0xffff) * factor) >> 16)
}

/// `tanh(sum / 2¹²)` in units of 2⁻¹⁵, within 4.3e-4. It fits an `i16`.
#[inline(always)]
pub fn tanh(sum: i32) -> i32 {
    let x = i32::from(narrow(sum));
    let entry = TANH.get(((x >> 8) + 128) as usize).copied().unwrap_or_default();
    (entry + ((i32::from(entry as i16) * (x & 0xff)) << 8)) >> 16
}

/// `σ(sum / 2¹¹)` in units of 2⁻¹⁵, from `σ(2x) = (1 + tanh x) / 2`. It reaches both zero and one,
/// so a saturated gate shuts fully or loses nothing.
#[inline(always)]
pub fn sigmoid(sum: i32) -> i32 {
    gate(tanh(sum))
}

/// `(1 + tanh) / 2`
#[inline(always)]
pub fn gate(tanh: i32) -> i32 {
    (tanh + 0x8001) >> 1
}
