//! The integer product for cores with `smlad`: Cortex-M4, M7 and M33.
//!
//! Weights lie in panels of four rows, two columns at a time. A word holds two rows of those two
//! columns, interleaved, so that each `sxtb16` draws out one row's pair to meet a pair of `x`.
//! An odd last column is four bytes, a row each. Rows beyond the last whole panel are portable.

mod conv;
mod lstm;

use core::arch::asm;

use super::CortexM4;
use crate::arch::Scratch;
use crate::arch::order::M4_PANEL as PANEL;
use crate::arch::portable::int8::{Int8, Matrix, Onto, operands::Operands};

impl Int8 for CortexM4 {
    #[inline(always)]
    fn product<'s, const COARSE: bool>(
        self,
        matrix: Matrix<'_>,
        x: &[i16],
        onto: Onto<'_, 's>,
    ) -> &'s mut [i32] {
        // SAFETY: `product` writes every sum.
        unsafe { onto.write_with(matrix, x, product) }
    }

    #[inline(always)]
    fn coarsen<'s>(self, h: &[i16], scratch: &mut Scratch<'s, i32>) -> &'s [i16] {
        lstm::coarsen(h, scratch)
    }

    #[inline(always)]
    fn remember(self, gates: [&[i32]; 4], c: &mut [[i16; 2]], h: &mut [i16]) {
        let len = gates.iter().fold(h.len().min(c.len()), |len, gate| len.min(gate.len()));
        if len > 0 {
            // SAFETY: every slice is that long.
            unsafe {
                lstm::remember(&gates.map(<[_]>::as_ptr), c.as_mut_ptr(), h.as_mut_ptr(), len)
            }
        }
    }
}

/// # Safety
///
/// The operands are valid.
#[inline(never)]
unsafe fn product(operands: &Operands) {
    let rows = operands.paneled::<PANEL>();
    // SAFETY: `rows` is a multiple of `PANEL`, and no more than there are.
    unsafe {
        if rows > 0 {
            panels(Operands { rows, ..*operands });
        }
        operands.row_by_row(rows);
    }
}

/// Two columns: the weights in `$upper` and `$lower` times the pair in `$x`.
#[rustfmt::skip]
macro_rules! two_columns {
    ($upper:literal, $lower:literal, $x:literal) => { concat!(
        "sxtb16 r12, ", $upper, "\n",
        "sxtb16 ", $upper, ", ", $upper, ", ror #8\n",
        "smlad r2, r12, ", $x, ", r2\n",
        "smlad r3, ", $upper, ", ", $x, ", r3\n",
        "sxtb16 r12, ", $lower, "\n",
        "sxtb16 ", $lower, ", ", $lower, ", ror #8\n",
        "smlad r4, r12, ", $x, ", r4\n",
        "smlad r5, ", $lower, ", ", $x, ", r5\n",
    ) };
}

/// Eight columns. Loads stand together, where they overlap, and only the last of each group writes
/// its address back, since the load after such a one waits.
#[rustfmt::skip]
macro_rules! eight_columns {
    () => { concat!(
        "ldr r8, [r0, #4]\n",
        "ldr r9, [r0, #8]\n",
        "ldr r10, [r0, #12]\n",
        "ldr r11, [r0, #16]\n",
        "ldr r7, [r1, #4]\n",
        "ldr r6, [r1], #16\n",
        two_columns!("r8", "r9", "r6"),
        two_columns!("r10", "r11", "r7"),
        "ldr r6, [r1, #-8]\n",
        "ldr r7, [r1, #-4]\n",
        "ldr r8, [r0, #20]\n",
        "ldr r9, [r0, #24]\n",
        "ldr r10, [r0, #28]\n",
        "ldr r11, [r0, #32]!\n",
        two_columns!("r8", "r9", "r6"),
        two_columns!("r10", "r11", "r7"),
    ) };
}

