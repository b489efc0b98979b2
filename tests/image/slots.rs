//! Downloads to a flash whose power is cut, and whose reads go wrong.

use elman::Error;
use elman::image::{self, Slots, Stored};
use elman_testing::flash::{self, Glitch, Remains};
use embedded_storage::nor_flash::NorFlash;

use crate::aligned;

type Numbers = crate::Numbers;
type Flash = flash::Flash<4, 16, 512>;

const SLOTS: Slots = Slots::new(1024..3072);

fn blank() -> Flash {
    Flash::blank(4096)
}

fn download(
    flash: &mut impl NorFlash,
    running: Option<Stored>,
    bytes: &[u8],
    chunk: usize,
) -> Result<Stored, Error> {
    let mut download = SLOTS.download::<Numbers>(flash, running)?;
    bytes.chunks(chunk).try_for_each(|chunk| download.write(flash, chunk))?;
    download.commit(flash)
}

fn update(flash: &mut Flash, running: Option<Stored>, seed: u32) -> Result<Stored, Error> {
    download(flash, running, &Numbers::image(seed), 100)
}

/// The seed of the model in `stored`, read as firmware would: from the flash's memory.
fn seed_in(memory: &[u8], stored: Stored) -> u32 {
    let bytes = aligned(&memory[stored.range().start as usize..stored.range().end as usize]);
    let model: &Numbers = image::open(&bytes.0).unwrap();
    (0..10).find(|&seed| *model == Numbers::new(seed)).unwrap()
}

/// The seed of the model that runs after a power cycle, unless the built-in one does.
fn boot(flash: &Flash) -> Option<u32> {
    let stored = SLOTS.latest::<Numbers>(&mut flash.clone()).ok()?;
    Some(seed_in(&flash.bytes, stored))
}

/// Plain flash and flash that cannot be read where it is erased, after 0 to 2 updates; each with its
/// latest image running, and not.
fn states() -> Vec<(Flash, Option<Stored>)> {
    let mut states = Vec::new();
    for erased_is_unreadable in [false, true] {
        let mut flash = blank();
        flash.erased_is_unreadable = erased_is_unreadable;
        states.push((flash.clone(), None));
        for seed in 0..2 {
            let stored = update(&mut flash, None, seed).unwrap();
            states.extend([(flash.clone(), None), (flash.clone(), Some(stored))]);
        }
    }
    states
}

#[test]
fn chunks_of_any_length_reach_flash_of_any_units() {
    fn check<const READ: usize, const WRITE: usize, const ERASE: usize>(slot: u32) {
        let slots = Slots::new(slot..3 * slot);
        let mut flash = flash::Flash::<READ, WRITE, ERASE>::blank(4 * slot as usize);
        flash.erased_is_unreadable = true;
        for (seed, chunk) in (0..).zip([1, 7, 256, 257, 9999]) {
            let bytes = [&Numbers::image(seed), &b"a signature"[..2 * seed as usize]].concat();
            let mut download = slots.download::<Numbers>(&mut flash, None).unwrap();
            bytes.chunks(chunk).for_each(|chunk| download.write(&mut flash, chunk).unwrap());
            let stored = download.commit(&mut flash).unwrap();
            assert_eq!(slots.latest::<Numbers>(&mut flash), Ok(stored));
            assert_eq!(flash.bytes[stored.range().start as usize..][..stored.range().len()], bytes);
            assert!(stored.range().start.is_multiple_of(8));
        }
        let (below, above) = (&flash.bytes[..slot as usize], &flash.bytes[3 * slot as usize..]);
        assert!(below.iter().chain(above).all(|&byte| byte == 0xff));
    }
    check::<1, 1, 64>(640);
    check::<1, 4, 4096>(4096);
    check::<16, 8, 128>(640);
    check::<4, 256, 256>(1024);
    check::<512, 512, 512>(1536);
    check::<3, 24, 264>(1056);
}

