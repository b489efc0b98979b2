//! Between floats and integers, four at a time, with the bits of the scalar code.
//!
//! Helium flushes subnormal numbers to zero, so these take only ranges that are far from them.

use crate::arch::helium::helium_asm;

/// Whether no subnormal number can decide a result.
#[inline(always)]
fn is_moderate(centre: f32, step: f32) -> bool {
    let moderate = |value: f32| (1e-20..1e20).contains(&value.abs());
    moderate(step) && (centre == 0.0 || moderate(centre))
}

/// [`Range::quantize`](crate::int8::Range::quantize) of each float, if it says so.
///
/// Helium cannot divide. A product with the reciprocal, corrected twice by its remainder, is the
/// correctly rounded quotient (Markstein's method). Far outside the range the first product stands,
/// since an infinity has no remainder.
#[inline(always)]
pub fn quantize(floats: &[f32], centre: f32, step: f32, integers: &mut [i16]) -> bool {
    if !is_moderate(centre, step) {
        return false;
    }
    // SAFETY: the loop is predicated to the shorter slice.
    unsafe {
        helium_asm!(
            "vmov.i32 q3, #0x80000000",
            "wlstp.32 lr, {len}, 3f",
            "2:",
            "vldrw.u32 q0, [{floats}], #16",
            "vsub.f32 q0, q0, {centre}",
            "vmov q2, q0",
            "vmul.f32 q1, q0, {reciprocal}",
            "vabs.f32 q4, q1",
            "vcmp.f32 lt, q4, {far}",
            "vfma.f32 q2, q1, {minus_step}",
            "vpsttt",
            "vfmat.f32 q1, q2, {reciprocal}",
            "vfmat.f32 q0, q1, {minus_step}",
            "vfmat.f32 q1, q0, {reciprocal}",
            "vand q0, q1, q3",
            "vorr.i32 q0, #0x3f000000", // a half, with the quotient's sign
            "vadd.f32 q1, q1, q0",
            "vcvt.s32.f32 q1, q1",
            "vqmovnb.s32 q1, q1",
            "vstrh.32 q1, [r0], #8",
            "letp lr, 2b",
            "3:";
            floats = inout(reg) floats.as_ptr() => _,
            inout("r0") integers.as_mut_ptr() => _,
            len = in(reg) floats.len().min(integers.len()),
            centre = in(reg) centre.to_bits(),
            reciprocal = in(reg) step.recip().to_bits(),
            minus_step = in(reg) (-step).to_bits(),
            far = in(reg) 65536.0_f32.to_bits(),
            out("d8") _, out("d9") _,
        );
    }
    true
}

/// [`Range::dequantize`](crate::int8::Range::dequantize) of each integer, if it says so.
#[inline(always)]
pub fn dequantize(integers: &[i16], centre: f32, step: f32, floats: &mut [f32]) -> bool {
    if !is_moderate(centre, step) {
        return false;
    }
    // SAFETY: the loop is predicated to the shorter slice.
    unsafe {
        helium_asm!(
            "wlstp.32 lr, {len}, 3f",
            "2:",
            "vldrh.s32 q0, [r0], #8",
            "vcvt.f32.s32 q0, q0",
            "vmul.f32 q0, q0, {step}",
            "vadd.f32 q0, q0, {centre}",
            "vstrw.32 q0, [{floats}], #16",
            "letp lr, 2b",
            "3:";
            inout("r0") integers.as_ptr() => _,
            floats = inout(reg) floats.as_mut_ptr() => _,
            len = in(reg) floats.len().min(integers.len()),
            centre = in(reg) centre.to_bits(),
            step = in(reg) step.to_bits(),
        );
    }
    true
}
