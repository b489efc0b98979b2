//! Integer convolutions for Thumb-1 cores.
//!
//! The weights lie as a cell's do. A multiplier is kept as a 16-bit mantissa and a shift, so that two
//! 32-bit products scale a sum. Offsets are stored less the lower bound, so that one unsigned
//! comparison finds an output beyond either bound.

use core::arch::asm;

use super::{CortexM0, PANEL};
use crate::arch::keep_rolled;
use crate::arch::portable::int8::conv::{Channels, Int8Conv, Product, Scale, depthwise::Tap};
use crate::arch::portable::int8::dot;

impl Int8Conv for CortexM0 {
    #[inline(always)]
    fn output(self, sum: i32, Scale { multiplier, offset }: Scale, bounds: [i16; 2]) -> i16 {
        let mantissa = multiplier >> 16;
        let product = (sum >> 16) * mantissa + (((sum & 0xffff) * mantissa) >> 16);
        let scaled = (product.wrapping_shr((multiplier as u32).wrapping_sub(1)) + 1) >> 1;
        bounds[0].wrapping_add(scaled.wrapping_add(offset).max(0).min(span(bounds)) as i16)
    }

    #[inline(always)]
    unsafe fn multiply(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe { multiply(product) }
    }

    #[inline(always)]
    unsafe fn depthwise(self, channels: &Channels) {
        // SAFETY: the caller's promise.
        unsafe { filter(channels) }
    }

    #[inline(never)]
    unsafe fn copy_run(self, mut from: *const i16, mut to: *mut i16, mut len: usize) {
        // SAFETY: the two loops take `len` values in all, and the first only from and to words.
        unsafe {
            if len >= 8 && (from.addr() | to.addr()).is_multiple_of(4) {
                asm!(
                    "2:",
                    ".rept 2",
                    "    ldm r0!, {{r3, r4}}",
                    "    stm r1!, {{r3, r4}}",
                    ".endr",
                    "subs r2, #1",
                    "bne 2b",
                    inout("r0") from, inout("r1") to,
                    inout("r2") len / 8 => _,
                    out("r3") _, out("r4") _,
                    options(nostack),
                );
                len %= 8;
            }
            for i in 0..len {
                to.add(i).write(*from.add(i));
                keep_rolled();
            }
        }
    }
}

/// From the lower bound to the upper.
#[inline(always)]
fn span([least, most]: [i16; 2]) -> i32 {
    i32::from(most) - i32::from(least)
}

/// What [`finish`] needs in r1, r6 and r7.
#[repr(C)]
struct Finishing {
    scales: *const Scale,
    least: i32,
    span: i32,
}

impl Finishing {
    #[inline(always)]
    fn new(scales: *const Scale, bounds: [i16; 2]) -> Self {
        Self { scales, least: bounds[0].into(), span: span(bounds) }
    }
}

/// Makes the sum in r0 into output `.Lrow` of those at r5, by that scale of those at r1. It uses r2
/// to r4.
#[rustfmt::skip]
macro_rules! finish {
    () => { concat!(
        "ldr r2, [r1, #8 * .Lrow]\n",
        "asrs r3, r2, #16\n",
        "uxth r4, r0\n",
        "asrs r0, r0, #16\n",
        "muls r4, r3, r4\n",
        "muls r0, r3, r0\n",
        "asrs r4, r4, #16\n",
        "adds r0, r0, r4\n",
        "ldr r3, [r1, #8 * .Lrow + 4]\n",
        "asrs r0, r2\n", // It shifts by the low byte, and the carry is the bit that rounds.
        "adcs r0, r3\n",
        "cmp r0, r7\n",
        "bls 9f\n",
        "asrs r4, r0, #31\n",
        "movs r0, r7\n",
        "bics r0, r4\n",
        "9: adds r0, r0, r6\n",
        "strh r0, [r5, #2 * .Lrow]\n",
        ".set .Lrow, .Lrow + 1",
    ) };
}