/// Multiplies every panel by `x`, and runs the lines `$finish` on its dot products. Those may use any
/// register but r0, and must leave the next panel's scales in r7 and its outputs in r12.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0 | the last word of weights read |
/// | r1, lr | the next element of `x`, and where the current loop over it stops |
/// | r2 to r5 | four dot products |
/// | r6, r7 | four elements of `x` |
/// | r8 to r11, r12 | sixteen weights, and two of them widened |
/// | stack | a word for `$finish`, the scales, the outputs, their end; `x`, the end of its eights, its end; the way in |
///
/// Weights and `x` are read with `ldr` alone, which takes any alignment. r6 and r7 cannot be named as
/// clobbers, so they are saved and restored.
macro_rules! each_panel {
    (
        $weights:expr,
        ($x:expr, $columns:expr),
        [$first:expr, $scales:expr, $out:expr, $end:expr],
        $($finish:expr),+
    ) => {
        asm!(
            ".arch armv7e-m", // Armv8-M targets do not promise these instructions.
            "push {{r6, r7}}",
            // A turn is several eights of columns, and the first starts part of the way through.
            "adr.w r6, 5f",
            "subs r7, r5, r8",
            "beq 20f",
            "ubfx r7, r7, #4, #{log_eights}", // the eights to skip
            "adr.w r6, 3f",
            "adr.w r12, 4f",
            "sub r12, r12, r6",
            "mul r12, r12, r7",
            "add r6, r6, r12, lsr #{log_eights}",
            "20:",
            "orr r10, r6, #1", // Thumb code has odd addresses.
            "push {{r1-r5, r8-r10}}",

            "mov r9, r10",
            "mov r1, r5",
            "mov lr, r8",
            ".irp dot, r2, r3, r4, r5",
            "    movs \\dot, #0",
            ".endr",
            "bx r9",
            ".p2align 2", // `adr` counts from a word boundary, so the linker must keep this one.
            "3:",
            ".rept 1 << {log_eights}",
            eight_columns!(),
            ".endr",
            "4:",
            "cmp r1, lr",
            "bne 3b",

            "5:",
            "ldr lr, [sp, #24]",
            "subs lr, lr, r1",
            "bne 7f",

            "6:",
            $($finish,)+
            "str r7, [sp, #4]",
            "str r12, [sp, #8]",
            "ldr r8, [sp, #12]",
            "ldr r9, [sp, #28]",
            "ldr r1, [sp, #16]",
            "ldr lr, [sp, #20]",
            ".irp dot, r2, r3, r4, r5",
            "    movs \\dot, #0",
            ".endr",
            "cmp r12, r8",
            "it ne",
            "bxne r9",
            "b 22f",

            "7:", // One to seven columns are left; lr counts their bytes of x.
            "lsls lr, lr, #29",
            "bcc 8f",
            "ldr r8, [r0, #4]",
            "ldr r9, [r0, #8]",
            "ldr r10, [r0, #12]",
            "ldr r7, [r1, #4]",
            "ldr r11, [r0, #16]!",
            "ldr r6, [r1], #8",
            two_columns!("r8", "r9", "r6"),
            two_columns!("r10", "r11", "r7"),
            "8: bmi 10f",
            "beq 6b",
            "9:",
            "ldrh r6, [r1]",
            "ldr r8, [r0, #4]!",
            "sxtb16 r12, r8",
            "sxtb16 r8, r8, ror #8",
            "smlabb r2, r12, r6, r2",
            "smlabb r3, r8, r6, r3",
            "smlatb r4, r12, r6, r4",
            "smlatb r5, r8, r6, r5",
            "b 6b",
            "10:",
            "ldr r8, [r0, #4]",
            "ldr r6, [r1], #4",
            "ldr r9, [r0, #8]!",
            two_columns!("r8", "r9", "r6"),
            "lsls lr, lr, #1",
            "beq 6b",
            "b 9b",

            "22:",
            "add sp, #32",
            "pop {{r6, r7}}",
            log_eights = const if cfg!(compact) { 1 } else { 2 },
            inout("r0") $weights.wrapping_sub(4) => _,
            inout("r1") $first => _,
            inout("r2") $scales => _,
            inout("r3") $out => _,
            inout("r4") $end => _,
            inout("r5") $x => _,
            inout("r8") $x.add($columns - $columns % 8) => _,
            inout("r9") $x.add($columns) => _,
            out("r10") _, out("r11") _, out("r12") _, out("lr") _,
        )
    };
}

use {each_panel, eight_columns, two_columns};

/// Multiplies every panel by `x`, then scales its dot products and adds them to their starts.
///
/// # Safety
///
/// The operands are valid, and `rows` is a positive multiple of [`PANEL`].
#[inline(always)]
unsafe fn panels(Operands { weights, scales, x, starts, sums, rows, columns }: Operands) {
    // SAFETY: each array is read once from end to end, `x` once a panel, and only `sums` is written.
    unsafe {
        each_panel!(
            weights,
            (x, columns),
            [starts, scales, sums, sums.add(rows)],
            // sum = start + (dot * scale >> 16)
            "ldr r6, [sp]",
            "ldr r7, [sp, #4]",
            "ldr r12, [sp, #8]",
            "ldr r9, [r6, #4]",
            "ldr r10, [r6, #8]",
            "ldr r11, [r6, #12]",
            "ldr lr, [r7, #4]",
            "ldr r8, [r6], #16",
            "ldr r1, [r7], #8",
            "str r6, [sp]",
            "smlawt r9, r3, r1, r9",
            "smlawb r8, r2, r1, r8",
            "smlawb r10, r4, lr, r10",
            "smlawt r11, r5, lr, r11",
            "str r9, [r12, #4]",
            "str r10, [r12, #8]",
            "str r11, [r12, #12]",
            "str r8, [r12], #16"
        );
    }
}
