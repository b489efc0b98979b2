//! The `adapt` example as firmware: `cargo xtask run CORE --adapt`.

#![no_std]
#![no_main]

use elman::train::checkpoint;
use elman_qemu::score;
use elman_watch::adapt::Learner;
use elman_watch::{LABELLED, ORDER, RamFlash};
use semihosting::{fs::File, io::Write};

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut LEARNER: Learner = Learner::new();
    static mut AFTER_A_POWER_CYCLE: Learner = Learner::new();
    static mut FLASH: RamFlash = RamFlash::new();
    let (learner, fresh, flash) = (LEARNER, AFTER_A_POWER_CYCLE, FLASH);

    elman_qemu::run(|| {
        learner.reset();
        assert_eq!(score(|samples| learner.recognise(samples)), 213);

        for (pass, order) in (1..).zip(ORDER.chunks(LABELLED.len())) {
            let windows = order.iter().map(|&number| LABELLED[number]);
            let total: f32 = windows.map(|it| learner.learn(it.samples, it.label).unwrap()).sum();
            defmt::println!("pass {=u8}: mean loss {}", pass, total / order.len() as f32);
        }

        RamFlash::SLOTS.save(flash, &learner.model).unwrap();
        RamFlash::SLOTS.load(flash, &mut fresh.model).unwrap();
        let (ram, size) = (size_of::<Learner>(), checkpoint::size(&learner.model));
        defmt::println!(
            "learned in {} bytes; saved {}, and loaded them into a fresh model",
            ram,
            size
        );
        assert_eq!(score(|samples| fresh.recognise(samples)), 230);

        // As a device would upload it. `cargo xtask update` takes it from there.
        let mut file = File::create(c"target/adapted.checkpoint").unwrap();
        checkpoint::bytes(&fresh.model).for_each(|byte| file.write_all(&[byte]).unwrap());
    })
}
