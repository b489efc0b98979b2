//! The integer cells' element-wise kernels, eight units at a time. The compiler makes no vectors of
//! the portable loops, because of their table. Here a back end looks eight values up at once, and the
//! arithmetic around that is the portable code's own, on arrays.

use core::array::from_fn;

use crate::arch::portable::Portable;
use crate::arch::portable::int8::{self as portable, Int8, gate, narrow, unit};

pub const LANES: usize = 8;

pub trait Gates: Copy {
    /// The portable `tanh` of each sum.
    #[inline(always)]
    fn tanh(self, sums: [i32; LANES]) -> [i32; LANES] {
        sums.map(portable::tanh)
    }

    #[inline(always)]
    fn sigmoid(self, sums: [i32; LANES]) -> [i32; LANES] {
        self.tanh(sums).map(gate)
    }
}

/// The whole vectors of the first `len` values, and the others after those.
#[inline(always)]
fn cut<T>(values: &[T], len: usize) -> (&[[T; LANES]], &[T]) {
    values.get(..len).unwrap_or_default().as_chunks()
}

#[inline(always)]
fn cut_mut<T>(values: &mut [T], len: usize) -> (&mut [[T; LANES]], &mut [T]) {
    values.get_mut(..len).unwrap_or_default().as_chunks_mut()
}

#[inline(always)]
pub fn squash(k: impl Gates, sums: &[i32], h: &mut [i16]) {
    let len = h.len().min(sums.len());
    let (sums, h) = (cut(sums, len), cut_mut(h, len));
    for (h, sums) in h.0.iter_mut().zip(sums.0) {
        *h = k.tanh(*sums).map(|tanh| tanh as i16);
    }
    Portable.squash(sums.1, h.1);
}

#[inline(always)]
pub fn tanh_each(k: impl Gates, values: &mut [i16]) {
    let (vectors, rest) = values.as_chunks_mut();
    for values in vectors {
        *values = k.tanh(values.map(i32::from)).map(|tanh| tanh as i16);
    }
    Portable.tanh_each(rest);
}

#[inline(always)]
pub fn sigmoid_each(k: impl Gates, values: &mut [i16]) {
    let (vectors, rest) = values.as_chunks_mut();
    for values in vectors {
        *values = k.sigmoid(values.map(i32::from)).map(narrow);
    }
    Portable.sigmoid_each(rest);
}

#[inline(always)]
pub fn reset_before(k: impl Gates, r: &[i32], h: &[i16], reset: &mut [i16]) {
    let len = h.len().min(r.len()).min(reset.len());
    let (r, h, reset) = (cut(r, len), cut(h, len), cut_mut(reset, len));
    for ((reset, r), h) in reset.0.iter_mut().zip(r.0).zip(h.0) {
        let r = k.sigmoid(*r);
        *reset = from_fn(|lane| unit::gated(r[lane], h[lane].into()));
    }
    Portable.reset_before(r.1, h.1, reset.1);
}

#[inline(always)]
pub fn reset_after(k: impl Gates, r: &[i32], recurrent: &[i32], n: &mut [i32]) {
    let len = n.len().min(r.len()).min(recurrent.len());
    let (r, recurrent, n) = (cut(r, len), cut(recurrent, len), cut_mut(n, len));
    for ((n, r), recurrent) in n.0.iter_mut().zip(r.0).zip(recurrent.0) {
        let r = k.sigmoid(*r);
        *n = from_fn(|lane| unit::candidate(n[lane], r[lane], recurrent[lane]));
    }
    Portable.reset_after(r.1, recurrent.1, n.1);
}

#[inline(always)]
pub fn blend(k: impl Gates, z: &[i32], n: &[i32], h: &mut [i16]) {
    let len = h.len().min(z.len()).min(n.len());
    let (z, n, h) = (cut(z, len), cut(n, len), cut_mut(h, len));
    for ((h, z), n) in h.0.iter_mut().zip(z.0).zip(n.0) {
        let (z, n) = (k.sigmoid(*z), k.tanh(*n));
        *h = from_fn(|lane| unit::blended(h[lane], z[lane], n[lane]));
    }
    Portable.blend(z.1, n.1, h.1);
}

#[inline(always)]
pub fn remember(k: impl Gates, gates: [&[i32]; 4], c: &mut [[i16; 2]], h: &mut [i16]) {
    let len = gates.iter().fold(h.len().min(c.len()), |len, gate| len.min(gate.len()));
    let ([i, o, f, g], c, h) = (gates.map(|gate| cut(gate, len)), cut_mut(c, len), cut_mut(h, len));
    for (((((h, c), i), o), f), g) in h.0.iter_mut().zip(c.0).zip(i.0).zip(o.0).zip(f.0).zip(g.0) {
        let (i, o, f, g) = (k.sigmoid(*i), k.sigmoid(*o), k.sigmoid(*f), k.tanh(*g));
        let half: [i32; LANES] =
            from_fn(|lane| unit::half_cell(c[lane], f[lane], i[lane], g[lane]));
        *c = half.map(unit::cell);
        let squashed = k.tanh(half.map(unit::cell_sum));
        *h = from_fn(|lane| unit::gated(o[lane], squashed[lane]));
    }
    Portable.remember([i.1, o.1, f.1, g.1], c.1, h.1);
}
