//! The integer depthwise convolution for cores with `smlad`. Neighbouring values are different
//! channels, so each product takes an instruction of its own.

use core::{arch::asm, mem::offset_of};

use super::{Clamp, CortexM4, scale_pair};
use crate::arch::keep_rolled;
use crate::arch::portable::int8::conv::{Channels, Scale, depthwise::Tap};

/// # Safety
///
/// As for [`Int8Conv::depthwise`](super::Int8Conv::depthwise).
#[inline(never)]
pub unsafe fn filter(work: &Channels) {
    let channels = if work.count == 0 { 0 } else { work.channels & !3 };
    // SAFETY: the caller's promise. Each position and channel goes to one kernel.
    unsafe {
        if channels > 0 {
            let clamp = Clamp::new(work.bounds);
            let done = match work.positions {
                1 => 0,
                _ => three_by_three(work, channels, clamp),
            };
            for position in done..work.positions {
                four_channels(work, channels, position, clamp);
                keep_rolled();
            }
        }
        if channels < work.channels {
            work.one_by_one(CortexM4, channels);
        }
    }
}

/// The first `channels` of one position, four at a time.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0, r11 | the taps of this turn of the loop, and their end |
/// | r1, r12, lr | the offsets of two pairs of inputs, and of four weights |
/// | r2 to r5 | four sums |
/// | r6 to r10 | a tap's pointers, weights and inputs |
/// | stack | the taps, the scales, `out`, its end, the clamp, and the way in |
///
/// # Safety
///
/// As for [`filter`], with at least one tap, and `channels` is a positive multiple of four.
#[inline(always)]
unsafe fn four_channels(work: &Channels, channels: usize, position: usize, clamp: Clamp) {
    /// The taps in a turn, a power of two. The first turn starts part of the way through.
    const TURN: usize = if cfg!(compact) { 1 } else { 4 };
    /// The bytes of code for a tap.
    const CODE: usize = 44;

    let skipped = work.count.wrapping_neg() & (TURN - 1);
    // SAFETY: reads those channels of each tap and their scales, and writes their outputs. r6 and r7
    // cannot be named as clobbers, so they are saved and restored.
    unsafe {
        let out = work.out.add(position * work.channels);
        asm!(
            ".arch armv7e-m",
            "push {{r6, r7}}",
            "adr.w r6, 3f",
            "add r9, r6",
            "push {{r0, r2-r5, r8, r9}}",
            "mov lr, #0",
            "2:",
            "add r12, r1, #4",
            ".irp sum, r2, r3, r4, r5",
            "    movs \\sum, #0",
            ".endr",
            "bx r9",
            ".p2align 2", // `adr` counts from a word boundary, so the linker must keep this one.
            "3:",
            ".set .Ltap, 0",
            ".rept {turn}",
            "    ldr.w r7, [r0, #8 * .Ltap + 4]",
            "    ldr.w r6, [r0, #8 * .Ltap]",
            "    ldr.w r8, [r7, lr]",
            "    ldr.w r9, [r6, r1]",
            "    ldr.w r10, [r6, r12]",
            "    sxtb16 r6, r8",
            "    sxtb16 r8, r8, ror #8",
            "    smlabb r2, r9, r6, r2",
            "    smlatb r3, r9, r8, r3",
            "    smlabt r4, r10, r6, r4",
            "    smlatt r5, r10, r8, r5",
            "    .set .Ltap, .Ltap + 1",
            ".endr",
            "adds r0, #8 * {turn}",
            "cmp r0, r11",
            "bne 3b",

            "ldr r12, [sp, #4]",
            "ldm r12!, {{r6-r9}}",
            scale_pair!("r2", "r3", ["r6", "r7", "r8", "r9"]),
            "ldm r12!, {{r6-r9}}",
            scale_pair!("r4", "r5", ["r6", "r7", "r8", "r9"]),
            "str r12, [sp, #4]",
            "ldm sp, {{r0, r3, r5-r9}}",
            ".irp pair, r2, r4",
            "    uqadd16 \\pair, \\pair, r7",
            "    uadd16 \\pair, \\pair, r8",
            ".endr",
            "str r4, [r5, #4]",
            "str r2, [r5], #8",
            "str r5, [sp, #8]",
            "adds r1, #8",
            "add lr, #4",
            "cmp r5, r6",
            "bne 2b",
            "add sp, #28",
            "pop {{r6, r7}}",
            turn = const TURN,
            inout("r0") work.taps.wrapping_sub(skipped) => _,
            inout("r1") work.offset(position) => _,
            inout("r2") work.scales => _,
            inout("r3") out => _,
            inout("r4") out.add(channels) => _,
            inout("r5") clamp.room => _,
            inout("r8") clamp.back => _,
            inout("r9") CODE * skipped + 1 => _, // Thumb code has odd addresses.
            in("r11") work.taps.add(work.count),
            out("r10") _, out("r12") _, out("lr") _,
        );
    }
}

/// What [`three_by_three`] keeps in memory for two channels.
#[repr(C)]
struct Pair {
    scales: [Scale; 2],
    clamp: Clamp,
    out: *mut i16,
    end: *mut i16,
    /// For each tap, the two weights as `i16`s.
    weights: [u32; 9],
}

