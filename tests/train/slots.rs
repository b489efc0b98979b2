//! Checkpoints in flash, and power cuts.

use std::sync::LazyLock;

use elman::train::Parameters;
use elman::train::checkpoint::{self, Slots};
use elman::{Dense, Error, Gru};
use elman_testing::flash::{Flash, Remains};
use embedded_storage::nor_flash::NorFlash;

use crate::checkpoint::with_word;
use crate::{seeded, snapshot};

/// Its checkpoint has 320 bytes, which is more than one write.
pub type Model = (Gru<2, 3>, Dense<3, 2>);

pub const SLOTS: Slots = Slots::new(512..1536);

pub fn model(seed: u64) -> Model {
    seeded((Gru::zeroed(), Dense::zeroed()), seed)
}

/// Which of the first ten [`model`]s a load gives, bit for bit. A refusal must change nothing.
pub fn loaded(slots: Slots, flash: &mut impl NorFlash) -> Result<u64, Error> {
    static SAVED: LazyLock<Vec<Vec<u8>>> =
        LazyLock::new(|| (0..10).map(|seed| snapshot(&model(seed))).collect());
    let mut found = (Gru::<2, 3>::zeroed(), Dense::<3, 2>::zeroed());
    slots.load(flash, &mut found).inspect_err(|_| assert_eq!(found.norm(), 0.0))?;
    let found = snapshot(&found);
    Ok(SAVED.iter().position(|saved| *saved == found).expect("a model that was saved") as u64)
}

/// A flash on which models 0 to `saves - 1` were saved in turn.
fn used<const R: usize, const W: usize, const E: usize>(saves: u64) -> Flash<R, W, E> {
    let mut flash = Flash::blank(2048);
    (0..saves).for_each(|seed| SLOTS.save(&mut flash, &model(seed)).unwrap());
    flash
}

/// Cuts the power at every byte of `action`, in every way, and has `check` look at what is left.
fn cut_everywhere<const R: usize, const W: usize, const E: usize>(
    flash: &Flash<R, W, E>,
    action: impl Fn(&mut Flash<R, W, E>) -> Result<(), Error>,
    check: impl Fn(&mut Flash<R, W, E>, bool),
) {
    for remains in [Remains::Untouched, Remains::Half, Remains::Unreadable] {
        for power in 0.. {
            let mut flash = flash.clone();
            (flash.power, flash.remains) = (power, remains);
            let finished = action(&mut flash).is_ok();
            flash.power = usize::MAX;
            check(&mut flash, finished);
            assert_eq!([&flash.bytes[..512], &flash.bytes[1536..]], [[0xff; 512]; 2]);
            if finished {
                assert!(power >= E, "the cuts reach every byte");
                break;
            }
        }
    }
}

fn survives_cuts<const R: usize, const W: usize, const E: usize>() {
    // Into a blank flash, a blank slot, and each used slot.
    for saves in 0..4 {
        let save = |flash: &mut Flash<R, W, E>| SLOTS.save(flash, &model(saves));
        cut_everywhere(&used(saves), save, |flash, finished| {
            let found = loaded(SLOTS, flash).ok();
            assert!(found == Some(saves) || (!finished && found == saves.checked_sub(1)));

            // The next save, cut short in its turn, must not take the one good slot.
            let mut again = flash.clone();
            again.power = 40;
            assert!(SLOTS.save(&mut again, &model(8)).is_err());
            assert_eq!(loaded(SLOTS, &mut again).ok(), found);

            SLOTS.save(flash, &model(9)).unwrap();
            assert_eq!(loaded(SLOTS, flash), Ok(9));
        });
    }
}

#[test]
fn a_cut_at_any_byte_leaves_a_whole_model_with_small_units() {
    survives_cuts::<1, 1, 64>();
}

#[test]
fn a_cut_at_any_byte_leaves_a_whole_model_with_large_units() {
    survives_cuts::<16, 256, 512>();
}