/// Adds every column to a panel's sums, with the line `$also` after each.
#[rustfmt::skip]
macro_rules! add_columns {
    ($also:literal) => { concat!(
        // One column at a time, until a multiple of four is left.
        ".if !{compact}\n lsls r3, r2, #29\n beq 4f\n .endif\n",
        ".set .Lweight, 0\n",
        "3:\n",
        add_column!(), "\n", $also, "\n",
        "adds r0, #8\n",
        "adds r2, #2\n",
        ".if {compact}\n",
        "    bne 3b\n",
        ".else\n",
        "    beq 5f\n",
        "    lsls r3, r2, #29\n",
        "    bne 3b\n",
        "4:  .set .Lweight, 0\n",
        "    .rept 4\n",
        add_column!(), "\n", $also, "\n",
        "    .if .Lweight == 32\n adds r0, #32\n .endif\n",
        "    adds r2, #2\n",
        "    .endr\n",
        "    bne 4b\n",
        ".endif\n",
        "5:",
    ) };
}

/// Each weight is stored with 128 added. The first panel also adds up `x`, and the others start
/// from what that says to take away.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0 to r4, r6 to r12, lr | what they do in a cell's [`panel`](super::panel) |
/// | r5 | the sum of `x` in the first panel, and then the next output |
/// | stack | the end of the outputs; that of `x`, and the index of its start; the sums' start, at first `out`; the scales; the lower bound and the span |
///
/// # Safety
///
/// As for [`Int8Conv::multiply`].
#[inline(never)]
unsafe fn multiply(product: &Product) {
    let Product { mut x, mut out, columns, bounds, .. } = *product;
    let rows = product.rows - product.rows % PANEL;
    let finishing = Finishing::new(product.scales, bounds);
    for _ in 0..if rows > 0 { product.positions } else { 0 } {
        // SAFETY: reads the panels and their scales once and `x` once a panel, and writes their
        // outputs. r6 and r7 cannot be named as clobbers, so they are saved and restored.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "ldm r4, {{r4, r6, r7}}",
                "push {{r1-r4, r6, r7}}",
                "push {{r5}}",
                "movs r5, #0",
                ".irp sum, r6, r7, r8, r9, r10, r11, r12, lr",
                "    mov \\sum, r5",
                ".endr",
                add_columns!("subs r5, r5, r3"),
                "lsls r3, r5, #7",
                "ldr r5, [sp, #12]",
                "str r3, [sp, #12]",
                ".irp sum, r6, r7, r8, r9, r10, r11, r12, lr",
                "    add \\sum, r3",
                ".endr",
                "b 6f",

                "2:",
                "ldr r1, [sp, #4]",
                "ldr r2, [sp, #8]",
                "ldr r3, [sp, #12]",
                ".irp sum, r6, r7, r8, r9, r10, r11, r12, lr",
                "    mov \\sum, r3",
                ".endr",
                add_columns!(""),

                "6:",
                "push {{r0, r7}}",
                "mov r0, r6",
                "ldr r1, [sp, #24]",
                "ldr r6, [sp, #28]",
                "ldr r7, [sp, #32]",
                ".set .Lrow, 0",
                finish!(),
                "ldr r0, [sp, #4]",
                finish!(),
                ".irp sum, r8, r9, r10, r11, r12, lr",
                "    mov r0, \\sum",
                finish!(),
                ".endr",
                "adds r1, #64",
                "str r1, [sp, #24]",
                "pop {{r0, r7}}",
                "adds r5, #16",
                "ldr r1, [sp]",
                "cmp r5, r1",
                "beq 7f",
                "b 2b",
                "7:",
                "add sp, #28",
                "pop {{r6, r7}}",
                compact = const cfg!(compact) as u8,
                inout("r0") product.weights => _,
                inout("r1") x.add(columns) => _,
                inout("r2") (2 * columns).wrapping_neg() => _,
                inout("r3") out => _,
                inout("r4") &finishing => _,
                inout("r5") out.add(rows) => _,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            );
        }
        (x, out) = (x.wrapping_byte_add(product.x_step), out.wrapping_byte_add(product.out_step));
    }
    if rows < product.rows {
        // SAFETY: the caller's promise.
        unsafe { product.row_by_row(CortexM0, rows, dot) };
    }
}

