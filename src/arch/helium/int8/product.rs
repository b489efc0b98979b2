//! The integer product for Helium.
//!
//! A strip of `x` stays in q0 to q5 while the rows stream past it, so that a row costs a load and a
//! `vmladav` for each vector, and one store. A vector is 8 columns, or 16 of a coarse `x`.
//!
//! Weights lie in panels of [`BLOCK`] rows, a panel in strips, and a strip row by row. The first
//! strip has one to six vectors and the others six; columns short of a vector make a last strip.

use core::mem::MaybeUninit;

use crate::arch::helium::helium_asm;
use crate::arch::order::{STRIP, log_lanes};
use crate::arch::portable::int8::{BLOCK, operands::Operands};

/// Multiplies every panel by `x`, then scales its dot products and adds them to their starts.
///
/// # Safety
///
/// The operands are valid.
#[inline(never)]
pub unsafe fn product<const COARSE: bool>(operands: &Operands) {
    let Operands { weights, mut scales, x, mut starts, mut sums, mut rows, columns } = *operands;
    let vectors = columns >> log_lanes(COARSE);
    let ragged = columns - (vectors << log_lanes(COARSE));
    let (first, later) = (vectors.wrapping_sub(1) % STRIP + 1, vectors.wrapping_sub(1) / STRIP);
    let mut dots = MaybeUninit::<[i32; BLOCK]>::uninit();
    let mut panel = Panel::<COARSE> { weights, x, dots: dots.as_mut_ptr().cast(), rows };
    while rows > 0 {
        (panel.x, panel.rows) = (x, rows.min(BLOCK));
        rows -= panel.rows;
        // SAFETY: the strips add up to `columns`, and the first of them writes `dots`.
        unsafe {
            if vectors == 0 {
                panel.ragged::<false>(ragged);
            } else {
                match first {
                    1 => panel.strip::<1, false>(),
                    2 => panel.strip::<2, false>(),
                    3 => panel.strip::<3, false>(),
                    4 => panel.strip::<4, false>(),
                    5 => panel.strip::<5, false>(),
                    _ => panel.strip::<STRIP, false>(),
                }
                for _ in 0..later {
                    if cfg!(compact) || !panel.rows.is_multiple_of(2) {
                        panel.strip::<STRIP, true>();
                    } else {
                        panel.strip_by_pairs();
                    }
                }
                match ragged {
                    0 => {}
                    1 if !COARSE => panel.column(),
                    _ => panel.ragged::<true>(ragged),
                }
            }
        }
        // SAFETY: the loop is predicated to the panel's rows, which each array has.
        unsafe {
            helium_asm!(
                "dlstp.32 lr, {rows}",
                "2:", // sum = start + (dot * scale >> 16)
                "vldrw.u32 q0, [{dots}], #16",
                ".if {coarse}",
                "    vshl.i32 q0, q0, #8",
                ".endif",
                "vldrh.s32 q1, [r0], #8",
                "vshl.i32 q1, q1, #16",
                "vldrw.u32 q2, [{starts}], #16",
                "vmulh.s32 q0, q0, q1",
                "vadd.i32 q0, q0, q2",
                "vstrw.32 q0, [{sums}], #16",
                "letp lr, 2b";
                coarse = const COARSE as u8,
                dots = inout(reg) panel.dots => _,
                inout("r0") scales,
                starts = inout(reg) starts,
                sums = inout(reg) sums,
                rows = in(reg) panel.rows,
            );
        }
    }
}

/// [`product`], for sizes that the compiler knows. A matrix of one strip needs no panels.
///
/// # Safety
///
/// The operands are valid.
#[inline(always)]
pub unsafe fn sized<const COARSE: bool>(operands: &Operands) {
    let Operands { rows, columns, .. } = *operands;
    let whole = rows.is_multiple_of(4) && columns.is_multiple_of(1 << log_lanes(COARSE));
    // SAFETY: the caller's promise, and those are the sizes.
    unsafe {
        match columns >> log_lanes(COARSE) {
            1 if whole => one_strip::<1, COARSE>(operands),
            2 if whole => one_strip::<2, COARSE>(operands),
            3 if whole => one_strip::<3, COARSE>(operands),
            4 if whole => one_strip::<4, COARSE>(operands),
            5 if whole => one_strip::<5, COARSE>(operands),
            STRIP if whole => one_strip::<STRIP, COARSE>(operands),
            _ => product::<COARSE>(operands),
        }
    }
}