#[test]
fn a_power_cut_at_any_byte_leaves_the_old_image_or_the_new() {
    for (before, running) in states() {
        let old = boot(&before);
        for remains in [Remains::Untouched, Remains::Half, Remains::Unreadable] {
            // Each byte where a record is erased or written, and a spread of those between.
            let mut whole = before.clone();
            update(&mut whole, running, 5).unwrap();
            let total = before.power - whole.power;
            let is_tried = |&at: &usize| at < 20 || at % 37 == 0 || total - at < 20 || at % 512 < 2;
            for power in (0..=total).filter(is_tried) {
                let mut flash = before.clone();
                (flash.power, flash.remains) = (power, remains);
                let outcome = update(&mut flash, running, 5);
                let now = boot(&flash);
                assert!(now == Some(5) || now == old && outcome.is_err(), "{power} {remains:?}");
                assert_eq!(outcome.is_ok(), power == total);
                running.inspect(|&stored| assert_eq!(Some(seed_in(&flash.bytes, stored)), old));

                flash.power = usize::MAX;
                let running = SLOTS.latest::<Numbers>(&mut flash).ok();
                update(&mut flash, running, 6).unwrap();
                assert_eq!(boot(&flash), Some(6), "after {power} {remains:?}");
            }
        }
    }
}

#[test]
fn one_wrong_read_loses_nothing() {
    let flips = [0, 32, 63, 64, 70, 1001].map(Glitch::Flips);
    for (before, running) in states() {
        let old = boot(&before);
        for glitch in
            [Glitch::Fails, Glitch::Fills(0), Glitch::Fills(0xff)].into_iter().chain(flips)
        {
            for after in 0..20 {
                let mut flash = before.clone();
                flash.glitch = Some((after, glitch));
                assert_eq!(boot(&flash), old, "{glitch:?} after {after}");

                let mut cut = flash.clone();
                cut.power = 600;
                update(&mut cut, running, 5).unwrap_err();
                assert_eq!(boot(&cut), old, "{glitch:?} after {after}");
                update(&mut flash, running, 5).unwrap();
                assert_eq!(boot(&flash), Some(5), "{glitch:?} after {after}");
            }
        }
    }
}

#[test]
fn the_running_image_is_left_alone_however_many_follow_it() {
    let mut flash = blank();
    let running = update(&mut flash, None, 0).unwrap();
    for seed in 1..4 {
        update(&mut flash, Some(running), seed).unwrap();
        assert_eq!((boot(&flash), seed_in(&flash.bytes, running)), (Some(seed), 0));
    }
}

#[test]
fn an_image_counts_only_once_it_is_committed() {
    let mut flash = blank();
    let running = update(&mut flash, None, 0).ok();
    let mut download = SLOTS.download::<Numbers>(&mut flash, running).unwrap();
    download.write(&mut flash, &Numbers::image(1)).unwrap();
    let written = download.finish(&mut flash).unwrap();
    assert_eq!((seed_in(&flash.bytes, written), boot(&flash)), (1, Some(0)));
    assert!(matches!(download.write(&mut flash, &[0]), Err(Error::Length { .. })));
    // The mock panics if a word is written twice.
    assert_eq!([download.commit(&mut flash), download.commit(&mut flash)], [Ok(written); 2]);
    assert_eq!(boot(&flash), Some(1));
}

#[test]
fn a_bad_download_is_refused_and_a_foreign_one_erases_nothing() {
    let (before, _) = states().swap_remove(3);
    let (whole, mut damaged) = (Numbers::image(5), Numbers::image(5));
    damaged[300] ^= 1;
    let long = [whole.clone(), vec![0; 413]].concat();
    for (bytes, error, is_seen_at_once) in [
        (&crate::Numbers::<8>::image(5)[..], Error::ForeignImage, true),
        (&[b'x'; 600], Error::NoImage, true),
        (&[], Error::DamagedImage, true),
        (&damaged, Error::DamagedImage, false),
        (&whole[..whole.len() - 1], Error::DamagedImage, false),
        (&long, Error::SlotSize { needed: 1025, found: 1024 }, false),
    ] {
        let mut flash = before.clone();
        assert_eq!(download(&mut flash, None, bytes, 100), Err(error));
        assert_eq!((boot(&flash), flash.bytes == before.bytes), (Some(1), is_seen_at_once));
    }
    download(&mut before.clone(), None, &long[..960], 100).unwrap();

    let mut flash = blank();
    let mut download = SLOTS.download::<Numbers>(&mut flash, None).unwrap();
    assert_eq!(download.write(&mut flash, &damaged), Err(Error::DamagedImage));
    assert_eq!(download.commit(&mut flash), Err(Error::DamagedImage));
}

