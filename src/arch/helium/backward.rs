//! Kernels of the backward pass.

use super::{Helium, helium_asm, pointwise::kernel};
use crate::arch::{
    Backward,
    lanes::shortest,
    portable::backward::{Column, Half, half_columns},
};

impl Backward for Helium {
    kernel!(#[inline(always)] fn zero(out) {
        "vmov.i32 q0, #0",
        "vstrw.32 q0, [{out}], #16",
    });

    kernel!(#[inline(always)] fn assign(out, x) {
        "vldrw.u32 q0, [{x}], #16",
        "vstrw.32 q0, [{out}], #16",
    });

    kernel!(#[inline(always)] fn add(sum, x) {
        "vldrw.u32 q0, [{sum}]",
        "vldrw.u32 q1, [{x}], #16",
        "vadd.f32 q0, q0, q1",
        "vstrw.32 q0, [{sum}], #16",
    });

    // This and `move_where_equal` are functions of their own, because `asm!` cannot declare that
    // it sets the predicate register.
    kernel!(#[inline(never)] fn keep_positive(d, y) {
        "vldrw.u32 q0, [{y}], #16",
        "vmov.i32 q1, #0",
        "vpt.s32 le, q0, zr",
        "vstrwt.32 q1, [{d}]",
        "adds {d}, #16",
    });

    kernel!(#[inline(always)] fn product(out, a, b) {
        "vldrw.u32 q0, [{a}], #16",
        "vldrw.u32 q1, [{b}], #16",
        "vmul.f32 q0, q0, q1",
        "vstrw.32 q0, [{out}], #16",
    });

    kernel!(#[inline(always)] fn times_difference(out, d, a, b) {
        "vldrw.u32 q0, [{a}], #16",
        "vldrw.u32 q1, [{b}], #16",
        "vsub.f32 q0, q0, q1",
        "vldrw.u32 q1, [{d}], #16",
        "vmul.f32 q0, q0, q1",
        "vstrw.32 q0, [{out}], #16",
    });

    kernel!(#[inline(always)] fn times_complement(out, d, a) {
        "vldrw.u32 q0, [{d}], #16",
        "vldrw.u32 q1, [{a}], #16",
        "vfms.f32 q0, q0, q1",
        "vstrw.32 q0, [{out}], #16",
    });

    kernel!(#[inline(always)] fn through_sigmoid(y, d) {
        "vldrw.u32 q0, [{y}]",
        "vfms.f32 q0, q0, q0",
        "vldrw.u32 q1, [{d}], #16",
        "vmul.f32 q0, q0, q1",
        "vstrw.32 q0, [{y}], #16",
    });

    kernel!(#[inline(always)] fn through_tanh(y, d) {
        "vldrw.u32 q0, [{y}]",
        "vmul.f32 q0, q0, q0",
        "vldrw.u32 q1, [{d}], #16",
        "vfms.f32 q1, q1, q0",
        "vstrw.32 q1, [{y}], #16",
    });

    /// `deltas` has `z`, `r`, `n` and the `term` that `r` scaled. With `e = d (1 - z)`:
    ///
    /// ```text
    /// d ← d z     z ← e z (h - n)     term ← d_n = e (1 - n²)     n ← d_n r     r ← d_n r term (1 - r)
    /// ```
    #[inline(always)]
    fn through_gru(self, d_h: &mut [f32], h: &[f32], deltas: &mut [f32]) -> bool {
        let len = h.len();
        if d_h.len() != len || deltas.len() / 4 != len {
            return false;
        }
        let z = deltas.as_mut_ptr();
        // SAFETY: each pointer has `len` floats, at which the loop's predicate ends every access.
        unsafe {
            helium_asm!(
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{d}]",
                "vldrw.u32 q1, [{z}]",
                "vmul.f32 q2, q0, q1",
                "vstrw.32 q2, [{d}], #16",
                "vsub.f32 q0, q0, q2",
                "vldrw.u32 q2, [{h}], #16",
                "vmul.f32 q1, q1, q0",
                "vldrw.u32 q3, [{n}]",
                "vsub.f32 q2, q2, q3",
                "vmul.f32 q1, q1, q2",
                "vstrw.32 q1, [{z}], #16",
                "vmul.f32 q3, q3, q3",
                "vldrw.u32 q1, [{term}]",
                "vfms.f32 q0, q0, q3",
                "vldrw.u32 q2, [{r}]",
                "vmul.f32 q3, q0, q2",
                "vstrw.32 q0, [{term}], #16",
                "vmul.f32 q1, q1, q3",
                "vstrw.32 q3, [{n}], #16",
                "vfms.f32 q1, q1, q2",
                "vstrw.32 q1, [{r}], #16",
                "letp lr, 2b",
                "3:";
                len = in(reg) len,
                d = inout(reg) d_h.as_mut_ptr() => _,
                h = inout(reg) h.as_ptr() => _,
                z = inout(reg) z => _,
                r = inout(reg) z.add(len) => _,
                n = inout(reg) z.add(2 * len) => _,
                term = inout(reg) z.add(3 * len) => _,
            );
        }
        true
    }

    /// With `s` for `squashed`, and `d = d_c + d_h o (1 - s²)`:
    ///
    /// ```text
    /// o ← d_h o s (1 - o)    d_c ← d f    f ← d f (1 - f) c    g ← d i (1 - g²)    i ← d i g (1 - i)
    /// ```
    #[inline(always)]
    fn through_lstm(
        self,
        [d_h, d_c]: [&mut [f32]; 2],
        [c, squashed]: [&[f32]; 2],
        gates: &mut [f32],
    ) -> bool {
        let len = gates.len() / 4;
        if shortest(d_h, [d_c, c, squashed]) < len {
            return false;
        }
        let i = gates.as_mut_ptr();
        // SAFETY: each pointer has `len` floats, at which the loop's predicate ends every access.
        unsafe {
            helium_asm!(
                "wlstp.32 lr, {g}, 3f",
                "add {g}, {f}, {g}, lsl #2", // It held the length: there is no register to spare.
                "2: vldrw.u32 q0, [{d_h}], #16",
                "vldrw.u32 q1, [{o}]",
                "vmul.f32 q0, q0, q1",
                "vldrw.u32 q2, [{s}], #16",
                "vmul.f32 q3, q0, q2",
                "vfms.f32 q0, q3, q2",
                "vldrw.u32 q2, [{d_c}]",
                "vfms.f32 q3, q3, q1",
                "vstrw.32 q3, [{o}], #16",
                "vadd.f32 q0, q0, q2",
                "vldrw.u32 q1, [{f}]",
                "vmul.f32 q2, q0, q1",
                "vstrw.32 q2, [{d_c}], #16",
                "vfms.f32 q2, q2, q1",
                "vldrw.u32 q3, [{c}], #16",
                "vmul.f32 q2, q2, q3",
                "vldrw.u32 q1, [{i}]",
                "vmul.f32 q0, q0, q1",
                "vldrw.u32 q3, [{g}]",
                "vstrw.32 q2, [{f}], #16",
                "vmul.f32 q2, q0, q3",
                "vfms.f32 q0, q2, q3",
                "vstrw.32 q0, [{g}], #16",
                "vfms.f32 q2, q2, q1",
                "vstrw.32 q2, [{i}], #16",
                "letp lr, 2b",
                "3:";
                g = inout(reg) len => _,
                d_h = inout(reg) d_h.as_ptr() => _,
                d_c = inout(reg) d_c.as_mut_ptr() => _,
                c = inout(reg) c.as_ptr() => _,
                s = inout(reg) squashed.as_ptr() => _,
                i = inout(reg) i => _,
                o = inout(reg) i.add(len) => _,
                f = inout(reg) i.add(2 * len) => _,
            );
        }
        true
    }

    #[inline(always)]
    fn sum_of_squares(self, x: &[f32]) -> f32 {
        let sum: u32;
        // SAFETY: the loop's predicate ends every access at the end of the slice.
        unsafe {
            helium_asm!(
                "vmov.i32 q0, #0",
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q1, [{x}], #16",
                "vfma.f32 q0, q1, q1",
                "letp lr, 2b",
                "3: vadd.f32 s0, s0, s1",
                "vadd.f32 s2, s2, s3",
                "vadd.f32 s0, s0, s2",
                "vmov {len}, s0";
                len = inout(reg) x.len() as u32 => sum,
                x = inout(reg) x.as_ptr() => _,
            );
        }
        f32::from_bits(sum)
    }

    #[inline(always)]
    fn flush_gradient(self, _: &mut [f32]) {}

    #[inline(never)]
    fn move_where_equal(self, to: &mut [f32], from: &mut [f32], x: &[f32], y: &[f32]) {
        // SAFETY: the loop's predicate ends every access at the end of the shortest slice.
        unsafe {
            helium_asm!(
                "vmov.i32 q3, #0",
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{x}], #16",
                "vldrw.u32 q1, [{y}], #16",
                "vldrw.u32 q2, [{to}]",
                "vpttt.f32 eq, q0, q1",
                "vldrwt.u32 q0, [{from}]",
                "vaddt.f32 q2, q2, q0",
                "vstrwt.32 q3, [{from}]",
                "adds {from}, #16",
                "vstrw.32 q2, [{to}], #16",
                "letp lr, 2b",
                "3:";
                len = in(reg) shortest(to, [from, x, y]),
                to = inout(reg) to.as_mut_ptr() => _,
                from = inout(reg) from.as_mut_ptr() => _,
                x = inout(reg) x.as_ptr() => _,
                y = inout(reg) y.as_ptr() => _,
            );
        }
    }

    #[inline(always)]
    fn mix_two(self, out: &mut [f32], x: [&[f32]; 2], by: [f32; 2]) {
        // SAFETY: the loop's predicate ends every access at the end of the shortest slice.
        unsafe {
            helium_asm!(
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{out}]",
                "vldrw.u32 q1, [{a}], #16",
                "vfma.f32 q0, q1, {first}",
                "vldrw.u32 q1, [{b}], #16",
                "vfma.f32 q0, q1, {second}",
                "vstrw.32 q0, [{out}], #16",
                "letp lr, 2b",
                "3:";
                len = in(reg) shortest(out, x),
                out = inout(reg) out.as_mut_ptr() => _,
                a = inout(reg) x[0].as_ptr() => _,
                b = inout(reg) x[1].as_ptr() => _,
                first = in(reg) by[0].to_bits(),
                second = in(reg) by[1].to_bits(),
            );
        }
    }

    #[inline(always)]
    fn mix(self, out: &mut [f32], keep: f32, x: &[f32], by: f32) {
        // SAFETY: the loop's predicate ends every access at the end of the shorter slice.
        unsafe {
            helium_asm!(
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{out}]",
                "vmul.f32 q0, q0, {keep}",
                "vldrw.u32 q1, [{x}], #16",
                "vfma.f32 q0, q1, {by}",
                "vstrw.32 q0, [{out}], #16",
                "letp lr, 2b",
                "3:";
                len = in(reg) shortest(out, [x]),
                out = inout(reg) out.as_mut_ptr() => _,
                x = inout(reg) x.as_ptr() => _,
                keep = in(reg) keep.to_bits(),
                by = in(reg) by.to_bits(),
            );
        }
    }

    #[inline(always)]
    fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        let sum: u32;
        // SAFETY: the loop's predicate ends every access at the end of the shorter slice.
        unsafe {
            helium_asm!(
                "vmov.i32 q0, #0",
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q1, [{a}], #16",
                "vldrw.u32 q2, [{b}], #16",
                "vfma.f32 q0, q1, q2",
                "letp lr, 2b",
                "3: vadd.f32 s0, s0, s1",
                "vadd.f32 s2, s2, s3",
                "vadd.f32 s0, s0, s2",
                "vmov {len}, s0";
                len = inout(reg) shortest(a, [b]) as u32 => sum,
                a = inout(reg) a.as_ptr() => _,
                b = inout(reg) b.as_ptr() => _,
            );
        }
        f32::from_bits(sum)
    }

    /// Takes four columns at a time down through every panel, and only then adds across the lanes.
    ///
    /// ```text
    /// q0-q3  a sum for each column     q4  four of d, then the results     q5  four weights
    /// ```
    #[inline(always)]
    fn add_transposed_panels(self, out: &mut [f32], weights: &[Column], d: &[Column]) {
        let columns = out.len();
        if d.is_empty() || d.len().checked_mul(columns) != Some(weights.len()) {
            return;
        }
        let (fours, rest) = out.as_chunks_mut::<4>();
        // SAFETY: there are `d.len()` panels of `columns` columns, and at least one.
        unsafe {
            helium_asm!(
                "b 4f",
                "2: vmov.i32 q0, #0",
                "sub {w}, {top}, {stride}",
                "vmov.i32 q1, #0",
                "mov {at}, {d}",
                "vmov.i32 q2, #0",
                "adds {top}, #256",
                "vmov.i32 q3, #0",
                "dls lr, {panels}",
                "3:",
                ".irp row, 0, 16, 32, 48",
                "vldrw.u32 q4, [{at}], #16",
                // Between two loads, of which the second would wait anyway.
                r".if \row == 0",
                "add {w}, {stride}",
                ".endif",
                ".irp column, 0, 1, 2, 3",
                r"vldrw.u32 q5, [{w}, #64 * \column + \row]",
                r"vfma.f32 q\column, q4, q5",
                ".endr",
                ".endr",
                "le lr, 3b",
                "vadd.f32 s0, s0, s1", "vadd.f32 s4, s4, s5",
                "vadd.f32 s8, s8, s9", "vadd.f32 s12, s12, s13",
                "vadd.f32 s2, s2, s3", "vadd.f32 s6, s6, s7",
                "vadd.f32 s10, s10, s11", "vadd.f32 s14, s14, s15",
                "vadd.f32 s16, s0, s2", "vadd.f32 s17, s4, s6",
                "vadd.f32 s18, s8, s10", "vadd.f32 s19, s12, s14",
                "vldrw.u32 q5, [{out}]",
                "vadd.f32 q4, q4, q5",
                "vstrw.32 q4, [{out}], #16",
                "4: cmp {out}, {end}",
                "bne 2b";
                out = inout(reg) fours.as_mut_ptr() => _,
                end = in(reg) fours.as_ptr_range().end,
                top = inout(reg) weights.as_ptr() => _,
                stride = in(reg) columns * size_of::<Column>(),
                d = in(reg) d.as_ptr(),
                panels = in(reg) d.len(),
                w = out(reg) _,
                at = out(reg) _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            );
        }
        for (column, out) in (columns - rest.len()..).zip(rest) {
            for (panel, d) in d.iter().enumerate() {
                *out += weights.get(panel * columns + column).map_or(0.0, |w| self.dot(w, d));
            }
        }
    }

    /// Takes two columns at a time.
    ///
    /// ```text
    /// q0, q1  d     q2, q3  a sum for each column     q4  four weights, then two of out
    /// ```
    #[inline(always)]
    fn add_transposed_half(self, out: &mut [f32], weights: &[f32], stride: usize, d: &Half) {
        let columns = half_columns(weights, stride, out.len());
        // SAFETY: so many columns have eight weights, and a float in `out`.
        unsafe {
            helium_asm!(
                "vldrw.u32 q0, [{d}]",
                "vldrw.u32 q1, [{d}, #16]",
                "wls lr, {pairs}, 3f",
                "2:",
                ".irp sum, 2, 3",
                "vldrw.u32 q4, [{w}]",
                r"vmul.f32 q\sum, q4, q0",
                "vldrw.u32 q4, [{w}, #16]",
                r"vfma.f32 q\sum, q4, q1",
                "add {w}, {stride}",
                ".endr",
                "vadd.f32 s8, s8, s9", "vadd.f32 s12, s12, s13",
                "vadd.f32 s10, s10, s11", "vadd.f32 s14, s14, s15",
                "vldr d8, [{out}]",
                "vadd.f32 s8, s8, s10", "vadd.f32 s12, s12, s14",
                "vadd.f32 s16, s16, s8", "vadd.f32 s17, s17, s12",
                "vstmia {out}!, {{s16, s17}}",
                "le lr, 2b",
                "3:";
                pairs = in(reg) columns / 2,
                out = inout(reg) out.as_mut_ptr() => _,
                w = inout(reg) weights.as_ptr() => _,
                stride = in(reg) stride.wrapping_mul(size_of::<f32>()),
                d = in(reg) d.as_ptr(),
                out("d8") _, out("d9") _,
            );
        }
        if let (Some(last), 1) = (out.last_mut(), columns % 2) {
            *last += self.dot(weights.get((columns - 1) * stride..).unwrap_or_default(), d);
        }
    }

    /// With the registers of [`add_outer_panel`](Self::add_outer_panel).
    #[inline(always)]
    fn add_outer_half(self, sums: &mut [f32], stride: usize, d: &[Half; 2], x: [&[f32]; 2]) {
        // SAFETY: so many columns have eight sums, and a float in both `x`.
        unsafe {
            helium_asm!(
                ".irp i, 0, 1, 2, 3",
                r"vldrw.u32 q\i, [{a}, #16 * \i]",
                ".endr",
                "wls lr, {b}, 3f",
                "2: ldr {a}, [{x0}], #4",
                "vldrw.u32 q4, [{sums}]",
                "vfma.f32 q4, q0, {a}",
                "ldr {b}, [{x1}], #4",
                "vfma.f32 q4, q2, {b}",
                "vldrw.u32 q5, [{sums}, #16]",
                "vfma.f32 q5, q1, {a}",
                "vstrw.32 q4, [{sums}]",
                "vfma.f32 q5, q3, {b}",
                "vstrw.32 q5, [{sums}, #16]",
                "add {sums}, {stride}",
                "le lr, 2b",
                "3:";
                b = inout(reg) half_columns(sums, stride, shortest(x[0], [x[1]])) => _,
                a = inout(reg) d.as_ptr() => _,
                sums = inout(reg) sums.as_mut_ptr() => _,
                stride = in(reg) stride.wrapping_mul(size_of::<f32>()),
                x0 = inout(reg) x[0].as_ptr() => _,
                x1 = inout(reg) x[1].as_ptr() => _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            );
        }
    }

    /// Takes eight rows at a time, along two columns at a time.
    ///
    /// ```text
    /// q0, q1  d[0]     q2, q3  d[1]     q4, q5  sums     a0, a1  x[0]     b0, b1  x[1]
    /// ```
    #[inline(always)]
    fn add_outer_panel(
        self,
        sums: &mut [Column],
        bias: Option<&mut Column>,
        d: [&Column; 2],
        x: [&[f32]; 2],
    ) {
        let columns = sums.len().min(shortest(x[0], [x[1]]));
        let bias = bias.map(|bias| bias.as_mut_ptr());
        for row in [0, 8] {
            // SAFETY: the block touches rows `row..row + 8` of `d`, of the bias if it is not null,
            // and of `columns` columns, for each of which both `x` have a float.
            unsafe {
                helium_asm!(
                    "vldrw.u32 q0, [{a0}]",
                    "vldrw.u32 q1, [{a0}, #16]",
                    "vldrw.u32 q2, [{b0}]",
                    "lsrs lr, {b1}, #1",
                    "vldrw.u32 q3, [{b0}, #16]",
                    "bcc 2f",
                    "ldr {a0}, [{x0}], #4",
                    "vldrw.u32 q4, [{sums}]",
                    "vfma.f32 q4, q0, {a0}",
                    "ldr {b0}, [{x1}], #4",
                    "vfma.f32 q4, q2, {b0}",
                    "vldrw.u32 q5, [{sums}, #16]",
                    "vfma.f32 q5, q1, {a0}",
                    "vstrw.32 q4, [{sums}], #64",
                    "vfma.f32 q5, q3, {b0}",
                    "vstrw.32 q5, [{sums}, #-48]",
                    "2: wls lr, lr, 4f",
                    "3: ldrd {a0}, {a1}, [{x0}], #8",
                    "vldrw.u32 q4, [{sums}]",
                    "vfma.f32 q4, q0, {a0}",
                    "ldrd {b0}, {b1}, [{x1}], #8",
                    "vfma.f32 q4, q2, {b0}",
                    "vldrw.u32 q5, [{sums}, #16]",
                    "vfma.f32 q5, q1, {a0}",
                    "vstrw.32 q4, [{sums}], #128",
                    "vfma.f32 q5, q3, {b0}",
                    "vldrw.u32 q4, [{sums}, #-64]",
                    "vfma.f32 q4, q0, {a1}",
                    "vstrw.32 q5, [{sums}, #-112]",
                    "vfma.f32 q4, q2, {b1}",
                    "vldrw.u32 q5, [{sums}, #-48]",
                    "vfma.f32 q5, q1, {a1}",
                    "vstrw.32 q4, [{sums}, #-64]",
                    "vfma.f32 q5, q3, {b1}",
                    "vstrw.32 q5, [{sums}, #-48]",
                    "le lr, 3b",
                    "4: cmp {bias}, #0",
                    "beq 5f",
                    "vadd.f32 q0, q0, q2",
                    "vldrw.u32 q4, [{bias}]",
                    "vadd.f32 q1, q1, q3",
                    "vldrw.u32 q5, [{bias}, #16]",
                    "vadd.f32 q4, q4, q0",
                    "vstrw.32 q4, [{bias}]",
                    "vadd.f32 q5, q5, q1",
                    "vstrw.32 q5, [{bias}, #16]",
                    "5:";
                    sums = inout(reg) sums.as_mut_ptr().cast::<f32>().wrapping_add(row) => _,
                    bias = in(reg) bias.map_or(core::ptr::null_mut(), |bias| bias.add(row)),
                    x0 = inout(reg) x[0].as_ptr() => _,
                    x1 = inout(reg) x[1].as_ptr() => _,
                    a0 = inout(reg) d[0].as_ptr().add(row) => _,
                    b0 = inout(reg) d[1].as_ptr().add(row) => _,
                    a1 = out(reg) _,
                    b1 = inout(reg) columns => _,
                    out("d8") _, out("d9") _, out("d10") _, out("d11") _,
                );
            }
        }
    }
}
