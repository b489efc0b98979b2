//! Kernels of the backward pass.
//!
//! A multiply and an add take two cycles, where a fused one takes three. An instruction that reads
//! the result of the one before it stalls, so the loops keep those apart.

use super::{CortexM4, fpu_asm, pointwise::kernel};
use crate::arch::{
    Backward,
    lanes::shortest,
    portable::backward::{Column, Half, half_columns},
};

/// Adds `s16-s23` times `s8`, and `s24-s31` times `s9`, to the eight sums at `{sums}` plus `$at`.
#[rustfmt::skip]
macro_rules! outer_column {
    ($at:literal) => {
        concat!(
            ".irp i, 0, 1, 2, 3, 4, 5, 6, 7\n",
            r"vldr s\i, [{sums}, #", $at, r" + 4 * \i]", "\n",
            ".endr\n",
            outer_column!(8: 0 1 2 3 += 16 17 18 19),
            outer_column!(8: 4 5 6 7 += 20 21 22 23),
            outer_column!(9: 0 1 2 3 += 24 25 26 27),
            outer_column!(9: 4 5 6 7 += 28 29 30 31),
            ".irp i, 0, 1, 2, 3, 4, 5, 6, 7\n",
            r"vstr s\i, [{sums}, #", $at, r" + 4 * \i]", "\n",
            ".endr\n",
        )
    };
    ($x:literal: $s0:literal $s1:literal $s2:literal $s3:literal += $d0:literal $d1:literal $d2:literal $d3:literal) => {
        concat!(
            "vmul.f32 s10, s", $d0, ", s", $x, "\n",
            "vmul.f32 s11, s", $d1, ", s", $x, "\n",
            "vmul.f32 s12, s", $d2, ", s", $x, "\n",
            "vmul.f32 s13, s", $d3, ", s", $x, "\n",
            "vadd.f32 s", $s0, ", s", $s0, ", s10\n",
            "vadd.f32 s", $s1, ", s", $s1, ", s11\n",
            "vadd.f32 s", $s2, ", s", $s2, ", s12\n",
            "vadd.f32 s", $s3, ", s", $s3, ", s13\n",
        )
    };
}

/// `$op $a, $a, $b` for each pair of registers.
macro_rules! pairs {
    ($op:literal: $($a:literal $b:literal),+) => {
        concat!($($op, ".f32 s", $a, ", s", $a, ", s", $b, "\n",)+)
    };
}

impl Backward for CortexM4 {
    kernel!(fn assign(out, x) = [a "{x}!"] []);
    kernel!(fn add(sum, x) = [a "{sum}", b "{x}!"] [vadd a b]);
    kernel!(fn product(out, x, y) = [a "{x}!", b "{y}!"] [vmul a b]);
    kernel! {
        fn times_difference(out, by, x, y) = [a "{x}!", b "{y}!", c "{by}!"] [vsub a b, vmul a c]
    }
    kernel!(fn times_complement(out, by, x) = [a "{x}!", b "{by}!"] [vnmul a b, vadd a b]);
    kernel!(fn through_sigmoid(y, by) = [a "{y}", b "{y}", c "{by}!"] [vnmul a b, vadd a b, vmul a c]);
    kernel!(fn through_tanh(y, by) = [a "{y}", b "{by}!"] [vnmul a a, vmul a b, vadd a b]);

    #[inline(always)]
    fn flush_gradient(self, _: &mut [f32]) {}

    /// Four elements at a time: `s0-s3` of `out`, `s4-s7` of `x`, and the factors in `s8` and `s9`.
    #[inline(never)]
    fn mix(self, out: &mut [f32], keep: f32, x: &[f32], by: f32) {
        // SAFETY: each pointer moves on once for each element of the shorter slice.
        unsafe {
            core::arch::asm!(
                "vmov s8, s9, {keep}, {by}",
                "b 3f",
                "2: vldmia {out}, {{s0-s3}}",
                "vldmia {x}!, {{s4-s7}}",
                pairs!("vmul": 0 8, 1 8, 2 8, 3 8, 4 9, 5 9, 6 9, 7 9),
                pairs!("vadd": 0 4, 1 5, 2 6, 3 7),
                "vstmia {out}!, {{s0-s3}}",
                "3: subs {len}, #4",
                "bhs 2b",
                "adds {len}, #4",
                "beq 5f",
                "4: vldmia {out}, {{s0}}",
                "vldmia {x}!, {{s4}}",
                pairs!("vmul": 0 8, 4 9),
                "subs {len}, #1",
                pairs!("vadd": 0 4),
                "vstmia {out}!, {{s0}}",
                "bne 4b",
                "5:",
                len = inout(reg) shortest(out, [x]) => _,
                out = inout(reg) out.as_mut_ptr() => _,
                x = inout(reg) x.as_ptr() => _,
                keep = in(reg) keep.to_bits(),
                by = in(reg) by.to_bits(),
                out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
                options(nostack),
            );
        }
    }

