//! Integer convolutions for Helium.
//!
//! Weights lie in panels of four rows, a vector of each row in turn, and last the columns that are
//! short of a vector. A vector is 8 columns, or 16 of bytes. The first vectors of `x` stay in
//! registers while the panels stream past, so that each costs a row one load and one `vmladav`. A
//! panel's four sums then move into q7 and become outputs there. Its four multipliers lie together,
//! and then its four offsets.

mod depthwise;

use core::mem::offset_of;

use crate::arch::helium::{Helium, helium_asm};
use crate::arch::order::{HELIUM_PANEL as PANEL, log_lanes};
use crate::arch::portable::int8::conv::{Channels, Int8Conv, Product, Scale};

impl Int8Conv for Helium {
    const BYTES: bool = true;

    #[inline(always)]
    unsafe fn multiply(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe { multiply::<false>(product) }
    }

    #[inline(always)]
    unsafe fn multiply_bytes(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe { multiply::<true>(product) }
    }

    #[inline(always)]
    unsafe fn depthwise(self, channels: &Channels) {
        // SAFETY: the caller's promise.
        unsafe { depthwise::filter(channels) }
    }

    #[inline(always)]
    unsafe fn copy_run(self, from: *const i16, to: *mut i16, len: usize) {
        // SAFETY: the loop is predicated to `len`.
        unsafe {
            helium_asm!(
                "wlstp.16 lr, {len}, 3f",
                "2:",
                "vldrh.u16 q0, [{from}], #16",
                "vstrh.16 q0, [{to}], #16",
                "letp lr, 2b",
                "3:";
                from = inout(reg) from => _,
                to = inout(reg) to => _,
                len = in(reg) len,
            );
        }
    }

    #[inline(always)]
    unsafe fn coarsen_run(self, from: *const i16, to: *mut i16, len: usize) {
        // SAFETY: the loop is predicated to `len`.
        unsafe {
            helium_asm!(
                "wlstp.16 lr, {len}, 3f",
                "2:",
                "vldrh.u16 q0, [{from}], #16",
                "vqrshrnb.s16 q0, q0, #8",
                "vstrb.16 q0, [r0], #8",
                "letp lr, 2b",
                "3:";
                from = inout(reg) from => _,
                inout("r0") to => _,
                len = in(reg) len,
            );
        }
    }

    #[inline(always)]
    unsafe fn zero_run(self, to: *mut u8, len: usize) {
        // SAFETY: the loop is predicated to `len`.
        unsafe {
            helium_asm!(
                "vmov.i32 q0, #0",
                "wlstp.8 lr, {len}, 3f",
                "2:",
                "vstrb.8 q0, [{to}], #16",
                "letp lr, 2b",
                "3:";
                to = inout(reg) to => _,
                len = in(reg) len,
            );
        }
    }
}

/// The most vectors of `x` that [`short`] holds, and those that [`long`] does.
const SHORT: usize = 5;
const LONG: usize = 6;

/// # Safety
///
/// As for [`Int8Conv::multiply`].
#[inline(never)]
unsafe fn multiply<const BYTES: bool>(product: &Product) {
    let (vectors, panels) = (product.columns >> log_lanes(BYTES), product.rows / PANEL);
    let ragged = product.columns - (vectors << log_lanes(BYTES));
    // SAFETY: the caller's promise, and each kernel has its sizes.
    unsafe {
        match (vectors, ragged) {
            _ if panels == 0 => {}
            (1, 0) => short::<1, BYTES>(product),
            (2, 0) => short::<2, BYTES>(product),
            (3, 0) => short::<3, BYTES>(product),
            (4, 0) => short::<4, BYTES>(product),
            (SHORT, 0) => short::<SHORT, BYTES>(product),
            (LONG.., _) => long::<LONG, BYTES>(product),
            _ => long::<0, BYTES>(product),
        }
        match PANEL * panels {
            all if all == product.rows => {}
            first if BYTES => {
                product.row_by_row::<i8>(Helium, first, |row, x| lone_row(row, x) << 8)
            }
            first => product.row_by_row::<i16>(Helium, first, lone_row),
        }
    }
}

/// What the kernels have no registers for.
#[repr(C)]
struct Frame {
    least: [i32; 4],
    most: [i32; 4],
    weights: *const i8,
    scales: *const Scale,
    x_step: usize,
    /// The bytes from the end of a position's panels to the next position's outputs.
    out_gap: usize,
}

impl Frame {
    #[inline(always)]
    fn new(product: &Product) -> Self {
        let Product { weights, scales, x_step, rows, bounds: [least, most], .. } = *product;
        let (least, most) = ([least.into(); 4], [most.into(); 4]);
        let out_gap = product.out_step - 2 * (rows - rows % PANEL);
        Self { least, most, weights, scales, x_step, out_gap }
    }
}

