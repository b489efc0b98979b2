//! Links every public function of elman, for `cargo xtask check` to inspect. It never runs.
//!
//! Each function is linked by taking its address, so the optimiser knows nothing of its arguments.
//! If any can panic, the linker keeps the panic handler, and with it `a_panic_is_linked`.

#![no_std]
#![no_main]

use core::hint::black_box;

/// Links each of the functions named: `a, b::c` or `in Type: a, b`.
macro_rules! link {
    (in $type:ty: $($method:ident $(::<$($generic:tt),*>)?),* $(,)?) => {
        $(core::hint::black_box(<$type>::$method $(::<$($generic),*>)? as *const ());)*
    };
    ($($function:expr),* $(,)?) => {
        $(core::hint::black_box($function as *const ());)*
    };
}

/// Links the derived `clone` and `eq` of each type.
macro_rules! comparable {
    ($($type:ty),*) => {
        $(link!(in $type: clone, eq);)*
    };
}

mod audio;
mod conv;
mod generated;
mod graph;
mod image;
mod int8;
mod layers;
mod losses;
mod train;

#[unsafe(no_mangle)]
extern "C" fn _start() {
    layers::link();
    losses::link();
    int8::link();
    train::link();
    graph::link();
    conv::link();
    audio::link();
    generated::link();
    image::link();
    if cfg!(feature = "canary") {
        link!(unchecked_index);
    }
}

fn unchecked_index(state: &elman::State<8>, unit: usize) -> f32 {
    state.hidden()[unit]
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    a_panic_is_linked()
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn a_panic_is_linked() -> ! {
    loop {
        black_box(());
    }
}

/// What the `defmt` feature adds to a type.
fn log<T: defmt::Format>(value: &T) {
    defmt::println!("{}", value);
}

defmt::timestamp!("");

#[defmt::global_logger]
struct Logger;

// SAFETY: it has no state, and the program never runs.
unsafe impl defmt::Logger for Logger {
    fn acquire() {}

    unsafe fn flush() {}

    unsafe fn release() {}

    unsafe fn write(bytes: &[u8]) {
        black_box(bytes);
    }
}
