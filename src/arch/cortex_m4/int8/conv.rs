//! Integer convolutions for cores with `smlad`.
//!
//! The weights lie as a cell's do. A lone vector takes the cells' product. Three neighbouring
//! positions share each widened weight, two rows at a time.
//!
//! Offsets are stored less the lower bound. So `usat` applies that bound for nothing, and two more
//! instructions apply the upper one to a pair of outputs: see [`Clamp`].

mod depthwise;

use core::arch::asm;

use super::{CortexM4, PANEL, each_panel, eight_columns, two_columns};
use crate::arch::keep_rolled;
use crate::arch::portable::int8::conv::{Channels, Int8Conv, Product, Scale, scaled};
use crate::arch::portable::int8::{coarsened, dot};

impl Int8Conv for CortexM4 {
    const TILE: usize = 3;

    #[inline(always)]
    fn output(self, sum: i32, scale: Scale, [least, most]: [i16; 2]) -> i16 {
        let above = scaled(sum, scale).max(0).min(i32::from(most) - i32::from(least));
        least.wrapping_add(above as i16)
    }

    #[inline(always)]
    unsafe fn multiply(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe { multiply(product) }
    }

    #[inline(always)]
    unsafe fn depthwise(self, channels: &Channels) {
        // SAFETY: the caller's promise.
        unsafe { depthwise::filter(channels) }
    }

    #[inline(never)]
    unsafe fn copy_run(self, from: *const i16, to: *mut i16, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { by_pairs(from, to, len, |pair| pair, |value| value) }
    }

    #[inline(never)]
    unsafe fn coarsen_run(self, from: *const i16, to: *mut i16, len: usize) {
        let coarsened_pair = |mut pair: u32| {
            // SAFETY: it touches only its operands.
            unsafe {
                asm!(
                    ".arch armv7e-m", "qadd16 {0}, {0}, {1}",
                    inout(reg) pair, in(reg) 0x0080_0080, options(pure, nomem, nostack),
                );
            }
            pair & 0xff00_ff00
        };
        // SAFETY: the caller's promise.
        unsafe { by_pairs(from, to, len, coarsened_pair, coarsened) }
    }
}

/// Maps `len` values, eight at a time as `pairs` and then `each` alone.
///
/// # Safety
///
/// As for [`Int8Conv::copy_run`].
#[inline(always)]
unsafe fn by_pairs(
    mut from: *const i16,
    mut to: *mut i16,
    len: usize,
    pairs: impl Fn(u32) -> u32,
    each: impl Fn(i16) -> i16,
) {
    // SAFETY: the two loops take `len` values in all.
    unsafe {
        for _ in 0..len / 8 {
            let (source, target) = (from.cast::<u32>(), to.cast::<u32>());
            let read = |pair| pairs(source.add(pair).read_unaligned());
            let (a, b, c, d) = (read(0), read(1), read(2), read(3));
            target.write_unaligned(a);
            target.add(1).write_unaligned(b);
            target.add(2).write_unaligned(c);
            target.add(3).write_unaligned(d);
            (from, to) = (from.add(8), to.add(8));
            keep_rolled();
        }
        for i in 0..len % 8 {
            to.add(i).write(each(*from.add(i)));
            keep_rolled();
        }
    }
}

/// The two constants that finish a pair of outputs, each of which counts from the lower bound. A
/// saturating add of `room` takes the upper bound to 65,535, and a wrapping add of `back` takes
/// 65,535 to that bound.
#[derive(Clone, Copy)]
#[repr(C)]
struct Clamp {
    room: u32,
    back: u32,
}

impl Clamp {
    #[inline(always)]
    fn new([least, most]: [i16; 2]) -> Self {
        let twice = |half: i16| u32::from(half as u16) * 0x1_0001;
        Self { room: twice(!most.wrapping_sub(least)), back: twice(most.wrapping_add(1)) }
    }
}

/// Scales the sums in `$a` and `$b`, and leaves them as the halves of `$a`, ready for a [`Clamp`].
#[rustfmt::skip]
macro_rules! scale_pair {
    ($a:literal, $b:literal, [$ma:literal, $oa:literal, $mb:literal, $ob:literal]) => { concat!(
        "smmlar ", $a, ", ", $a, ", ", $ma, ", ", $oa, "\n",
        "smmlar ", $b, ", ", $b, ", ", $mb, ", ", $ob, "\n",
        "usat ", $a, ", #16, ", $a, "\n",
        "usat ", $b, ", #16, ", $b, "\n",
        "pkhbt ", $a, ", ", $a, ", ", $b, ", lsl #16",
    ) };
}