/// Takes four rows at a time, and scales their dot products in q7, with no pass through memory.
///
/// # Safety
///
/// The operands are valid, with `VECTORS` whole vectors of columns and a multiple of four rows.
#[inline(never)]
unsafe fn one_strip<const VECTORS: usize, const COARSE: bool>(operands: &Operands) {
    // SAFETY: reads each array once from end to end, and writes the sums.
    unsafe {
        helium_asm!(
            ".irp n, 0, 1, 2, 3, 4, 5",
            "    .if \\n < {vectors}\n vldrh.u16 q\\n, [{x}], #16\n .endif",
            ".endr",
            "mov {x}, #256", // A product, and not a shift, lets the pipes take turns.
            "wls lr, {fours}, 3f",
            "2:",
            ".irp dot, r2, r4, r8, r12",
            "    vldrb.s{bits} q6, [r0], #(128 / {bits})",
            "    vmladav.s{bits} \\dot, q6, q0",
            "    .irp n, 1, 2, 3, 4, 5",
            "        .if \\n < {vectors}",
            "            vldrb.s{bits} q6, [r0], #(128 / {bits})",
            "            vmladava.s{bits} \\dot, q6, q\\n",
            "        .endif",
            "    .endr",
            "    .ifc \\dot, r8\n vmov q7[2], q7[0], r2, r8\n .endif",
            ".endr",
            // sum = start + (dot * scale >> 16)
            "vmov q7[3], q7[1], r4, r12",
            "vldrh.s32 q6, [r1], #8",
            ".if {coarse}\n vmul.i32 q7, q7, {x}\n .endif",
            "vshl.i32 q6, q6, #16",
            "vmulh.s32 q7, q7, q6",
            "vldrw.u32 q6, [{starts}], #16",
            "vadd.i32 q7, q7, q6",
            "vstrw.32 q7, [{sums}], #16",
            "le lr, 2b",
            "3:";
            vectors = const VECTORS,
            coarse = const COARSE as u8,
            bits = const 128 >> log_lanes(COARSE),
            inout("r0") operands.weights => _,
            inout("r1") operands.scales => _,
            x = inout(reg) operands.x => _,
            starts = inout(reg) operands.starts => _,
            sums = inout(reg) operands.sums => _,
            fours = in(reg) operands.rows / 4,
            out("r2") _, out("r4") _, out("r8") _, out("r12") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// How far the product has come through a panel of one to [`BLOCK`] rows.
struct Panel<const COARSE: bool> {
    weights: *const i8,
    x: *const i16,
    dots: *mut i32,
    rows: usize,
}

/// Runs `$setup`, and then `$row` for each row of the panel, with `x` in q0 to q5, weights in q6
/// from r0, and the dot product in r12, which with `$add` starts from the earlier strips'.
macro_rules! each_row {
    ($panel:ident, $add:ident, [$($setup:literal),+], [$($row:literal),+], $($operands:tt)*) => {
        helium_asm!(
            $($setup),+,
            "dls lr, {rows}",
            "2:",
            ".if {add}",
            "    ldr r12, [{dots}]",
            ".endif",
            $($row),+,
            "str r12, [{dots}], #4",
            "le lr, 2b";
            $($operands)*
            add = const $add as u8,
            bits = const 128 >> log_lanes(COARSE),
            inout("r0") $panel.weights,
            x = inout(reg) $panel.x,
            dots = inout(reg) $panel.dots => _,
            rows = in(reg) $panel.rows,
            out("r12") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _,
        )
    };
}

impl<const COARSE: bool> Panel<COARSE> {
    /// The next strip, of `VECTORS` whole vectors.
    ///
    /// # Safety
    ///
    /// That many columns are left, and if `ADD` an earlier strip has written `dots`.
    #[inline(always)]
    unsafe fn strip<const VECTORS: usize, const ADD: bool>(&mut self) {
        // SAFETY: reads the strip's columns of `x` and of each row, and writes a dot for each row.
        unsafe {
            each_row!(
                self,
                ADD,
                [
                    ".irp n, 0, 1, 2, 3, 4, 5",
                    "    .if \\n < {vectors}",
                    "        vldrh.u16 q\\n, [{x}], #16",
                    "    .endif",
                    ".endr"
                ],
                [
                    ".irp n, 0, 1, 2, 3, 4, 5",
                    "    .if \\n < {vectors}",
                    "        vldrb.s{bits} q6, [r0], #(128 / {bits})",
                    "        .if \\n + {add}",
                    "            vmladava.s{bits} r12, q6, q\\n",
                    "        .else",
                    "            vmladav.s{bits} r12, q6, q\\n",
                    "        .endif",
                    "    .endif",
                    ".endr"
                ],
                vectors = const VECTORS,
            );
        }
    }

    /// A later strip, two rows at a time, whose dot products then move together.
    ///
    /// # Safety
    ///
    /// As for a [`strip`](Self::strip) that adds, and the rows are even.
    #[inline(always)]
    unsafe fn strip_by_pairs(&mut self) {
        // SAFETY: as in `strip`.
        unsafe {
            helium_asm!(
                ".irp n, 0, 1, 2, 3, 4, 5\n vldrh.u16 q\\n, [{x}], #16\n .endr",
                "dls lr, {pairs}",
                "2:",
                "ldrd r2, r12, [{dots}]",
                ".irp dot, r2, r12",
                "    .irp n, 0, 1, 2, 3, 4, 5",
                "        vldrb.s{bits} q6, [r0], #(128 / {bits})",
                "        vmladava.s{bits} \\dot, q6, q\\n",
                "    .endr",
                ".endr",
                "strd r2, r12, [{dots}], #8",
                "le lr, 2b";
                bits = const 128 >> log_lanes(COARSE),
                inout("r0") self.weights,
                x = inout(reg) self.x,
                dots = inout(reg) self.dots => _,
                pairs = in(reg) self.rows / 2,
                out("r2") _, out("r12") _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _,
            );
        }
    }

    /// A last strip of one column, as a spectrum of 2ⁿ + 1 bins has. It takes four rows at a time.
    ///
    /// # Safety
    ///
    /// One column is left, of an `x` that is not coarse, and an earlier strip has written `dots`.
    #[inline(always)]
    unsafe fn column(&mut self) {
        // SAFETY: the loop is predicated to the rows, each of which has that weight and a dot.
        unsafe {
            helium_asm!(
                "dlstp.32 lr, {rows}",
                "2:",
                "vldrb.s32 q1, [r0], #4",
                "vldrw.u32 q0, [{dots}]",
                "vmla.s32 q0, q1, {x}",
                "vstrw.32 q0, [{dots}], #16",
                "letp lr, 2b";
                inout("r0") self.weights => _,
                x = in(reg) i32::from(*self.x),
                dots = inout(reg) self.dots => _,
                rows = in(reg) self.rows,
            );
            self.weights = self.weights.add(self.rows);
        }
    }

    /// The last strip, of fewer `columns` than a vector has.
    ///
    /// # Safety
    ///
    /// That many columns are left, and if `ADD` an earlier strip has written `dots`.
    #[inline(always)]
    unsafe fn ragged<const ADD: bool>(&mut self, columns: usize) {
        // SAFETY: as in `strip`, with loads predicated to `columns`. An odd coarse `x` is read one
        // byte further, which is within the `i16`s that hold it and meets a weight of zero.
        unsafe {
            each_row!(
                self,
                ADD,
                ["vctp.{bits} {columns}", "vpst", "vldrht.u16 q0, [{x}]"],
                [
                    "vpst",
                    "vldrbt.s{bits} q6, [r0]",
                    "add r0, {columns}",
                    ".if {add}",
                    "    vmladava.s{bits} r12, q6, q0",
                    ".else",
                    "    vmladav.s{bits} r12, q6, q0",
                    ".endif"
                ],
                columns = in(reg) columns,
            );
        }
    }
}
