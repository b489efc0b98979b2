//! Checkpoints on a flash that misreads, in every state that it can be in, with and without a
//! power cut.

use elman::Error;
use elman::train::checkpoint::{Loaded, Slots};
use elman_testing::flash::{self, Glitch, Remains};
use embedded_storage::nor_flash::NorFlash;

use crate::slots::{SLOTS, loaded, model};
use crate::snapshot;

/// A checkpoint takes two erases and two writes.
type Flash = flash::Flash<4, 16, 256>;

/// Where the slots start, and the bytes of a checkpoint.
const STARTS: [usize; 2] = [512, 1024];
const SIZE: usize = 320;

/// The flips are in the first word, the length, the serial number's top and bottom, and beyond.
const GLITCHES: [Glitch; 8] = [
    Glitch::Fails,
    Glitch::Fills(0),
    Glitch::Fills(0xff),
    Glitch::Flips(0),
    Glitch::Flips(64 + 6),
    Glitch::Flips(96),
    Glitch::Flips(96 + 31),
    Glitch::Flips(1001),
];

/// A flash, the last model whose save returned `Ok`, and its story.
type State = (Flash, Option<u64>, String);

fn saved(mut flash: Flash, saves: u64) -> Flash {
    (0..saves).for_each(|seed| SLOTS.save(&mut flash, &model(seed)).unwrap());
    flash
}

/// Each kind of flash after 0 to 3 saves, and after one more that was cut short.
fn states() -> Vec<State> {
    let mut kinds = ["plain", "with erased words unreadable", "with a stuck bit"]
        .map(|kind| (Flash::blank(2048), kind));
    kinds[1].0.erased_is_unreadable = true;
    kinds[2].0.stuck = Some((8 * STARTS[0], false));

    let mut states = Vec::new();
    for (blank, kind) in kinds {
        for saves in 0..4 {
            let (flash, last) = (saved(blank.clone(), saves), saves.checked_sub(1));
            for remains in [Remains::Half, Remains::Unreadable] {
                let mut torn = flash.clone();
                (torn.power, torn.remains) = (512 + 100, remains);
                SLOTS.save(&mut torn, &model(7)).unwrap_err();
                torn.power = usize::MAX;
                states.push((torn, last, format!("{kind}, {saves} saves, torn {remains:?}")));
            }
            states.push((flash, last, format!("{kind}, {saves} saves")));
        }
    }
    let mut weak = saved(Flash::blank(2048), 3);
    weak.bytes[STARTS[0]] ^= 1;
    states.push((weak, Some(1), "cut one bit short".into()));
    let mut both = saved(Flash::blank(2048), 2);
    STARTS.iter().for_each(|&start| both.unreadable[start + 100] = true);
    states.push((both, None, "both slots torn".into()));
    states
}

/// Runs `action` on each state, with each glitch at each of its reads, and with none.
fn glitch_everywhere(action: impl Fn(&mut Flash, Option<u64>, &str)) {
    for (flash, last, story) in states() {
        for glitch in GLITCHES {
            for after in 0.. {
                let mut flash = flash.clone();
                flash.glitch = Some((after, glitch));
                action(&mut flash, last, &format!("{story}: read {after} {glitch:?}"));
                if flash.glitch.is_some() {
                    break;
                }
            }
        }
    }
}

/// The model on `flash`, at the next boot.
fn rebooted(flash: &Flash) -> Option<u64> {
    let mut flash = flash.clone();
    (flash.glitch, flash.power, flash.reads) = (None, usize::MAX, usize::MAX);
    loaded(SLOTS, &mut flash).ok()
}

fn status(flash: &mut impl NorFlash) -> Result<Loaded, Error> {
    SLOTS.load_with_status(flash, &mut model(9))
}

#[test]
fn one_bad_read_never_changes_what_loads() {
    glitch_everywhere(|flash, last, story| {
        assert_eq!(loaded(SLOTS, flash).ok(), last, "{story}");
    });
}

#[test]
fn one_bad_read_never_fails_a_save() {
    glitch_everywhere(|flash, _, story| {
        assert_eq!(SLOTS.save(flash, &model(8)), Ok(()), "{story}");
        assert_eq!(rebooted(flash), Some(8), "{story}");
    });
}

/// `slots.rs` cuts at every byte. This cuts once in every operation, in each way in turn.
fn cut_in_each_operation(flash: &mut Flash, action: impl Fn(&mut Flash), check: impl Fn(&Flash)) {
    flash.operations.clear();
    let before = flash.clone();
    action(flash);
    let remains = [Remains::Untouched, Remains::Half, Remains::Unreadable];
    let mut power = 0;
    for (len, remains) in flash.operations.iter().zip(remains.into_iter().cycle()) {
        let mut flash = before.clone();
        (flash.power, flash.remains) = (power + 8, remains);
        action(&mut flash);
        check(&flash);
        power += len;
    }
}

#[test]
fn one_bad_read_and_a_cut_never_lose_a_model() {
    let new = model(8);
    glitch_everywhere(|flash, last, story| {
        let save = |flash: &mut Flash| _ = SLOTS.save(flash, &new);
        cut_in_each_operation(flash, save, |flash| {
            let found = rebooted(flash);
            assert!(found == last || found == Some(8), "{story}: {found:?}");
        });
    });
}

#[test]
fn one_bad_read_and_a_cut_never_revive_a_model() {
    glitch_everywhere(|flash, last, story| {
        let erase = |flash: &mut Flash| _ = SLOTS.erase(flash);
        cut_in_each_operation(flash, erase, |flash| {
            let found = rebooted(flash);
            assert!(found == last || found.is_none(), "{story}: {found:?}");
        });
        assert_eq!(rebooted(flash), None, "{story}");
    });
}

