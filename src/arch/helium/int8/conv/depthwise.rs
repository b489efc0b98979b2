//! The integer depthwise convolution for Helium.
//!
//! A vector holds eight channels. `vmullb` and `vmullt` give the products of the even and of the odd
//! ones, and `vqmovnb` and `vqmovnt` bring those together again. So the scales of eight channels lie
//! as four vectors: the even ones' multipliers and offsets, and then the odd ones'.

use core::mem::offset_of;

use crate::arch::helium::{Helium, helium_asm};
use crate::arch::portable::int8::conv::{Channels, Int8Conv, Scale, depthwise::Tap};
use crate::arch::{keep_rolled, order::Order, portable::int8::join};

/// What the kernels have no registers for.
#[repr(C)]
struct Frame {
    least: [i16; 8],
    most: [i16; 8],
    taps: *const Tap,
    /// The taps after the first.
    later: usize,
    x_step: usize,
    out_step: usize,
}

/// # Safety
///
/// As for [`Int8Conv::depthwise`].
#[inline(never)]
pub unsafe fn filter(work: &Channels) {
    let Channels { taps, x_step, channels, bounds: [least, most], .. } = *work;
    // SAFETY: the caller's promise. Each channel goes to one kernel.
    unsafe {
        let Some(later) = work.count.checked_sub(1) else { return padding(work) };
        let (least, most) = ([least; 8], [most; 8]);
        let frame = Frame { least, most, taps, later, x_step, out_step: 2 * channels };
        let mut first = 0;
        while first + 16 <= channels {
            vectors::<2>(work, &frame, first);
            first += 16;
        }
        if first + 8 <= channels {
            vectors::<1>(work, &frame, first);
            first += 8;
        }
        if first < channels {
            few(work, first);
        }
    }
}

/// Makes the sums in `$even` and `$odd` into vector `$n` of the outputs. The `$scalar` work goes where
/// the integer pipe is busy.
#[rustfmt::skip]
macro_rules! finish {
    ($even:literal, $odd:literal, $n:literal, $scalar:literal) => { concat!(
        "vldrw.u32 q4, [{scales}, #64 * ", $n, "]\n",
        "vrmulh.s32 ", $even, ", ", $even, ", q4\n",
        "vldrw.u32 q4, [{scales}, #64 * ", $n, " + 16]\n",
        "vadd.i32 ", $even, ", ", $even, ", q4\n",
        "vldrw.u32 q4, [{scales}, #64 * ", $n, " + 32]\n",
        "vqmovnb.s32 ", $even, ", ", $even, "\n",
        "vrmulh.s32 ", $odd, ", ", $odd, ", q4\n",
        "vldrw.u32 q4, [{scales}, #64 * ", $n, " + 48]\n",
        "vadd.i32 ", $odd, ", ", $odd, ", q4\n",
        "vldrh.u16 q4, [{frame}, #{least}]\n",
        "vqmovnt.s32 ", $even, ", ", $odd, "\n",
        "vldrh.u16 q5, [{frame}, #{most}]\n",
        "vmax.s16 ", $even, ", ", $even, ", q4\n",
        $scalar, "\n",
        "vmin.s16 ", $even, ", ", $even, ", q5\n",
        "vstrh.16 ", $even, ", [{out}, #16 * ", $n, "]",
    ) };
}

