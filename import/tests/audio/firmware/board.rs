//! What the programs need of QEMU's boards.

use core::arch::{asm, naked_asm};

const WRITE: usize = 4;
const EXIT: usize = 0x18;
pub const SUCCESS: usize = 0x20026;

/// Gives a recording to `take` in chunks that are no model's hop.
pub fn listen(recording: &[u8], mut take: impl FnMut(&[i16])) {
    for bytes in recording.as_chunks::<2>().0.chunks(100) {
        let mut chunk = [0; 100];
        chunk.iter_mut().zip(bytes).for_each(|(to, from)| *to = i16::from_le_bytes(*from));
        take(&chunk[..bytes.len()]);
    }
}

pub fn print(word: u32) {
    let mut line = *b"00000000\n\0";
    for (place, digit) in line[..8].iter_mut().rev().enumerate() {
        *digit = b"0123456789abcdef"[(word >> (4 * place)) as usize % 16];
    }
    semihost(WRITE, line.as_ptr().expose_provenance());
}

fn semihost(operation: usize, argument: usize) {
    // SAFETY: QEMU only reads what these operations point to.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => _, inout("r1") argument => _) };
}

pub fn exit(reason: usize) -> ! {
    loop {
        semihost(EXIT, reason);
    }
}

/// Turns any FPU on, in CPACR, before any Rust runs.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    naked_asm!(
        #[cfg(target_abi = "eabihf")]
        "ldr r0, =0xE000ED88; mov r1, #0xF00000; str r1, [r0]; isb",
        "bl {}",
        sym crate::main
    )
}

#[unsafe(no_mangle)]
extern "C" fn fault() -> ! {
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(0)
}
