//! Runs a model between two markers, and reports by semihosting.
//!
//! It prints `case step`, which names the marked region. Then it prints a line of words in
//! hexadecimal: the sizes, the stack that was written to, and the bits of each output value.

#![no_std]
#![no_main]
#![allow(static_mut_refs, improper_ctypes_definitions)]

mod model;
mod run;

use core::arch::{asm, global_asm};
use core::hint::black_box;
use core::mem::MaybeUninit;

use run::{INPUTS, Input, MODEL, Output, PAINTED_BYTES, Scratch, State, WARM_STEPS};

const PAINT: u32 = 0xDEAD_C0DE;

// So that cargo links again when the script changes.
const _: &str = include_str!("../link.x");

static mut STATE: MaybeUninit<State> = MaybeUninit::uninit();
static mut SCRATCH: Scratch = Scratch::new();
static mut OUTPUT: MaybeUninit<Output> = MaybeUninit::uninit();

// These three are what firmware would link of the model.

#[inline(never)]
fn model_reset(state: &mut MaybeUninit<State>) -> &mut State {
    state.write(State::new())
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn model_step(input: &Input, state: &mut State, scratch: &mut Scratch) {
    MODEL.step_with(input, state, scratch);
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn model_output(state: &State, output: &mut MaybeUninit<Output>, scratch: &mut Scratch) {
    output.write(MODEL.output_with(state, scratch));
}

#[inline(never)]
#[unsafe(link_section = ".harness.measure")]
fn measure(
    inputs: &[Input],
    state: &mut State,
    output: &mut MaybeUninit<Output>,
    scratch: &mut Scratch,
) -> usize {
    watched(|| {
        for input in inputs {
            model_step(input, state, scratch);
        }
        model_output(state, output, scratch);
    })
}

/// Does `work` as a marked region, and gives the bytes of stack that it wrote to.
#[inline(always)]
fn watched(work: impl FnOnce()) -> usize {
    let top: *mut u32;
    // SAFETY: it only reads the stack pointer.
    unsafe { asm!("mov {}, sp", out(reg) top, options(nomem, nostack)) };
    let bottom = top.wrapping_byte_sub(PAINTED_BYTES).max(&raw mut free_ram);

    // Plain loops, since a call would put its own frame in the paint.
    let mut word = top;
    while word > bottom {
        word = word.wrapping_sub(1);
        // SAFETY: the word is RAM between the statics and the stack, and no interrupt is enabled.
        unsafe { word.write_volatile(PAINT) };
    }
    bench_begin();
    work();
    bench_end();
    // SAFETY: as above.
    while word < top && unsafe { word.read_volatile() } == PAINT {
        word = word.wrapping_add(1);
    }
    if word <= bottom {
        fail("the model ran out of stack\n");
    }
    top.addr() - word.addr()
}

#[unsafe(no_mangle)]
#[unsafe(link_section = ".harness.main")]
extern "C" fn main() -> ! {
    // SAFETY: this runs once, and nothing else names these statics.
    let (state, output, scratch) = black_box(unsafe { (&mut STATE, &mut OUTPUT, &mut SCRATCH) });
    let state = model_reset(state);
    let inputs = black_box(&INPUTS);
    for input in &inputs[..WARM_STEPS] {
        model_step(input, state, scratch);
    }
    print(b"case step\n");
    let stack = measure(&inputs[WARM_STEPS..], state, output, scratch);
    run::learn();

    let linked = [&raw const text_bytes, &raw const rodata_bytes].map(|symbol| symbol.addr());
    let free = (&raw const free_ram).addr();
    let (state, scratch) = (size_of::<State>(), size_of::<Scratch>());
    for size in [linked[0], linked[1], model::FLASH_BYTES, state, scratch, free, stack] {
        print_word(size as u32);
    }
    // SAFETY: `measure` has written it.
    for value in run::values(unsafe { output.assume_init_ref() }).into_iter().flatten() {
        print_word(value.to_bits());
    }
    print(b"\n");
    exit(true)
}

#[inline(never)]
#[unsafe(link_section = ".harness.print_word")]
fn print_word(word: u32) {
    let mut text = [b' '; 9];
    for (place, character) in text[..8].iter_mut().enumerate() {
        let digit = (word >> (28 - 4 * place)) as u8 & 15;
        *character = if digit < 10 { b'0' + digit } else { b'a' - 10 + digit };
    }
    print(&text);
}

#[inline(never)]
#[unsafe(link_section = ".harness.print")]
fn print(text: &[u8]) {
    const OPEN: usize = 1;
    const WRITE: usize = 5;
    /// The console's handle, once it is open.
    static mut CONSOLE: usize = 0;
    // SAFETY: only this function names the static, and no interrupt is enabled.
    let console = unsafe { &mut CONSOLE };
    if *console == 0 {
        // Its name, the mode "w", and the name's length.
        *console = semihost(
            OPEN,
            [c":tt".as_ptr().expose_provenance(), 4, 3].as_ptr().expose_provenance(),
        );
    }
    semihost(
        WRITE,
        [*console, text.as_ptr().expose_provenance(), text.len()].as_ptr().expose_provenance(),
    );
}

#[inline(always)]
fn exit(success: bool) -> ! {
    const EXIT: usize = 0x18;
    const APPLICATION_EXIT: usize = 0x20026;
    loop {
        semihost(EXIT, if success { APPLICATION_EXIT } else { 0 });
    }
}

#[inline(always)]
fn semihost(mut operation: usize, argument: usize) -> usize {
    // SAFETY: QEMU only reads what these operations point to.
    unsafe { asm!("bkpt 0xab", inout("r0") operation, inout("r1") argument => _) };
    operation
}

#[inline(always)]
fn fail(reason: &str) -> ! {
    print(reason.as_bytes());
    exit(false)
}

#[unsafe(no_mangle)]
#[unsafe(link_section = ".harness.fault")]
extern "C" fn fault() -> ! {
    fail("hard fault\n")
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail("panic\n")
}

unsafe extern "C" {
    safe fn bench_begin();
    safe fn bench_end();
    // From link.x. Only their addresses have a meaning.
    static text_bytes: u8;
    static rodata_bytes: u8;
    static mut free_ram: u32;
}

global_asm!(
    ".section .harness.start, \"ax\"",
    ".global reset, bench_begin, bench_end",
    ".thumb_func",
    "reset:",
    // QEMU writes here when it gives the board more RAM than usual.
    "    ldr r0, =other_stack_top",
    "    ldr r0, [r0]",
    "    cmp r0, #0",
    "    beq 1f",
    "    mov sp, r0",
    "1:",
    ".if {fpu}",
    "    ldr r0, =0xE000ED88", // CPACR: turn the FPU on.
    "    ldr r1, =0x00F00000",
    "    str r1, [r0]",
    "    dsb",
    "    isb",
    ".endif",
    "    bl main",
    ".thumb_func",
    "bench_begin:",
    "    bx lr",
    ".thumb_func",
    "bench_end:",
    "    bx lr",
    ".ltorg",
    fpu = const cfg!(target_abi = "eabihf") as u8,
);
