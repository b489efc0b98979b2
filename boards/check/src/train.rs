//! Training.

use core::hint::black_box;

use elman::activation::Activation;
use elman::cell::{Custom, Options, Peepholes, Recurrent, Relu, ResetBefore, Standard};
use elman::sequence::Sequence;
use elman::train::checkpoint::{self, Loaded, Slots};
use elman::train::*;
use elman::{Borrowed, Cell, Dense, Gru, State};
use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

type Model = (Gru<5, 21>, Dense<21, 7>);
type Each = fn(usize, &[f32; 21]) -> [f32; 21];

pub fn link() {
    link!(Activation::backward::<5>, Dense::<21, 7>::backward);
    link!(Dense::<21, 7>::input_gradient, Dense::<21, 7, Borrowed>::input_gradient);
    link!(in Upstream: new, default, clone, steps, hidden, cell);
    link!(in Gradients: new, default, input, weights, recurrent_weights, bias, peepholes);
    link!(in Gradients: initial_hidden, initial_cell);
    cell::<1, 1, Standard>();
    cell::<1, 1, Relu>();
    cell::<1, 1, Custom<1>>();
    cell::<3, 1, Standard>();
    cell::<3, 1, ResetBefore>();
    cell::<3, 1, Custom<2>>();
    cell::<4, 2, Standard>();
    cell::<4, 2, Peepholes<Custom<3>>>();

    link!(in Model: weights, weights_mut, copy_from, set_zero, randomize, norm);
    link!(in Gru<5, 21>: weights, weights_mut);
    link!(in Dense<21, 7>: weights, weights_mut);
    link!(Weights::clone, WeightsMut::keep_bias);
    link!(Positive::new, Fraction::new, Moments::<Model>::new, Moments::<Model>::reset);
    link!(in Sgd: new, weight_decay, clip, batch, momentum, update::<Model>);
    link!(in Momentum: weight_decay, clip, batch, update::<Model>);
    link!(in Adam: new, weight_decay, clip, batch, betas, epsilon, update::<Model>);
    comparable!(Positive, Fraction, Sgd, Momentum, Adam, Slots, Loaded);
    link!(in Replay<5, 50, 8>: new, default, len, is_empty, clear, seed, push, draw);

    link!(checkpoint::size::<Model>, checkpoint::bytes::<Model>, checkpoint::load::<Model>);
    link!(every_byte, Slots::new, crate::log::<Loaded>);
    slots::<Flash<1, 4096>>();
    slots::<Flash<256, 131_072>>();
}

fn cell<const G: usize, const P: usize, O: Options<G>>()
where
    Recurrent<G, 5, 21, O>: Cell<Input = [f32; 5], State = State<21, P>>,
{
    link!(in Tape<Recurrent<G, 5, 21, O>, 50>: new, default, state, len, is_empty, reset, start);
    link!(in Tape<Recurrent<G, 5, 21, O>, 50>: step, backward);
    link!(in Tape<Recurrent<G, 5, 21, O>, 50>: backward_each::<Each>, backward_through::<Each>);
    link!(Sequence::<i64>::backward_scratch_len::<G, O>, Sequence::<i64>::backward::<G, O>);
}

/// An iterator does its work only when it is run.
fn every_byte(model: &Model) {
    for byte in checkpoint::bytes(model) {
        black_box(byte);
    }
}

fn slots<F: NorFlash>() {
    link!(in Slots: load::<F, Model>, save::<F, Model>, saving::<F, Model>, erase::<F>);
    link!(in Slots: load_with_status::<F, Model>, wipe::<F>, wipe_slot::<F>);
}

/// A flash of which the optimiser knows only its units.
pub struct Flash<const WRITE: usize, const ERASE: usize>;

type Outcome = Result<(), NorFlashErrorKind>;

fn unknown<T>(arguments: T) -> Outcome {
    black_box(arguments);
    black_box(Ok(()))
}

impl<const WRITE: usize, const ERASE: usize> ErrorType for Flash<WRITE, ERASE> {
    type Error = NorFlashErrorKind;
}

impl<const WRITE: usize, const ERASE: usize> ReadNorFlash for Flash<WRITE, ERASE> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Outcome {
        unknown((offset, bytes))
    }

    fn capacity(&self) -> usize {
        black_box(0)
    }
}

impl<const WRITE: usize, const ERASE: usize> NorFlash for Flash<WRITE, ERASE> {
    const WRITE_SIZE: usize = WRITE;
    const ERASE_SIZE: usize = ERASE;

    fn erase(&mut self, from: u32, to: u32) -> Outcome {
        unknown((from, to))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Outcome {
        unknown((offset, bytes))
    }
}
