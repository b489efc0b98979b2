//! The integer kernels for Helium.
//!
//! The element-wise loops work on four `i32` lanes, as the portable code does on one, and predicate
//! their tails. Instructions take turns among the memory, multiply and integer pipes, which overlap;
//! that is why some shifts are written as multiplications.
//!
//! A load that widens or a store that narrows takes only a low register, so those are named: `h` is
//! always in r0.

mod conv;
#[cfg(backend = "helium")]
pub(crate) mod convert;
mod product;

use super::{Helium, helium_asm};
use crate::arch::Scratch;
use crate::arch::portable::int8::{Int8, Matrix, Onto, TANH};

/// Runs the lines over `$len` elements, four at a time, with the operands that [`tanh`] and
/// [`sigmoid`] need. Values are in q0 and q1, and q2 and q3 are temporary.
macro_rules! each_four {
    ($len:expr, $($line:expr),+ ; $($operands:tt)*) => {
        helium_asm!(
            "wlstp.32 lr, {len}, 3f",
            "2:",
            $($line),+,
            "letp lr, 2b",
            "3: /* {shift_16} {shift_17} */";
            $($operands)*
            table = in(reg) TANH.as_ptr().wrapping_add(TANH.len() / 2),
            // `vqdmulh` by 2^(31 - n) shifts right by n.
            shift_16 = in(reg) 1 << 15,
            shift_17 = in(reg) 1 << 14,
            shift_24 = in(reg) 1 << 7,
            len = in(reg) $len,
        )
    };
}

/// Leaves the portable `tanh` of `$q` in the high half of each of its lanes.
#[rustfmt::skip]
macro_rules! interpolate {
    ($q:literal) => { concat!(
        "vqshl.s32 ", $q, ", ", $q, ", #16\n",
        "vqdmulh.s32 q2, ", $q, ", {shift_24}\n", // the segment, from -128 to 127
        "vldrw.u32 q3, [{table}, q2, uxtw #2]\n",
        "vshr.u32 ", $q, ", ", $q, ", #8\n", // The low half is the place in the segment.
        "vmullb.u16 q2, q3, ", $q, "\n",
        "vadd.i32 ", $q, ", q2, q3\n",
    ) };
}

/// The portable `tanh`, in place.
macro_rules! tanh {
    ($q:literal) => {
        concat!(interpolate!($q), "vqdmulh.s32 ", $q, ", ", $q, ", {shift_16}")
    };
}

/// The portable `sigmoid`, in place. `shift_17` is also one half.
#[rustfmt::skip]
macro_rules! sigmoid {
    ($q:literal) => { concat!(
        interpolate!($q),
        "vqrdmulh.s32 ", $q, ", ", $q, ", {shift_17}\n",
        "vadd.i32 ", $q, ", ", $q, ", {shift_17}",
    ) };
}