    /// Four elements at a time: `s0-s3` of `out`, `s4-s11` of `x`, and the factors in `s12` and
    /// `s13`.
    #[inline(never)]
    fn mix_two(self, out: &mut [f32], x: [&[f32]; 2], by: [f32; 2]) {
        // SAFETY: each pointer moves on once for each element of the shortest slice.
        unsafe {
            core::arch::asm!(
                "vmov s12, s13, {first}, {second}",
                "b 3f",
                "2: vldmia {out}, {{s0-s3}}",
                "vldmia {a}!, {{s4-s7}}",
                "vldmia {b}!, {{s8-s11}}",
                pairs!("vmul": 4 12, 5 12, 6 12, 7 12, 8 13, 9 13, 10 13, 11 13),
                pairs!("vadd": 0 4, 1 5, 2 6, 3 7, 0 8, 1 9, 2 10, 3 11),
                "vstmia {out}!, {{s0-s3}}",
                "3: subs {len}, #4",
                "bhs 2b",
                "adds {len}, #4",
                "beq 5f",
                "4: vldr s0, [{out}]",
                "vldmia {a}!, {{s4}}",
                "vldmia {b}!, {{s8}}",
                pairs!("vmul": 4 12, 8 13),
                pairs!("vadd": 0 4),
                "subs {len}, #1",
                pairs!("vadd": 0 8),
                "vstmia {out}!, {{s0}}",
                "bne 4b",
                "5:",
                len = inout(reg) shortest(out, x) => _,
                out = inout(reg) out.as_mut_ptr() => _,
                a = inout(reg) x[0].as_ptr() => _,
                b = inout(reg) x[1].as_ptr() => _,
                first = in(reg) by[0].to_bits(),
                second = in(reg) by[1].to_bits(),
                out("d0") _, out("d1") _, out("d2") _, out("d3") _,
                out("d4") _, out("d5") _, out("d6") _,
                options(nostack),
            );
        }
    }