#[test]
fn a_slot_that_goes_bad_gives_way_to_the_older_and_is_not_revived() {
    let (mut flash, latest) = states().swap_remove(4);
    let at = latest.unwrap().range().start as usize + 99;
    flash.bytes[at] ^= 1;
    assert_eq!(boot(&flash), Some(0));

    // Neither can be read, so the new image cannot know their serial numbers.
    for saves in [2, 3] {
        let mut flash = blank();
        (0..saves).for_each(|seed| _ = update(&mut flash, None, seed).unwrap());
        (flash.unreadable[1024], flash.unreadable[2048]) = (true, true);
        assert!(matches!(SLOTS.latest::<Numbers>(&mut flash), Err(Error::Flash { .. })));
        update(&mut flash, None, 5).unwrap();
        flash.unreadable.fill(false);
        assert_eq!(boot(&flash), Some(5));
    }
}

#[test]
fn a_stuck_bit_fails_the_download_and_keeps_the_old_image() {
    let (before, running) = states().swap_remove(2);
    let mut failed = 0;
    for (byte, value) in [0, 5, 14, 64, 300].into_iter().flat_map(|at| [(at, false), (at, true)]) {
        let mut flash = before.clone();
        flash.stuck = Some((8 * (2048 + byte), value));
        let outcome = update(&mut flash, running, 5);
        failed += usize::from(matches!(outcome, Err(Error::Flash { .. })));
        assert_eq!(boot(&flash), Some(if outcome.is_ok() { 5 } else { 0 }));
    }
    assert_eq!(failed, 5);
}

#[test]
fn new_firmware_refuses_the_old_models_images_and_overwrites_them_first() {
    type Next = crate::Numbers<8>;
    let (mut flash, _) = states().swap_remove(3);
    assert_eq!(SLOTS.latest::<Next>(&mut flash), Err(Error::ForeignImage));
    let places = [5, 6].map(|seed| {
        let mut download = SLOTS.download::<Next>(&mut flash, None).unwrap();
        download.write(&mut flash, &Next::image(seed)).unwrap();
        let stored = download.commit(&mut flash).unwrap();
        assert_eq!(SLOTS.latest::<Next>(&mut flash), Ok(stored));
        stored.range()
    });
    assert_ne!(places[0], places[1]);
}

#[test]
fn a_wipe_goes_back_one_image_and_an_erase_to_none() {
    let (before, latest) = states().swap_remove(4);
    let mut flash = before.clone();
    flash.reads = 0;
    SLOTS.wipe_slot(&mut flash, latest.unwrap().range().start).unwrap();
    flash.reads = usize::MAX;
    assert_eq!(boot(&flash), Some(0));

    for power in (0..=1024).step_by(8) {
        let mut flash = before.clone();
        flash.power = power;
        let is_done = SLOTS.erase(&mut flash).is_ok();
        assert!(boot(&flash).is_none_or(|seed| seed == 1 && !is_done), "{power}");
    }
    assert_eq!(SLOTS.latest::<Numbers>(&mut blank()), Err(Error::NoImage));
}

#[test]
fn a_range_that_does_not_suit_is_refused() {
    let (mut flash, running) = states().swap_remove(2);
    let mut refusal =
        |range, running| Slots::new(range).download::<Numbers>(&mut flash, running).err();
    let unsuited = Some(Error::SlotRange { erase_size: 512, capacity: 4096 });
    for range in [0..0, 100..2148, 0..1536, 3072..5120] {
        assert_eq!(refusal(range, None), unsuited);
    }
    assert_eq!(refusal(2048..4096, running), unsuited);
    assert_eq!(refusal(0..1024, None), Some(Error::SlotSize { needed: 64 + 548, found: 512 }));
}