/// The operands of [`filter`], which are more than Thumb-1 assembly can be given in registers.
#[repr(C)]
struct Frame {
    end: *const Tap,
    channels: usize,
    taps: *const Tap,
    finishing: Finishing,
}

/// Takes four channels of a position at a time.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0, r12 | the next tap, and the end of the taps |
/// | r1, r2 | its inputs and its weights |
/// | r3, r4 | one of each |
/// | r5, r7, r6 | the offsets of the first two inputs, and of the first weight |
/// | r8 to r11 | four sums |
/// | lr | the end of the weights' offsets |
/// | stack | the taps, the scales, `out`, the lower bound and the span |
///
/// # Safety
///
/// As for [`Int8Conv::depthwise`].
#[inline(never)]
unsafe fn filter(work: &Channels) {
    let channels = if work.count == 0 { 0 } else { work.channels & !3 };
    let Channels { taps, scales, bounds, .. } = *work;
    let (end, finishing) = (taps.wrapping_add(work.count), Finishing::new(scales, bounds));
    let frame = Frame { end, channels, taps, finishing };
    let (mut offset, mut out) = (work.x_offset, work.out);
    for _ in 0..if channels > 0 { work.positions } else { 0 } {
        // SAFETY: reads those channels of each tap and their scales, and writes their outputs. r6 and
        // r7 cannot be named as clobbers, so they are saved and restored.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "ldm r0!, {{r6, r7}}",
                "mov r12, r6",
                "mov lr, r7",
                "ldm r0, {{r0, r1, r3, r4}}",
                "push {{r0-r4}}",
                "movs r6, #0",
                "2:",
                "ldr r0, [sp]",
                "adds r7, r5, #2",
                "movs r3, #0",
                ".irp sum, r8, r9, r10, r11",
                "    mov \\sum, r3",
                ".endr",
                "3:",
                ".set .Ltap, {turn}",
                ".rept {turn}",
                "    ldm r0!, {{r1, r2}}",
                "    .irp sum, r8, r9, r10, r11",
                "        .ifc \\sum, r10\n adds r1, #4\n .endif",
                "        .ifnc \\sum, r8\n adds r2, #1\n .endif",
                "        .ifc \\sum, r8\n ldrsh r3, [r1, r5]\n .endif",
                "        .ifc \\sum, r9\n ldrsh r3, [r1, r7]\n .endif",
                "        .ifc \\sum, r10\n ldrsh r3, [r1, r5]\n .endif",
                "        .ifc \\sum, r11\n ldrsh r3, [r1, r7]\n .endif",
                "        ldrsb r4, [r2, r6]",
                "        muls r4, r3, r4",
                "        add \\sum, r4",
                "    .endr",
                "    cmp r0, r12",
                "    .set .Ltap, .Ltap - 1",
                "    .if .Ltap\n beq 4f\n .else\n bne 3b\n .endif",
                ".endr",
                "4:",
                "push {{r5, r6}}",
                "add r7, sp, #12",
                "ldm r7, {{r1, r5-r7}}",
                ".set .Lrow, 0",
                ".irp sum, r8, r9, r10, r11",
                "    mov r0, \\sum",
                finish!(),
                ".endr",
                "adds r1, #32",
                "adds r5, #8",
                "str r1, [sp, #12]",
                "str r5, [sp, #16]",
                "pop {{r5, r6}}",
                "adds r5, #8",
                "adds r6, #4",
                "cmp r6, lr",
                "beq 5f",
                "b 2b",
                "5:",
                "add sp, #20",
                "pop {{r6, r7}}",
                turn = const if cfg!(compact) { 1 } else { 3 },
                inout("r0") &frame => _,
                inout("r2") out => _,
                inout("r5") offset => _,
                out("r1") _, out("r3") _, out("r4") _,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            );
        }
        (offset, out) = (offset.wrapping_add(work.x_step), out.wrapping_add(work.channels));
    }
    if channels < work.channels {
        // SAFETY: the caller's promise.
        unsafe { work.one_by_one(CortexM0, channels) };
    }
}