#[test]
fn a_cut_while_forgetting_never_brings_back_an_older_model() {
    for saves in [2, 3] {
        let erase = |flash: &mut Flash<4, 4, 128>| SLOTS.erase(flash);
        cut_everywhere(&used(saves), erase, |flash, finished| match loaded(SLOTS, flash) {
            found if finished => assert_eq!(found, Err(Error::NoCheckpoint)),
            found => assert!(found.is_err() || found == Ok(saves - 1)),
        });
    }
}

#[test]
fn saving_takes_one_short_operation_at_a_time() {
    const SECTOR: usize = 128 * 1024;
    let (slots, model) = (Slots::new(0..2 * SECTOR as u32), model(1));
    let operations = |items| {
        let mut flash = Flash::<1, 32, SECTOR>::blank(2 * SECTOR);
        slots.saving(&mut flash, &model).unwrap().take(items).for_each(Result::unwrap);
        (loaded(slots, &mut flash).ok(), flash.operations)
    };
    assert_eq!(checkpoint::size(&model), 320);
    assert_eq!(operations(0), (None, vec![]));
    assert_eq!(operations(2), (None, vec![SECTOR, 256]));
    assert_eq!(operations(9), (Some(1), vec![SECTOR, 256, 64]));
}

#[test]
fn serial_numbers_wrap() {
    let mut flash = used::<1, 1, 64>(0);
    flash.bytes[512..832].copy_from_slice(&with_word(&snapshot(&model(0)), 3, u32::MAX - 1));
    for seed in 1..5 {
        SLOTS.save(&mut flash, &model(seed)).unwrap();
        assert_eq!(loaded(SLOTS, &mut flash), Ok(seed));
    }
}

#[test]
fn a_load_says_why_no_slot_will_do() {
    assert_eq!(loaded(SLOTS, &mut used::<1, 1, 64>(0)), Err(Error::NoCheckpoint));

    let mut flash = used::<1, 1, 64>(2);
    flash.bytes[1100] ^= 1;
    assert_eq!(loaded(SLOTS, &mut flash), Ok(0));
    flash.bytes[600] ^= 1;
    assert_eq!(loaded(SLOTS, &mut flash), Err(Error::DamagedCheckpoint));

    SLOTS.save(&mut flash, &Dense::<1, 1>::zeroed()).unwrap();
    assert_eq!(loaded(SLOTS, &mut flash), Err(Error::ForeignCheckpoint));
    flash.bytes[512..832].copy_from_slice(&with_word(&snapshot(&model(0)), 1, 2));
    assert_eq!(loaded(SLOTS, &mut flash), Err(Error::CheckpointVersion { found: 2 }));
}

#[test]
fn a_refused_save_touches_nothing() {
    let mut flash = used::<1, 1, 64>(0);
    let unsuited = Err(Error::SlotRange { erase_size: 64, capacity: 2048 });
    for (start, end) in [(0, 0), (1024, 0), (32, 1056), (0, 960), (0, 1025), (2048, 3072), (0, !0)]
    {
        assert_eq!(Slots::new(start..end).save(&mut flash, &model(0)), unsuited);
    }
    let small = Slots::new(0..512).save(&mut flash, &model(0));
    assert_eq!(small, Err(Error::SlotSize { needed: 320, found: 256 }));
    assert_eq!(SLOTS.save(&mut flash, &Dense::new(&[[f32::NAN]], None)), Err(Error::NotFinite));
    assert!(flash.operations.is_empty());
}

#[test]
fn a_flash_that_fails_to_read_is_reported() {
    for reads in 0.. {
        let (mut flash, mut found) = (used::<1, 1, 64>(1), model(99));
        flash.reads = reads;
        match SLOTS.load(&mut flash, &mut found) {
            Ok(()) => return assert_eq!(snapshot(&found), snapshot(&model(0))),
            Err(error) => assert!(matches!(error, Error::Flash { .. }), "{error}"),
        }
    }
}

#[test]
fn a_save_that_does_not_read_back_is_reported() {
    let mut flash = used::<1, 1, 64>(0);
    flash.reads = 2;
    assert_eq!(SLOTS.save(&mut flash, &model(0)), Err(Error::Flash { offset: 512 }));
}
