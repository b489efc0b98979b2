//! The integer product for Thumb-1 cores: Cortex-M0, M0+ and M23.
//!
//! Weights lie in panels of eight rows, column by column, so that one load of `x` serves eight
//! products. Only the unsigned byte load takes a constant offset here, so each weight is stored with
//! 128 added, and each dot product starts from -128 times the sum of `x`.

use core::arch::asm;
use core::slice;

use super::CortexM0;
use crate::arch::order::M0_PANEL as PANEL;
use crate::arch::portable::int8::{Int8, Matrix, Onto, operands::Operands};

impl Int8 for CortexM0 {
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
}

/// # Safety
///
/// The operands are valid.
#[inline(never)]
unsafe fn product(operands: &Operands) {
    let paneled = operands.paneled::<PANEL>();
    let Operands { mut weights, mut scales, mut starts, mut sums, .. } = *operands;
    // SAFETY: each row has a start, a scale, a sum and a weight for each element of `x`, which is
    // not empty if there is a panel.
    unsafe {
        let x = slice::from_raw_parts(operands.x, operands.columns);
        // A dot product may wrap on its way, but it ends in range.
        let offset = x.iter().fold(0_i32, |sum, x| sum.wrapping_sub((*x).into())) << 7;
        for _ in 0..paneled / PANEL {
            let dots = panel(&mut weights, x, offset);
            let panel = Operands { scales, starts, sums, rows: PANEL, ..*operands };
            for (row, dot) in dots.iter().enumerate() {
                panel.finish(row, *dot);
            }
            (scales, starts, sums) = (scales.add(PANEL), starts.add(PANEL), sums.add(PANEL));
        }
        operands.row_by_row(paneled);
    }
}

/// Adds to each sum an element of `x` times its weight, which are the next eight from `.Lweight` on.
#[rustfmt::skip]
macro_rules! add_column {
    () => { concat!(
        "ldrsh r3, [r1, r2]\n",
        ".irp sum, r6, r7, r8, r9, r10, r11, r12, lr\n",
        "    ldrb r4, [r0, #.Lweight]\n",
        "    muls r4, r3, r4\n",
        "    add \\sum, r4\n",
        "    .set .Lweight, .Lweight + 1\n",
        ".endr",
    ) };
}

// It follows the macro, which it uses.
mod conv;

/// One panel's dot products, each plus `offset`. Leaves `weights` at the next panel.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0 | the next column of weights |
/// | r1, r2 | the end of `x`, and a negative index from it |
/// | r3, r4 | one element of `x`, and one product |
/// | r6 to r12, lr | the eight sums |
/// | r5 | where the sums go |
///
/// # Safety
///
/// `x` is not empty, and `weights` points to `PANEL * x.len()` bytes.
#[inline(always)]
unsafe fn panel(weights: &mut *const i8, x: &[i16], offset: i32) -> [i32; PANEL] {
    let mut dots = core::mem::MaybeUninit::<[i32; PANEL]>::uninit();
    // SAFETY: the loop reads `x` and the panel once, and all of `dots` is written. r6 and r7 cannot
    // be named as clobbers, so they are saved and restored.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            ".irp sum, r6, r7, r8, r9, r10, r11, r12, lr",
            "    mov \\sum, r3",
            ".endr",
            // One column at a time, until a multiple of four is left.
            ".if !{compact}\n lsls r3, r2, #29\n beq 4f\n .endif",
            ".set .Lweight, 0",
            "2:",
            add_column!(),
            "adds r0, #8",
            "adds r2, #2",
            ".if {compact}",
            "    bne 2b",
            ".else",
            "    beq 5f",
            "    lsls r3, r2, #29",
            "    bne 2b",
            "4:  .set .Lweight, 0",
            "    .rept 3",
            add_column!(),
            "    adds r2, #2",
            "    .endr",
            add_column!(),
            "    adds r0, #32",
            "    adds r2, #2",
            "    bne 4b",
            ".endif",
            "5:",
            "stm r5!, {{r6, r7}}",
            "mov r1, r8",
            "mov r2, r9",
            "mov r3, r10",
            "mov r4, r11",
            "mov r6, r12",
            "mov r7, lr",
            "stm r5!, {{r1-r4, r6, r7}}",
            "pop {{r6, r7}}",
            compact = const cfg!(compact) as u8,
            inout("r0") *weights,
            inout("r1") x.as_ptr_range().end => _,
            inout("r2") size_of_val(x).wrapping_neg() => _,
            inout("r3") offset => _,
            out("r4") _,
            inout("r5") dots.as_mut_ptr() => _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
        );
        dots.assume_init()
    }
}