/// If the taps are three rows of three that move one place from each position to the next, writes
/// the first `channels` of an even number of positions, and says how many. Two positions then share
/// four inputs of a row, and two channels' weights are widened only once.
///
/// | Registers | Hold |
/// | --- | --- |
/// | r0 to r2, r3 | the rows, and the bytes of a place |
/// | r4 | the [`Pair`] |
/// | r8 to r11 | two channels' sums at each position |
/// | r5 to r7 | inputs |
/// | r12, lr | weights |
///
/// # Safety
///
/// As for [`four_channels`], with at least two positions.
#[inline(never)]
unsafe fn three_by_three(work: &Channels, channels: usize, clamp: Clamp) -> usize {
    let (place, positions) = (2 * work.channels, work.positions & !1);
    if work.count != 9 || work.x_step != place {
        return 0;
    }
    // SAFETY: there are nine.
    let columns = unsafe { &*work.taps.cast::<[[Tap; 3]; 3]>() };
    let follows = |a: &Tap, b: &Tap| a.x.wrapping_byte_add(place) == b.x;
    let [left, middle, right] = columns;
    if !(0..3).all(|row| follows(&left[row], &middle[row]) && follows(&middle[row], &right[row])) {
        return 0;
    }
    for channel in (0..channels / 2).map(|pair| 2 * pair) {
        // SAFETY: reads the two channels of each tap at those positions, and writes their outputs. r6
        // and r7 cannot be named as clobbers, so they are saved and restored.
        unsafe {
            let widened = |tap: usize| {
                let weights = columns[tap % 3][tap / 3].weights.add(channel);
                u32::from(*weights as u16) | (*weights.add(1) as u32) << 16
            };
            let mut pair = Pair {
                scales: *work.scales.add(channel).cast(),
                clamp,
                out: work.out.add(channel),
                end: work.out.wrapping_add(positions * work.channels + channel),
                weights: core::array::from_fn(widened),
            };
            asm!(
                ".arch armv7e-m",
                "push {{r6, r7}}",
                "2:",
                ".set .Lweights, {weights}",
                ".irp row, r0, r1, r2",
                "    ldr r5, [\\row]",
                "    ldr r6, [\\row, r3]",
                "    ldr r7, [\\row, r3, lsl #1]",
                "    ldr r12, [r4, #.Lweights]",
                "    ldr lr, [r4, #.Lweights + 4]",
                "    add \\row, \\row, r3, lsl #1",
                "    .ifc \\row, r0",
                "        smulbb r8, r5, r12",
                "        smultt r9, r5, r12",
                "        smulbb r10, r6, r12",
                "        smultt r11, r6, r12",
                "    .else",
                "        smlabb r8, r5, r12, r8",
                "        smlatt r9, r5, r12, r9",
                "        smlabb r10, r6, r12, r10",
                "        smlatt r11, r6, r12, r11",
                "    .endif",
                "    ldr r5, [\\row, r3]",
                "    ldr r12, [r4, #.Lweights + 8]",
                "    smlabb r8, r6, lr, r8",
                "    smlatt r9, r6, lr, r9",
                "    smlabb r10, r7, lr, r10",
                "    smlatt r11, r7, lr, r11",
                "    smlabb r8, r7, r12, r8",
                "    smlatt r9, r7, r12, r9",
                "    smlabb r10, r5, r12, r10",
                "    smlatt r11, r5, r12, r11",
                "    .set .Lweights, .Lweights + 12",
                ".endr",
                "ldm r4, {{r5-r7, r12}}",
                scale_pair!("r8", "r9", ["r5", "r6", "r7", "r12"]),
                scale_pair!("r10", "r11", ["r5", "r6", "r7", "r12"]),
                "ldr r5, [r4, #{clamp}]",
                "ldr r6, [r4, #{clamp} + 4]",
                "ldr r7, [r4, #{out}]",
                "ldr r12, [r4, #{end}]",
                ".irp pair, r8, r10",
                "    uqadd16 \\pair, \\pair, r5",
                "    uadd16 \\pair, \\pair, r6",
                ".endr",
                "str r8, [r7]",
                "str r10, [r7, r3]",
                "add r7, r7, r3, lsl #1",
                "str r7, [r4, #{out}]",
                "cmp r7, r12",
                "bne 2b",
                "pop {{r6, r7}}",
                weights = const offset_of!(Pair, weights),
                clamp = const offset_of!(Pair, clamp),
                out = const offset_of!(Pair, out),
                end = const offset_of!(Pair, end),
                inout("r0") left[0].x.wrapping_byte_add(work.x_offset).add(channel) => _,
                inout("r1") left[1].x.wrapping_byte_add(work.x_offset).add(channel) => _,
                inout("r2") left[2].x.wrapping_byte_add(work.x_offset).add(channel) => _,
                in("r3") place,
                in("r4") &raw mut pair,
                out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
                out("r12") _, out("lr") _,
            );
        }
        keep_rolled();
    }
    positions
}