use scale_pair;

/// # Safety
///
/// As for [`Int8Conv::multiply`].
#[inline(never)]
unsafe fn multiply(product: &Product) {
    let Product { mut x, mut out, mut positions, x_step, out_step, columns, .. } = *product;
    let (rows, clamp) = (product.rows - product.rows % PANEL, Clamp::new(product.bounds));
    // SAFETY: the caller's promise. Each position goes to one kernel.
    unsafe {
        while rows > 0 && positions > 0 {
            let count = if positions >= 3 && columns.is_multiple_of(2) {
                three_positions(product, rows, x, out, clamp);
                3
            } else {
                one_position(product, rows, x, out, clamp);
                1
            };
            x = x.wrapping_byte_add(x_step.wrapping_mul(count));
            out = out.wrapping_byte_add(out_step.wrapping_mul(count));
            positions -= count;
        }
        if rows < product.rows {
            product.row_by_row(CortexM4, rows, lone_row);
        }
    }
}

/// The first `rows` outputs for the vector at `x`.
///
/// # Safety
///
/// As for [`Int8Conv::multiply`], and `rows` is a positive multiple of [`PANEL`].
#[inline(always)]
unsafe fn one_position(product: &Product, rows: usize, x: *const i16, out: *mut i16, clamp: Clamp) {
    // SAFETY: each row has a scale, on a word, and an output.
    unsafe {
        each_panel!(
            product.weights,
            (x, product.columns),
            [clamp.room & 0xffff | clamp.back << 16, product.scales, out, out.add(rows)],
            "ldr r7, [sp, #4]",
            "ldm r7!, {{r1, r6, r8-r12, lr}}",
            scale_pair!("r2", "r3", ["r1", "r6", "r8", "r9"]),
            scale_pair!("r4", "r5", ["r10", "r11", "r12", "lr"]),
            "ldr r6, [sp]",
            "ldr r12, [sp, #8]",
            "pkhbt r3, r6, r6, lsl #16",
            "pkhtb r5, r6, r6, asr #16",
            ".irp pair, r2, r4",
            "    uqadd16 \\pair, \\pair, r3",
            "    uadd16 \\pair, \\pair, r5",
            ".endr",
            "str r4, [r12, #4]",
            "str r2, [r12], #8"
        );
    }
}