/// Loads the first `held` vectors at `$x` into q0 and on.
#[rustfmt::skip]
macro_rules! hold {
    ($x:literal) => { concat!(
        ".irp n, 0, 1, 2, 3, 4, 5\n",
        "    .if \\n < {held}\n vldrb.u8 q\\n, [", $x, ", #16 * \\n]\n .endif\n",
        ".endr",
    ) };
}

/// Every position, for `HELD` whole vectors of columns. The pipes take turns throughout, because each
/// panel loads the first weights of the next.
///
/// | Registers | Hold |
/// | --- | --- |
/// | q0 to q4 | `x` |
/// | q5, r0 | a vector of weights, and those after it |
/// | r2, r4, r8, r12 | four sums |
/// | q6, q7 | a constant, and four outputs |
/// | r1, r3, r5 | the next outputs and scales, and this position's `x` |
///
/// # Safety
///
/// As for [`Int8Conv::multiply`], with at least one panel.
#[inline(always)]
unsafe fn short<const HELD: usize, const BYTES: bool>(product: &Product) {
    // SAFETY: reads the panels, one vector more, which the layer's slack allows, and their scales and
    // `x`, and writes their outputs.
    unsafe {
        helium_asm!(
            ".if {held} <= 3",
            "    vldrw.u32 q3, [r9, #{least}]",
            "    vldrw.u32 q4, [r9, #{most}]",
            ".endif",
            "2:",
            "ldrd r0, r3, [r9, #{weights}]",
            hold!("r5"),
            "dls lr, r10",
            "vldrb.s{bits} q5, [r0], #(128 / {bits})",
            "3:",
            ".irp n, 0, 1, 2, 3, 4",
            ".if \\n < {held}",
            "    .irp sum, r2, r4, r8, r12",
            "        .if \\n\n vmladava.s{bits} \\sum, q5, q\\n",
            "        .else\n vmladav.s{bits} \\sum, q5, q0\n .endif",
            "        .if \\n + 1 == {held}",
            "            .ifc \\sum, r8\n vmov q7[2], q7[0], r2, r8\n .endif",
            "            .ifnc \\sum, r12\n vldrb.s{bits} q5, [r0], #(128 / {bits})\n .endif",
            "        .else",
            "            vldrb.s{bits} q5, [r0], #(128 / {bits})",
            "        .endif",
            "    .endr",
            ".endif",
            ".endr",
            "vmov q7[3], q7[1], r4, r12",
            "vldrw.u32 q6, [r3], #32",
            ".if {bits} == 8\n vshl.i32 q7, q7, #8\n .endif",
            "vrmulh.s32 q7, q7, q6",
            "vldrw.u32 q6, [r3, #-16]",
            "vadd.i32 q7, q7, q6",
            ".if {held} <= 3",
            "    vldrb.s{bits} q5, [r0], #(128 / {bits})",
            "    vmax.s32 q7, q7, q3",
            "    vmin.s32 q7, q7, q4",
            ".else",
            "    vldrw.u32 q6, [r9, #{least}]",
            "    vmax.s32 q7, q7, q6",
            "    vldrw.u32 q6, [r9, #{most}]",
            "    vmin.s32 q7, q7, q6",
            "    vldrb.s{bits} q5, [r0], #(128 / {bits})",
            ".endif",
            "vstrh.32 q7, [r1], #8",
            "le lr, 3b",
            "ldrd r2, r4, [r9, #{x_step}]",
            "add r5, r2",
            "add r1, r4",
            "subs r11, #1",
            "bne 2b";
            held = const HELD,
            bits = const 128 >> log_lanes(BYTES),
            least = const offset_of!(Frame, least),
            most = const offset_of!(Frame, most),
            weights = const offset_of!(Frame, weights),
            x_step = const offset_of!(Frame, x_step),
            inout("r1") product.out => _,
            inout("r5") product.x => _,
            in("r9") &Frame::new(product),
            in("r10") product.rows / PANEL,
            inout("r11") product.positions => _,
            out("r0") _, out("r2") _, out("r3") _, out("r4") _, out("r8") _, out("r12") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// Every position, for `HELD` vectors of columns or more. Each panel loads the others again.
///
/// | Registers | Hold |
/// | --- | --- |
/// | q0 to q5 | the start of `x` |
/// | q7, r5 | a later vector of it, and those after that |
/// | q6, r0 | a vector of weights, and those after it |
/// | r2, r4, r8, r12 | four sums |
/// | r1, r11 | the next outputs and scales |
/// | r10, r3 | the later vectors, and the columns beyond them |
///
/// # Safety
///
/// As for [`short`].
#[inline(always)]
unsafe fn long<const HELD: usize, const BYTES: bool>(product: &Product) {
    let vectors = product.columns >> log_lanes(BYTES);
    let ragged = product.columns - (vectors << log_lanes(BYTES));
    let (mut x, mut out) = (product.x, product.out);
    let end = product.scales.wrapping_add(product.rows - product.rows % PANEL);
    let frame = Frame { scales: end, ..Frame::new(product) };
    for _ in 0..product.positions {
        // SAFETY: reads the panels, less than a vector more, which the layer's slack allows and which
        // meets zeros, and their scales and `x`, and writes their outputs.
        unsafe {
            helium_asm!(
                hold!("r5"),
                "adds r5, #16 * {held}",
                "vctp.{bits} r3",
                "2:",
                ".if {held} == 0",
                "    .irp sum, r2, r4, r8, r12\n mov \\sum, #0\n .endr",
                ".endif",
                ".irp n, 0, 1, 2, 3, 4, 5",
                ".if \\n < {held}",
                "    .irp sum, r2, r4, r8, r12",
                "        vldrb.s{bits} q6, [r0], #(128 / {bits})",
                "        .if \\n\n vmladava.s{bits} \\sum, q6, q\\n",
                "        .else\n vmladav.s{bits} \\sum, q6, q0\n .endif",
                "    .endr",
                ".endif",
                ".endr",
                "wls lr, r10, 4f",
                "3:",
                "vldrb.u8 q7, [r5], #16",
                ".irp sum, r2, r4, r8, r12",
                "    vldrb.s{bits} q6, [r0], #(128 / {bits})",
                "    vmladava.s{bits} \\sum, q6, q7",
                ".endr",
                "le lr, 3b",
                "4:",
                "cbnz r3, 6f",
                "5:",
                "vmov q7[2], q7[0], r2, r8",
                "sub r5, r5, r10, lsl #4",
                "vmov q7[3], q7[1], r4, r12",
                "vldrw.u32 q6, [r11], #32",
                ".if {bits} == 8\n vshl.i32 q7, q7, #8\n .endif",
                "vrmulh.s32 q7, q7, q6",
                "vldrw.u32 q6, [r11, #-16]",
                "vadd.i32 q7, q7, q6",
                "vldrw.u32 q6, [r9, #{least}]",
                "vmax.s32 q7, q7, q6",
                "vldrw.u32 q6, [r9, #{most}]",
                "vmin.s32 q7, q7, q6",
                "ldr r2, [r9, #{end}]",
                "vstrh.32 q7, [r1], #8",
                "cmp r11, r2",
                "bne 2b",
                "b 7f",
                "6:",
                "vpst",
                ".if {bits} == 8\n vldrbt.u8 q7, [r5]\n .else\n vldrht.u16 q7, [r5]\n .endif",
                ".irp sum, r2, r4, r8, r12",
                "    vldrb.s{bits} q6, [r0]",
                "    add r0, r3",
                "    vmladava.s{bits} \\sum, q6, q7",
                ".endr",
                "b 5b",
                "7:";
                held = const HELD,
                bits = const 128 >> log_lanes(BYTES),
                least = const offset_of!(Frame, least),
                most = const offset_of!(Frame, most),
                end = const offset_of!(Frame, scales),
                inout("r0") product.weights => _,
                inout("r1") out => _,
                in("r3") ragged,
                inout("r5") x => _,
                in("r9") &frame,
                in("r10") vectors - HELD,
                inout("r11") product.scales => _,
                out("r2") _, out("r4") _, out("r8") _, out("r12") _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _,
                out("d12") _, out("d13") _, out("d14") _, out("d15") _,
            );
        }
        (x, out) = (x.wrapping_byte_add(product.x_step), out.wrapping_byte_add(product.out_step));
    }
}

/// The dot product of a row that is in no panel, with `i8`s or `i16`s.
#[inline(always)]
fn lone_row<X>(row: &[i8], x: &[X]) -> i32 {
    let sum;
    // SAFETY: the loop is predicated to the shorter slice.
    unsafe {
        helium_asm!(
            "movs r2, #0",
            "wlstp.{bits} lr, {len}, 3f",
            "2:",
            "vldrb.s{bits} q0, [r0], #(128 / {bits})",
            "vldrb.u8 q1, [{x}], #16",
            "vmladava.s{bits} r2, q0, q1",
            "letp lr, 2b",
            "3:";
            bits = const 8 * size_of::<X>(),
            inout("r0") row.as_ptr() => _,
            out("r2") sum,
            x = inout(reg) x.as_ptr() => _,
            len = in(reg) row.len().min(x.len()),
        );
    }
    sum
}
