//! Downloads new weights for the exercise model, through power cuts, and runs them from flash.
//!
//! `cargo xtask update` packs the images. Here a file on the host stands for the radio.

#![no_std]
#![no_main]

mod flash;

use core::ffi::CStr;
use core::ptr;

use elman::Error;
use elman::image::{self, Stored, Updatable};
use elman_update::{exercises, exercises_int8, floats, integers, mixed, residual};
use elman_update::{old_floats, old_integers, old_mixed};
use elman_watch::{Probabilities, Samples};
use flash::{Flash, SLOTS, mapped};
use semihosting::{fs::File, io::Read};

/// The most that a Bluetooth Low Energy packet brings.
const PACKET: usize = 244;

/// What firmware does as it starts: it takes the latest image, or else its own weights.
fn power_on<M: Updatable>(built_in: &'static M) -> (Option<Stored>, &'static M) {
    let opened = |stored| Ok((Some(stored), image::open(mapped(stored))?));
    SLOTS.latest::<M>(&mut Flash::default()).and_then(opened).unwrap_or((None, built_in))
}

/// Receives `file`, with `noise` added to its bytes.
fn download<M: Updatable>(
    flash: &mut Flash,
    running: Option<Stored>,
    file: &CStr,
    noise: u8,
) -> Result<Stored, Error> {
    let (mut file, mut packet) = (File::open(file).unwrap(), [0; PACKET]);
    let mut download = SLOTS.download::<M>(flash, running)?;
    while let len @ 1.. = file.read(&mut packet).unwrap() {
        packet[PACKET / 2] ^= noise;
        download.write(flash, &packet[..len])?;
    }
    download.commit(flash)
}

/// Cuts the power at each erase and write in turn, until the new image is the one that runs.
fn update<M: Updatable>(
    built_in: &'static M,
    file: &CStr,
    self_test: fn(&M) -> bool,
) -> &'static M {
    let (running, old) = power_on(built_in);
    for operations in 0.. {
        let outcome = download::<M>(&mut Flash { power: Some(operations) }, running, file, 0);
        let (_, model) = power_on(built_in);
        assert!(self_test(model));
        if !ptr::eq(model, old) {
            assert!(!ptr::eq(model, built_in) && operations > 10);
            defmt::println!(
                "kept the old weights through {} power cuts, and then took the new",
                operations
            );
            return model;
        }
        assert!(matches!(outcome, Err(Error::Flash { .. })));
    }
    unreachable!()
}

/// `files` are the images of this model and of another.
fn show<M: Updatable>(
    built_in: &'static M,
    [file, foreign]: [&CStr; 2],
    self_test: fn(&M) -> bool,
    recognise: fn(&M, &Samples) -> Probabilities,
) -> [usize; 2] {
    let flash = &mut Flash::default();
    SLOTS.erase(flash).unwrap();
    assert_eq!(download::<M>(flash, None, foreign, 0), Err(Error::ForeignImage));
    assert_eq!(download::<M>(flash, None, file, 1), Err(Error::DamagedImage));
    let (_, model) = power_on(built_in);
    assert!(ptr::eq(model, built_in));
    defmt::println!("refused a foreign and a damaged image. With the built-in weights:");
    let before = elman_qemu::score(|samples| recognise(model, samples));

    // The second time there is an image to lose.
    update(built_in, file, self_test);
    let model = update(built_in, file, self_test);
    defmt::println!("with the image at {=usize:#x}:", ptr::from_ref(model).addr());
    [before, elman_qemu::score(|samples| recognise(model, samples))]
}

macro_rules! show {
    ($module:ident, $files:expr) => {
        show(&$module::MODEL, $files, $module::Model::self_test, |model, samples| {
            let mut state = $module::State::new(model);
            samples.iter().for_each(|sample| model.step(sample, &mut state));
            model.output(&state)
        })
    };
}

/// An image holds the answer that the host gave with its weights, so a misplaced one fails this.
macro_rules! test_layouts {
    ($($module:ident),*) => {$(
        let model: &$module::Model = image::open(&$module::IMAGE.0).unwrap();
        assert!($module::self_test() && model.self_test(), stringify!($module));
    )*};
}

#[cortex_m_rt::entry]
fn main() -> ! {
    elman_qemu::run(|| {
        test_layouts!(floats, mixed, integers, residual, old_floats, old_mixed, old_integers);

        let [in_f32, in_int8] = [c"target/update/f32.image", c"target/update/int8.image"];
        // With no FPU it would take the emulator a minute.
        if env!("CORE") != "m0" {
            defmt::println!("f32");
            assert_eq!(show!(exercises, [in_f32, in_int8]), [213, 230]);
        }
        defmt::println!("int8");
        let [before, after] = show!(exercises_int8, [in_int8, in_f32]);
        assert!(before.abs_diff(213) <= 2 && after.abs_diff(230) <= 2);
    })
}