/// The first `rows` outputs for three vectors from `x` on.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0 | the weights of this turn of the loop |
/// | r1, lr | the next pair of the first vector, and the bytes to the next vector |
/// | r2 to r7 | two rows' sums at each position |
/// | r8 to r10 | a pair of each vector |
/// | r11, r12 | two rows' weights for it |
/// | stack | `x`, its end, the scales, `out`, the clamp, `out_step`, the scales' end, the way in, and how far r0 overshoots |
///
/// # Safety
///
/// As for [`one_position`], with three positions left and an even number of columns.
#[inline(always)]
unsafe fn three_positions(
    product: &Product,
    rows: usize,
    x: *const i16,
    out: *mut i16,
    clamp: Clamp,
) {
    /// The pairs of columns in a turn. The first turn starts part of the way through.
    const TURN: usize = if cfg!(compact) { 2 } else { 8 };
    /// The bytes of code for a pair.
    const CODE: usize = 48;

    let skipped = (product.columns / 2).wrapping_neg() % TURN;
    // SAFETY: reads the weights and scales once and the vectors once for each two rows, and writes
    // their outputs. r6 and r7 cannot be named as clobbers, so they are saved and restored.
    unsafe {
        asm!(
            ".arch armv7e-m",
            "push {{r6, r7}}",
            "adr.w r6, 3f",
            "add r11, r6",
            "push {{r1-r5, r8-r12}}",
            "2:",
            ".irp sum, r2, r3, r4, r5, r6, r7",
            "    movs \\sum, #0",
            ".endr",
            "bx r11",
            ".p2align 2", // `adr` counts from a word boundary, so the linker must keep this one.
            "3:",
            ".set .Lpair, 0",
            ".rept {turn}",
            "    ldr.w r11, [r0, #8 * .Lpair]",
            "    ldr.w r9, [r1, lr]",
            "    ldr.w r10, [r1, lr, lsl #1]",
            "    ldr r8, [r1], #4",
            "    sxtb16 r12, r11",
            "    sxtb16 r11, r11, ror #8",
            "    smlad r2, r12, r8, r2",
            "    smlad r3, r11, r8, r3",
            "    smlad r4, r12, r9, r4",
            "    smlad r5, r11, r9, r5",
            "    smlad r6, r12, r10, r6",
            "    smlad r7, r11, r10, r7",
            "    .set .Lpair, .Lpair + 1",
            ".endr",
            "ldr r8, [sp, #4]",
            "ldr r12, [sp, #8]",
            "adds r0, #8 * {turn}",
            "cmp r1, r8",
            "bne 3b",

            "ldm r12!, {{r8-r11}}",
            scale_pair!("r2", "r3", ["r8", "r9", "r10", "r11"]),
            scale_pair!("r4", "r5", ["r8", "r9", "r10", "r11"]),
            scale_pair!("r6", "r7", ["r8", "r9", "r10", "r11"]),
            "ldr r3, [sp, #12]",
            "ldr r5, [sp, #16]",
            "ldr r7, [sp, #20]",
            "ldr r8, [sp, #24]",
            "ldr r9, [sp, #28]",
            "ldr r11, [sp, #32]",
            "ldr r10, [sp, #36]",
            ".irp pair, r2, r4, r6",
            "    uqadd16 \\pair, \\pair, r5",
            "    uadd16 \\pair, \\pair, r7",
            ".endr",
            "str r4, [r3, r8]",
            "str r6, [r3, r8, lsl #1]",
            "str r2, [r3], #4",
            "str r3, [sp, #12]",
            "str r12, [sp, #8]",
            "mov r3, r1",
            "ldr r1, [sp]",
            "sub r0, r10",
            "subs r9, r9, r12",
            "beq 4f",
            "lsls r9, r9, #28",
            "bcc 2b",
            // The panel's other two rows lie a word after these.
            "subs r3, r3, r1",
            "sub r0, r0, r3, lsl #1",
            "adds r0, #8",
            "b 2b",
            "4:",
            "add sp, #40",
            "pop {{r6, r7}}",
            turn = const TURN,
            inout("r0") product.weights.wrapping_sub(8 * skipped) => _,
            inout("r1") x => _,
            inout("r2") x.add(product.columns) => _,
            inout("r3") product.scales => _,
            inout("r4") out => _,
            inout("r5") clamp.room => _,
            inout("r8") clamp.back => _,
            inout("r9") product.out_step => _,
            inout("r10") product.scales.add(rows) => _,
            inout("r11") CODE * skipped + 1 => _, // Thumb code has odd addresses.
            inout("r12") 8 * skipped + 4 => _,
            inout("lr") product.x_step => _,
        );
    }
}

/// The dot product of a row that is in no panel.
#[inline(always)]
fn lone_row(row: &[i8], x: &[i16]) -> i32 {
    let whole = row.len().min(x.len()) / 8 * 8;
    let mut sum = dot(row.get(whole..).unwrap_or_default(), x.get(whole..).unwrap_or_default());
    if whole > 0 {
        // SAFETY: reads `whole` elements of each, with `ldr`, which takes any alignment.
        unsafe {
            asm!(
                ".arch armv7e-m",
                "2:",
                ".rept 2",
                "    ldr {b}, [{x}, #4]",
                "    ldr {w}, [{row}], #4",
                "    ldr {a}, [{x}], #8",
                "    pkhbt {even}, {a}, {b}, lsl #16",
                "    pkhtb {b}, {b}, {a}, asr #16",
                "    sxtb16 {a}, {w}",
                "    sxtb16 {w}, {w}, ror #8",
                "    smlad {sum}, {a}, {even}, {sum}",
                "    smlad {sum}, {w}, {b}, {sum}",
                ".endr",
                "cmp {row}, {end}",
                "bne 2b",
                sum = inout(reg) sum,
                row = inout(reg) row.as_ptr() => _,
                x = inout(reg) x.as_ptr() => _,
                end = in(reg) row.as_ptr().add(whole),
                a = out(reg) _, b = out(reg) _, w = out(reg) _, even = out(reg) _,
                options(readonly, nostack),
            );
        }
    }
    sum
}
