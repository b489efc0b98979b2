//! What `open` takes, and what it refuses.

use elman::cell::{Custom, Relu, ResetBefore};
use elman::image::layout::{OwnBands, OwnPeepholes, Plain};
use elman::image::{self, Updatable};
use elman::{Cell, Dense, Error, Gru, Lstm, int8};

use crate::{CORE, aligned, image, sealed};

type Numbers = crate::Numbers;

fn refusal(bytes: &[u8]) -> Option<Error> {
    image::open::<Numbers>(&aligned(bytes).0[..bytes.len()]).err()
}

#[test]
fn a_model_is_lent_where_it_lies_whatever_follows_it() {
    let bytes = Numbers::image(3);
    assert_eq!(bytes.len(), image::size::<Numbers>());
    let flash = aligned(&bytes);
    let model: &Numbers = image::open(&flash.0).unwrap();
    assert_eq!(*model, Numbers::new(3));
    assert!(std::ptr::addr_eq(model, &flash.0[64]));
}

#[test]
fn each_flipped_bit_and_each_short_length_is_refused() {
    let whole = Numbers::image(3);
    let reason = |at| Some(if at < 4 { Error::NoImage } else { Error::DamagedImage });
    for bit in 0..8 * whole.len() {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(refusal(&bytes), reason(bit / 8), "bit {bit}");
    }
    (0..whole.len()).for_each(|len| assert_eq!(refusal(&whole[..len]), reason(len), "{len} bytes"));
    assert_eq!([0, 0xff].map(|blank| refusal(&[blank; 999])), [Some(Error::NoImage); 2]);
}

#[test]
fn a_whole_image_for_other_firmware_is_refused_with_the_cause() {
    for (at, value, error) in [
        (4, 2, Error::ImageVersion { format: 2, layout: 1 }),
        (6, 2, Error::ImageVersion { format: 1, layout: 2 }),
        (8, 3, Error::ImageCore { expected: CORE, found: 3 }),
        (12, 8, Error::ForeignImage),
    ] {
        let mut bytes = Numbers::image(3);
        bytes[at] = value;
        assert_eq!(refusal(&sealed(bytes)), Some(error));
    }
    for len in [0, 476, 484] {
        assert_eq!(refusal(&image::<Numbers>(&vec![0; len])), Some(Error::ForeignImage));
    }
    let shifted = aligned(&[&[0, 0], &Numbers::image(3)[..]].concat());
    assert_eq!(image::open::<Numbers>(&shifted.0[2..]), Err(Error::Misaligned { needed: 4 }));
}

/// A layer of each kind that has a flag, an enum, an index or a sum that could overflow.
struct Layers {
    dense: Dense<5, 9>,
    gru: Gru<5, 3, Custom<2>>,
    lstm: Lstm<5, 3, OwnPeepholes<3, Custom<3>>>,
    bands: OwnBands<5, 2, 4>,
    wide: int8::Dense<900, 2>,
    rnn8: int8::Rnn<5, 9, Relu>,
    gru8: int8::Gru<5, 9>,
    before8: int8::Gru<5, 9, ResetBefore>,
    lstm8: int8::Lstm<5, 9>,
}

elman::plain!([] Layers { dense, gru, lstm, bands, wide, rnn8, gru8, before8, lstm8 });

impl Updatable for Layers {
    const ID: u32 = 1;
}

/// Tests are built with overflow checks, so this holds for a debug build too.
#[test]
fn any_bits_under_a_right_checksum_are_refused_or_run_without_a_panic() {
    fn run<C: Cell>(cell: &C, input: C::Input) {
        let mut state = cell.initial_state();
        (0..4).for_each(|_| cell.step(&input, &mut state));
    }

    let mut body = vec![0; size_of::<Layers>()];
    let is_checked = |&at: &usize| {
        body[at] = 11;
        let is_valid = Layers::is_valid(&body);
        body[at] = 0;
        !is_valid
    };
    let checked: Vec<usize> = (0..size_of::<Layers>()).filter(is_checked).collect();
    // Five matrices and two options have a flag, and five activations have a number.
    assert_eq!(checked.len(), 5 + 2 + 5 * 4);

    let mut seed = 1_u32;
    for round in 0..60 {
        let mut next = || {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            [(seed >> 24) as u8, 0x7f, 0x80][if round < 2 { round + 1 } else { 0 }]
        };
        body.fill_with(&mut next);
        let refused = image::open::<Layers>(&aligned(&image::<Layers>(&body)).0).err();
        assert_eq!(refused, Some(Error::DamagedImage));

        checked.iter().for_each(|&at| body[at] = 0);
        for &at in &checked {
            body[at] = next() % 11;
            body[at] *= u8::from(Layers::is_valid(&body));
        }
        let flash = aligned(&image::<Layers>(&body));
        let layers: &Layers = image::open(&flash.0).unwrap();
        let (x, n) = ([1.5; 5], [i16::MIN, i16::MAX][round % 2]);
        layers.dense.forward(&x);
        run(&layers.gru, x);
        run(&layers.lstm, x);
        assert!(layers.bands.forward_rows(&x, &mut [0.0; 2]).is_err());
        layers.wide.forward(&[n; _]);
        run(&layers.rnn8, [n; 5]);
        run(&layers.gru8, [n; 5]);
        run(&layers.before8, [n; 5]);
        run(&layers.lstm8, [n; 5]);
    }
}