#[test]
fn a_fallback_is_told_from_a_clean_load() {
    let mut flash = saved(Flash::blank(2048), 1);
    assert_eq!(status(&mut flash), Ok(Loaded::Latest));
    flash.unreadable[STARTS[0]] = true;
    assert_eq!(status(&mut flash), Err(Error::Flash { offset: 512 }));

    let mut flash = saved(Flash::blank(2048), 2);
    flash.glitch = Some((3, Glitch::Fails));
    assert_eq!(status(&mut flash), Ok(Loaded::Latest));
    flash.bytes[STARTS[1] + 100] ^= 1;
    assert_eq!(status(&mut flash), Ok(Loaded::Fallback(Error::DamagedCheckpoint)));
    flash.unreadable[STARTS[1]] = true;
    assert_eq!(status(&mut flash), Ok(Loaded::Fallback(Error::Flash { offset: 1024 })));
    assert_eq!(rebooted(&flash), Some(0));

    SLOTS.save(&mut flash, &model(2)).unwrap();
    assert_eq!(status(&mut flash), Ok(Loaded::Latest));
}

#[test]
fn a_slot_that_dies_while_it_loads_gives_way_to_the_other() {
    let mut flash = saved(Flash::blank(2048), 2);
    // Each slot is checked in three reads, and the second read of the load is the eighth.
    flash.dies = Some((7, STARTS[1] + 100));
    let mut found = model(9);
    let status = SLOTS.load_with_status(&mut flash, &mut found);
    assert_eq!(status, Ok(Loaded::Fallback(Error::Flash { offset: 1024 })));
    assert_eq!(snapshot(&found), snapshot(&model(0)));
}

#[test]
fn a_slot_that_reads_again_does_not_pass_for_the_later() {
    for (saves, unreadable) in [(1, &STARTS[..1]), (3, &STARTS[..1]), (4, &STARTS[..])] {
        let mut flash = saved(Flash::blank(2048), saves);
        unreadable.iter().for_each(|&start| flash.unreadable[start] = true);
        SLOTS.save(&mut flash, &model(8)).unwrap();
        flash.unreadable.fill(false);
        assert_eq!(rebooted(&flash), Some(8));
    }
}

#[test]
fn a_save_whose_reads_stop_for_good_leaves_no_older_model() {
    for saves in 1..4 {
        for reads in 0..9 {
            let mut flash = saved(Flash::blank(2048), saves);
            flash.reads = reads;
            let result = SLOTS.save(&mut flash, &model(8));
            let found = rebooted(&flash);
            let is_kept = result.is_err() && found == Some(saves - 1);
            assert!(found == Some(8) || is_kept, "{saves} saves, {reads} reads: {found:?}");
        }
    }
}

#[test]
fn any_one_stuck_bit_is_saved_around() {
    // Every bit of the header and of the CRC, and some of the body.
    let bits = (0..8 * SIZE).filter(|bit| !(160..8 * SIZE - 32).contains(bit) || bit % 37 == 0);
    for bit in bits {
        for value in [false, true] {
            let mut flash = Flash::blank(2048);
            flash.stuck = Some((8 * STARTS[bit % 2] + bit, value));
            for seed in 0..3 {
                SLOTS.save(&mut flash, &model(seed)).unwrap();
                assert_eq!(rebooted(&flash), Some(seed), "bit {bit} is stuck at {value}");
            }
        }
    }
}

#[test]
fn a_slot_that_is_worn_out_fails_the_save_and_keeps_the_model() {
    let mut flash = saved(Flash::blank(2048), 1);
    // The three reads of the first slot and of the blank one come first.
    flash.dies = Some((6, STARTS[1] + 100));
    assert_eq!(SLOTS.save(&mut flash, &model(1)), Err(Error::Flash { offset: 1024 }));
    assert_eq!(rebooted(&flash), Some(0));
}

#[test]
fn nothing_erased_is_read_back_whatever_the_units() {
    fn check<const R: usize, const W: usize>() {
        let mut flash = flash::Flash::<R, W, 512>::blank(2048);
        flash.erased_is_unreadable = true;
        SLOTS.save(&mut flash, &elman::Dense::<1, 1>::zeroed()).unwrap();
        SLOTS.save(&mut flash, &elman::Dense::<1, 2>::zeroed()).unwrap();
        assert_eq!(loaded(SLOTS, &mut flash), Err(Error::ForeignCheckpoint));
        for seed in 0..3 {
            SLOTS.save(&mut flash, &model(seed)).unwrap();
            assert_eq!(loaded(SLOTS, &mut flash), Ok(seed));
        }
    }
    check::<1, 1>();
    check::<16, 512>();
    check::<128, 4>();
    check::<512, 1>();
}

#[test]
fn a_wipe_reads_nothing() {
    let mut flash = saved(Flash::blank(2048), 2);
    flash.unreadable[STARTS[1] + 300] = true;
    flash.glitch = Some((0, Glitch::Fails));

    let outside = Err(Error::SlotRange { erase_size: 256, capacity: 2048 });
    for offset in [0, 511, 1536, u32::MAX] {
        assert_eq!(SLOTS.wipe_slot(&mut flash, offset), outside);
    }
    assert_eq!(Slots::new(0..100).wipe(&mut flash), outside);
    assert_eq!(SLOTS.wipe_slot(&mut flash, STARTS[1] as u32 + 300), Ok(()));
    assert!(!flash.unreadable.contains(&true));
    assert_eq!(rebooted(&flash), Some(0));

    assert_eq!(SLOTS.wipe(&mut flash), Ok(()));
    assert_eq!(flash.bytes, [0xff; 2048]);
    assert!(flash.glitch.is_some(), "something was read");
}
