//! The arithmetic of one hidden unit, given its gates and its `tanh`s.

use super::{join, scale, split};

/// `gate * value`, for a value that is an `i16`.
#[inline(always)]
pub fn gated(gate: i32, value: i32) -> i16 {
    ((gate * value) >> 15) as i16
}

/// `n + r * recurrent`
#[inline(always)]
pub fn candidate(n: i32, r: i32, recurrent: i32) -> i32 {
    n.wrapping_add(scale(recurrent, r).wrapping_mul(2))
}

/// `z h + (1 - z) n`. It is rounded, since a gate near one would add up the errors of thousands of
/// steps.
#[inline(always)]
pub fn blended(h: i16, z: i32, n: i32) -> i16 {
    (n + (((i32::from(h) - n) * z + (1 << 14)) >> 15)) as i16
}

/// Half of `f c + i g`.
#[inline(always)]
pub fn half_cell(c: [i16; 2], f: i32, i: i32, g: i32) -> i32 {
    scale(join(c), f) + ((i * g) >> 12)
}

/// The cell state of which that is half.
#[inline(always)]
pub fn cell(half: i32) -> [i16; 2] {
    split(half.saturating_add(half))
}

/// That cell state as a sum, for `tanh`.
#[inline(always)]
pub fn cell_sum(half: i32) -> i32 {
    half >> 6
}