/// One or two `VECTORS` of channels from `first` on, at every position. Their sums are in q0 to q3,
/// and r2 and r3 point to a tap's inputs and weights. A tap's last product waits in q7 for the next
/// tap, so that no instruction needs the result of the one before.
///
/// # Safety
///
/// As for [`filter`], with at least one tap and that many channels.
#[inline(always)]
unsafe fn vectors<const VECTORS: usize>(work: &Channels, frame: &Frame, first: usize) {
    // SAFETY: reads those channels of each tap and their scales, and writes their outputs.
    unsafe {
        helium_asm!(
            "2:",
            "ldrd r0, lr, [{frame}, #{taps}]",
            "ldrd r2, r3, [r0], #8",
            "add r2, {offset}",
            "vldrh.u16 q4, [r2]",
            "add r3, {first}",
            "vldrb.s16 q5, [r3]",
            "vmullb.s16 q0, q4, q5",
            ".if {vectors} == 2",
            "    vldrh.u16 q6, [r2, #16]",
            "    vmullt.s16 q1, q4, q5",
            "    vldrb.s16 q5, [r3, #8]",
            "    vmullb.s16 q2, q6, q5",
            "    vmov.i32 q3, #0",
            "    vmullt.s16 q7, q6, q5",
            ".else",
            "    vmov.i32 q3, #0",
            "    vmullt.s16 q7, q4, q5",
            ".endif",
            "wls lr, lr, 4f",
            "3:",
            "ldrd r2, r3, [r0], #8",
            "add r2, {offset}",
            "vldrh.u16 q4, [r2]",
            "add r3, {first}",
            "vldrb.s16 q5, [r3]",
            "vmullb.s16 q6, q4, q5",
            "vadd.i32 q3, q3, q7",
            "vmullt.s16 q7, q4, q5",
            ".if {vectors} == 2",
            "    vldrh.u16 q4, [r2, #16]",
            "    vadd.i32 q0, q0, q6",
            "    vldrb.s16 q5, [r3, #8]",
            "    vmullb.s16 q6, q4, q5",
            "    vadd.i32 q1, q1, q7",
            "    vmullt.s16 q7, q4, q5",
            "    vadd.i32 q2, q2, q6",
            ".else",
            "    vadd.i32 q0, q0, q6",
            ".endif",
            "le lr, 3b",
            "4:",
            "ldrd r2, r3, [{frame}, #{x_step}]",
            "vadd.i32 q3, q3, q7",
            ".if {vectors} == 2",
            finish!("q0", "q1", "0", "add {offset}, r2"),
            "subs {positions}, #1",
            finish!("q2", "q3", "1", "add r3, {out}"),
            ".else",
            finish!("q0", "q3", "0", "add {offset}, r2\n add r3, {out}\n subs {positions}, #1"),
            ".endif",
            "mov {out}, r3",
            "bne 2b";
            vectors = const VECTORS,
            least = const offset_of!(Frame, least),
            most = const offset_of!(Frame, most),
            taps = const offset_of!(Frame, taps),
            x_step = const offset_of!(Frame, x_step),
            frame = in(reg) frame,
            scales = in(reg) work.scales.add(first),
            first = in(reg) first,
            offset = inout(reg) work.x_offset.wrapping_add(2 * first) => _,
            out = inout(reg) work.out.add(first) => _,
            positions = inout(reg) work.positions => _,
            out("r0") _, out("r2") _, out("r3") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// The channels from `first` on, which are fewer than eight and whose scales lie in pairs: up to four
/// at a time, in 32-bit lanes.
///
/// # Safety
///
/// As for [`filter`], with at least one tap.
#[inline(never)]
unsafe fn few(work: &Channels, mut first: usize) {
    while first < work.channels {
        for position in 0..work.positions {
            // SAFETY: every load and store is predicated to the channels that are left.
            unsafe {
                helium_asm!(
                    "vctp.32 {left}",
                    "vmov.i32 q0, #0",
                    "dls lr, {count}",
                    "2:",
                    "ldrd r2, r3, [{taps}], #8",
                    "add r2, {offset}",
                    "add r3, {first}",
                    "vpstt",
                    "vldrht.s32 q1, [r2]",
                    "vldrbt.s32 q2, [r3]",
                    "vmul.i32 q1, q1, q2",
                    "vadd.i32 q0, q0, q1",
                    "le lr, 2b",
                    "movs r2, #0",
                    "vidup.u32 q3, r2, #8",
                    "adds r3, {scales}, #4",
                    "vpstt",
                    "vldrwt.u32 q1, [{scales}, q3]",
                    "vldrwt.u32 q2, [r3, q3]",
                    "vrmulh.s32 q0, q0, q1",
                    "vadd.i32 q0, q0, q2",
                    "sxth r2, {bounds}",
                    "vdup.32 q1, r2",
                    "asrs r2, {bounds}, #16",
                    "vdup.32 q2, r2",
                    "vmax.s32 q0, q0, q1",
                    "vmin.s32 q0, q0, q2",
                    "vpst",
                    "vstrht.32 q0, [r0]";
                    left = in(reg) work.channels - first,
                    count = in(reg) work.count,
                    taps = inout(reg) work.taps => _,
                    offset = in(reg) work.offset(position).wrapping_add(2 * first),
                    first = in(reg) first,
                    scales = in(reg) work.scales.add(first),
                    bounds = in(reg) join(work.bounds),
                    in("r0") work.out.add(position * work.channels + first),
                    out("r2") _, out("r3") _,
                );
            }
        }
        first += 4;
    }
}

/// The outputs of windows that hold only padding: the offsets, within the bounds.
///
/// # Safety
///
/// As for [`filter`].
#[cold]
unsafe fn padding(work: &Channels) {
    for index in 0..work.positions * work.channels {
        let [_, word] =
            Order::Helium.scale_words(index % work.channels.max(1), work.channels, true);
        // SAFETY: that is one of the scales' words, and one of the outputs.
        unsafe {
            let scale = Scale { multiplier: 0, offset: *work.scales.cast::<i32>().add(word) };
            work.out.add(index).write(Helium.output(0, scale, work.bounds));
        }
        keep_rolled();
    }
}
