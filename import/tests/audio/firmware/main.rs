//! Runs a recording through GTCRN and then through Silero, and prints the bits of each result.

#![no_std]
#![no_main]

mod board;
mod gtcrn;
mod silero;

use board::{SUCCESS, exit, listen, print};

static RECORDING: &[u8] = include_bytes!("samples.bin");

extern "C" fn main() -> ! {
    let (mut denoiser, mut detector) = (gtcrn::Audio::new(), silero::Audio::new());
    listen(RECORDING, |mut chunk| {
        while let Some(clean) = denoiser.next(&mut chunk) {
            clean.into_iter().map(f32::to_bits).for_each(print);
        }
    });
    listen(RECORDING, |mut chunk| {
        while let Some([speech]) = detector.next(&mut chunk) {
            print(speech.to_bits());
        }
    });
    exit(SUCCESS)
}