    /// Four elements at a time: `s0-s3` of `a`, `s4-s7` of `b`, and the sum in `s8`.
    #[inline(never)]
    fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        let mut sum = 0;
        // SAFETY: each pointer moves on once for each element of the shorter slice.
        unsafe {
            core::arch::asm!(
                "vmov s8, {sum}",
                "b 3f",
                "2: vldmia {a}!, {{s0-s3}}",
                "vldmia {b}!, {{s4-s7}}",
                pairs!("vmul": 0 4, 1 5, 2 6, 3 7),
                pairs!("vadd": 0 1, 2 3, 8 0),
                "sub {len}, #4",
                pairs!("vadd": 8 2),
                "3: cmp {len}, #4",
                "bhs 2b",
                "b 5f",
                "4: vldmia {a}!, {{s0}}",
                "vldmia {b}!, {{s4}}",
                "vmla.f32 s8, s0, s4",
                "5: subs {len}, #1",
                "bhs 4b",
                "vmov {sum}, s8",
                len = inout(reg) shortest(a, [b]) => _,
                a = inout(reg) a.as_ptr() => _,
                b = inout(reg) b.as_ptr() => _,
                sum = inout(reg) sum,
                out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
                options(nostack, readonly),
            );
        }
        f32::from_bits(sum)
    }

    /// Holds a panel's `d` in `s16-s31`, and takes its columns in turn through `s0-s15`.
    #[inline(always)]
    fn add_transposed_panels(self, out: &mut [f32], mut weights: &[Column], d: &[Column]) {
        for d in d {
            let Some(panel @ [_, ..]) = weights.split_off(..out.len()) else { return };
            // SAFETY: the panel has a column for each float of `out`, and at least one.
            unsafe {
                fpu_asm!(
                    "vldmia {d}, {{s16-s31}}",
                    "2: vldmia {w}!, {{s0-s15}}",
                    pairs!("vmul": 0 16, 1 17, 2 18, 3 19, 4 20, 5 21, 6 22, 7 23),
                    pairs!("vmul": 8 24, 9 25, 10 26, 11 27, 12 28, 13 29, 14 30, 15 31),
                    pairs!("vadd": 0 8, 1 9, 2 10, 3 11, 4 12, 5 13, 6 14, 7 15),
                    "vldr s8, [{out}]",
                    pairs!("vadd": 0 4, 1 5, 2 6, 3 7, 0 8, 1 2, 0 3),
                    "adds {out}, #4",
                    pairs!("vadd": 0 1),
                    "cmp {w}, {end}",
                    "vstr s0, [{out}, #-4]",
                    "bne 2b";
                    d = in(reg) d.as_ptr(),
                    w = inout(reg) panel.as_ptr() => _,
                    end = in(reg) panel.as_ptr_range().end,
                    out = inout(reg) out.as_mut_ptr() => _,
                );
            }
        }
    }

    /// Holds `d` in `s16-s23`, and takes the columns in turn through `s0-s7`.
    #[inline(always)]
    fn add_transposed_half(self, out: &mut [f32], weights: &[f32], stride: usize, d: &Half) {
        // SAFETY: so many columns have eight weights, and a float in `out`.
        unsafe {
            fpu_asm!(
                "vldmia {d}, {{s16-s23}}",
                "b 3f",
                "2: vldmia {w}, {{s0-s7}}",
                "vldr s8, [{out}]",
                pairs!("vmul": 0 16, 1 17, 2 18, 3 19, 4 20, 5 21, 6 22, 7 23),
                pairs!("vadd": 0 4, 1 5, 2 6, 3 7, 0 8, 1 2, 0 3),
                "add {w}, {w}, {stride}, lsl #2",
                pairs!("vadd": 0 1),
                "adds {out}, #4",
                "vstr s0, [{out}, #-4]",
                "3: subs {left}, #1",
                "bhs 2b";
                left = inout(reg) half_columns(weights, stride, out.len()) => _,
                out = inout(reg) out.as_mut_ptr() => _,
                w = inout(reg) weights.as_ptr() => _,
                stride = in(reg) stride,
                d = in(reg) d.as_ptr(),
            );
        }
    }

    /// With the registers of [`add_outer_panel`](Self::add_outer_panel).
    #[inline(always)]
    fn add_outer_half(self, sums: &mut [f32], stride: usize, d: &[Half; 2], x: [&[f32]; 2]) {
        // SAFETY: so many columns have eight sums, and a float in both `x`.
        unsafe {
            fpu_asm!(
                "vldmia {d}, {{s16-s31}}",
                "b 3f",
                "2: vldmia {x0}!, {{s8}}",
                "vldmia {x1}!, {{s9}}",
                outer_column!(0),
                "add {sums}, {sums}, {stride}, lsl #2",
                "3: subs {left}, #1",
                "bhs 2b";
                left = inout(reg) half_columns(sums, stride, shortest(x[0], [x[1]])) => _,
                sums = inout(reg) sums.as_mut_ptr() => _,
                stride = in(reg) stride,
                d = in(reg) d.as_ptr(),
                x0 = inout(reg) x[0].as_ptr() => _,
                x1 = inout(reg) x[1].as_ptr() => _,
            );
        }
    }

    /// Takes eight rows at a time, along two columns at a time.
    ///
    /// ```text
    /// s0-s7  sums     s8, s9  x     s10-s13  products     s16-s23  d[0]     s24-s31  d[1]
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
        let mut row = 0;
        while row < 16 {
            // SAFETY: the block touches rows `row..row + 8` of `d`, of the bias if it is not null,
            // and of `columns` columns, for each of which both `x` have a float.
            unsafe {
                fpu_asm!(
                    "vldmia {d0}, {{s16-s23}}",
                    "vldmia {d1}, {{s24-s31}}",
                    "b 3f",
                    "2: vldr s8, [{x0}]",
                    "vldr s9, [{x1}]",
                    outer_column!(0),
                    "vldr s8, [{x0}, #4]",
                    "vldr s9, [{x1}, #4]",
                    outer_column!(64),
                    "adds {x0}, #8",
                    "adds {x1}, #8",
                    "adds {sums}, #128",
                    "3: subs {left}, #2",
                    "bhs 2b",
                    "adds {left}, #1",
                    "bne 4f",
                    "vldr s8, [{x0}]",
                    "vldr s9, [{x1}]",
                    outer_column!(0),
                    "4: cmp {bias}, #0",
                    "beq 5f",
                    "vldmia {bias}, {{s0-s7}}",
                    pairs!("vadd": 0 16, 1 17, 2 18, 3 19, 4 20, 5 21, 6 22, 7 23),
                    pairs!("vadd": 0 24, 1 25, 2 26, 3 27, 4 28, 5 29, 6 30, 7 31),
                    "vstmia {bias}, {{s0-s7}}",
                    "5:";
                    sums = inout(reg) sums.as_mut_ptr().cast::<f32>().wrapping_add(row) => _,
                    bias = in(reg) bias.map_or(core::ptr::null_mut(), |bias| bias.add(row)),
                    x0 = inout(reg) x[0].as_ptr() => _,
                    x1 = inout(reg) x[1].as_ptr() => _,
                    d0 = in(reg) d[0].as_ptr().add(row),
                    d1 = in(reg) d[1].as_ptr().add(row),
                    left = inout(reg) columns => _,
                );
            }
            row += 8;
            crate::arch::keep_rolled();
        }
    }
}
