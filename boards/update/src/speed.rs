//! A step and an output of the exercise model: as usual, updatable, and from an image.

#![no_std]
#![no_main]

use core::hint::black_box;

use elman_qemu::region::measure;
use elman_update::{exercises, exercises_int8};
use elman_watch::{SAMPLES, model, model_int8};

macro_rules! measure {
    ($form:literal, $fixed:ident, $updatable:ident) => {
        let mut state = $fixed::State::new();
        measure(concat!($form, ", not updatable"), || {
            $fixed::MODEL.step(black_box(&SAMPLES[0]), black_box(&mut state));
            black_box($fixed::MODEL.output(&state));
        });
        let mut opened = &$updatable::MODEL;
        measure(concat!($form, ", opening an image"), || {
            opened = elman::image::open(black_box(&$updatable::IMAGE.0)).unwrap_or(opened);
        });
        assert!(!core::ptr::eq(opened, &$updatable::MODEL));
        for (name, model) in [
            (concat!($form, ", built in"), &$updatable::MODEL),
            (concat!($form, ", from an image"), opened),
        ] {
            let mut state = $updatable::State::new(model);
            measure(name, || {
                let model = black_box(model);
                model.step(black_box(&SAMPLES[0]), black_box(&mut state));
                black_box(model.output(&state));
            });
        }
    };
}

#[cortex_m_rt::entry]
fn main() -> ! {
    elman_qemu::run(|| {
        measure!("f32", model, exercises);
        measure!("int8", model_int8, exercises_int8);
    })
}
