//! Runs a recording through a wake word's model with no floats, and prints each result.

#![no_std]
#![no_main]

mod board;
mod okay_nabu;

use board::{SUCCESS, exit, listen, print};

extern "C" fn main() -> ! {
    let mut detector = okay_nabu::Audio::new();
    listen(include_bytes!("wake.bin"), |mut chunk| {
        while let Some([probability]) = detector.next_integer(&mut chunk) {
            print(probability as u32);
        }
    });
    exit(SUCCESS)
}