impl Int8 for Helium {
    #[inline(always)]
    fn product<'s, const COARSE: bool>(
        self,
        matrix: Matrix<'_>,
        x: &[i16],
        onto: Onto<'_, 's>,
    ) -> &'s mut [i32] {
        // SAFETY: `product` writes every sum.
        unsafe { onto.write_with(matrix, x, product::product::<COARSE>) }
    }

    #[inline(always)]
    fn sized_product<'s, const COARSE: bool>(
        self,
        matrix: Matrix<'_>,
        x: &[i16],
        onto: Onto<'_, 's>,
    ) -> &'s mut [i32] {
        // SAFETY: `sized` writes every sum.
        unsafe { onto.write_with(matrix, x, product::sized::<COARSE>) }
    }

    /// The result is bytes, and then as many zeros.
    #[inline(always)]
    fn coarsen<'s>(self, h: &[i16], scratch: &mut Scratch<'s, i32>) -> &'s [i16] {
        let Some(coarse) = scratch.take(h.len().div_ceil(2)) else { return &[] };
        // SAFETY: the words are ours alone, and hold two bytes for each of `h`. The loop is
        // predicated to `h`, and writes them all.
        unsafe {
            helium_asm!(
                "vmov.i32 q1, #0",
                "wlstp.16 lr, {len}, 3f",
                "2:",
                "vldrh.u16 q0, [r0], #16",
                "vstrb.16 q1, [r2], #8",
                "vqrshrnb.s16 q0, q0, #8",
                "vstrb.16 q0, [r1], #8",
                "letp lr, 2b",
                "3:";
                inout("r0") h.as_ptr() => _,
                inout("r1") coarse => _,
                inout("r2") coarse.byte_add(h.len()) => _,
                len = in(reg) h.len(),
            );
            core::slice::from_raw_parts(coarse.cast(), h.len())
        }
    }

    #[inline(always)]
    fn squash(self, sums: &[i32], h: &mut [i16]) {
        // SAFETY: the loop is predicated to the shortest slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                h.len().min(sums.len()),
                "vldrw.u32 q0, [{sums}], #16",
                tanh!("q0"),
                "vstrh.32 q0, [r0], #8";
                sums = inout(reg) sums.as_ptr() => _,
                inout("r0") h.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn tanh_each(self, values: &mut [i16]) {
        // SAFETY: the loop is predicated to the slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                values.len(),
                "vldrh.s32 q0, [r0]",
                tanh!("q0"),
                "vstrh.32 q0, [r0], #8";
                inout("r0") values.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn sigmoid_each(self, values: &mut [i16]) {
        // SAFETY: the loop is predicated to the slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                values.len(),
                "vldrh.s32 q0, [r0]",
                sigmoid!("q0"),
                "vqmovnb.s32 q0, q0",
                "vstrh.32 q0, [r0], #8";
                inout("r0") values.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn reset_before(self, r: &[i32], h: &[i16], reset: &mut [i16]) {
        // SAFETY: the loop is predicated to the shortest slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                h.len().min(r.len()).min(reset.len()),
                "vldrw.u32 q0, [{r}], #16",
                sigmoid!("q0"),
                "vldrh.s32 q1, [r0], #8",
                "vmul.i32 q0, q0, q1",
                "vshr.s32 q0, q0, #15",
                "vstrh.32 q0, [r1], #8";
                r = inout(reg) r.as_ptr() => _,
                inout("r0") h.as_ptr() => _,
                inout("r1") reset.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn reset_after(self, r: &[i32], recurrent: &[i32], n: &mut [i32]) {
        // SAFETY: the loop is predicated to the shortest slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                n.len().min(r.len()).min(recurrent.len()),
                "vldrw.u32 q0, [{r}], #16",
                sigmoid!("q0"),
                "vldrw.u32 q1, [{recurrent}], #16",
                "vshl.i32 q0, q0, #15",
                "vqdmulh.s32 q0, q0, q1", // the portable `scale`
                "vadd.i32 q0, q0, q0",
                "vldrw.u32 q1, [{n}]",
                "vadd.i32 q0, q0, q1",
                "vstrw.32 q0, [{n}], #16";
                r = inout(reg) r.as_ptr() => _,
                recurrent = inout(reg) recurrent.as_ptr() => _,
                n = inout(reg) n.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn blend(self, z: &[i32], n: &[i32], h: &mut [i16]) {
        // SAFETY: the loop is predicated to the shortest slice, and gathers within `TANH`.
        unsafe {
            each_four!(
                h.len().min(z.len()).min(n.len()),
                "vldrw.u32 q0, [{n}], #16",
                tanh!("q0"),
                "vldrw.u32 q1, [{z}], #16",
                sigmoid!("q1"),
                "vldrh.s32 q2, [r0]",
                "vsub.i32 q2, q2, q0",
                "vmul.i32 q1, q1, q2",
                "vrshr.s32 q1, q1, #15",
                "vadd.i32 q0, q0, q1",
                "vstrh.32 q0, [r0], #8";
                z = inout(reg) z.as_ptr() => _,
                n = inout(reg) n.as_ptr() => _,
                inout("r0") h.as_mut_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn remember(self, [i, o, f, g]: [&[i32]; 4], c: &mut [[i16; 2]], h: &mut [i16]) {
        // SAFETY: the loop is predicated to the shortest slice, and gathers within `TANH`. `c` moves
        // as halfwords, which is all that its alignment allows.
        unsafe {
            each_four!(
                h.len().min(c.len()).min(i.len()).min(o.len()).min(f.len()).min(g.len()),
                "vldrw.u32 q0, [{g}], #16",
                tanh!("q0"),
                "vldrw.u32 q1, [{i}], #16",
                sigmoid!("q1"),
                "vmul.i32 q0, q0, q1",
                "vshr.s32 q0, q0, #12",
                "vldrw.u32 q1, [{f}], #16",
                sigmoid!("q1"),
                "vldrh.u16 q2, [{c}]",
                "vshl.i32 q1, q1, #15",
                "vqdmulh.s32 q1, q1, q2", // the portable `scale`
                "vadd.i32 q0, q0, q1", // half of the new c
                "vldrw.u32 q1, [{o}], #16",
                "vqshl.s32 q2, q0, #1",
                "vstrh.16 q2, [{c}], #16",
                "vshr.s32 q0, q0, #6",
                tanh!("q0"),
                sigmoid!("q1"),
                "vmul.i32 q0, q0, q1",
                "vshr.s32 q0, q0, #15",
                "vstrh.32 q0, [r0], #8";
                i = inout(reg) i.as_ptr() => _,
                o = inout(reg) o.as_ptr() => _,
                f = inout(reg) f.as_ptr() => _,
                g = inout(reg) g.as_ptr() => _,
                c = inout(reg) c.as_mut_ptr() => _,
                inout("r0") h.as_mut_ptr() => _,
            );
        }
    }
}
