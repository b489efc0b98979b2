//! The cells' backward passes.

use core::iter::repeat_n;

use elman::Tensor;
use elman::cell::{Options, RecurrentView, ResetBefore, Standard};
use elman::sequence::{Direction, Sequence};
use elman::train::{Gradients, Upstream};

use super::arena::Arena;
use super::layers::{advance, weights};
use super::reference::{Kind, Reference, dot};
use super::{MOST, SIZES, assert_close, noise, within};

/// A pair of steps, and one left over.
const STEPS: usize = 3;

pub fn cells_at_every_size(arena: &mut Arena<'_>) {
    for hidden in SIZES {
        // The gated cells add only element-wise loops, whose tails repeat sooner.
        cell::<1>(arena, Kind::Rnn, Standard, (29 * hidden + 3) % (MOST + 1), hidden);
        if hidden <= 20 {
            cell::<3>(arena, Kind::Gru, Standard, hidden % 7, hidden);
            cell::<3>(arena, Kind::GruResetBefore, ResetBefore, hidden % 5, hidden);
            cell::<4>(arena, Kind::Lstm, Standard, hidden % 6, hidden);
        }
    }
}

/// Moves every input and weight a little, up or down, and holds the change that the gradient
/// foretells to the change in f64. One wrong element of the gradient spoils that.
#[inline(never)] // The M0 has stack for one such frame.
fn cell<const G: usize>(
    arena: &mut Arena<'_>,
    kind: Kind,
    options: impl Options<G>,
    inputs: usize,
    hidden: usize,
) {
    const MOVE: f32 = 1.0 / 65536.0;
    let Reference { w, r, b, .. } = weights(kind, inputs, hidden);
    let (shape, d_y) = ([STEPS, 1, inputs], noise(5, STEPS * hidden));
    let at = [noise(4, STEPS * inputs), w, r, b];
    let total = at.iter().map(|part| part.len()).sum();

    for packed in [false, true] {
        let name = format_args!("back through {kind:?} {inputs}x{hidden}, packed: {packed}");
        arena.case(name, |arena| {
            let [x, w, r, d_y] = [at[0], w, r, d_y].map(|values| arena.weights(values));
            let mut cell =
                RecurrentView::<G>::from_onnx(inputs, hidden, w, r, Some(b)).unwrap().with(options);
            let room = |len| arena.try_collect(repeat_n(f32::NAN, len));
            if packed {
                let Some(buffer) = room(cell.packed_len()) else { return };
                cell = cell.pack(buffer).unwrap();
            }
            let (sequence, cell) =
                (Sequence::new(Tensor::new(&shape, x).unwrap()), Direction::Forward(cell));
            let scratch = sequence.backward_scratch_len(&cell).unwrap();
            let (Some(gradient), Some(scratch)) = (room(total), room(scratch.max(total))) else {
                return;
            };
            let [d_x, d_w, d_r, d_b] = parts(gradient, at);
            let all = Gradients::new().input(d_x).weights(d_w).recurrent_weights(d_r).bias(d_b);
            sequence.backward(&cell, Upstream::new().steps(d_y), all, scratch).unwrap();

            let [up, down] = [MOVE, -MOVE].map(|by| {
                let moves = within(1.0, 6, total).map(|value| by * value.signum());
                let from = at.iter().copied().flatten();
                scratch
                    .iter_mut()
                    .zip(from.zip(moves))
                    .for_each(|(to, (from, by))| *to = from + by);
                let foretold = dot(gradient, &scratch[..total]);
                let [x, w, r, b] = parts(scratch, at);
                [foretold, loss(&Reference { kind, w, r, b }, x, d_y)]
            });
            let [foretold, exact] = [0, 1].map(|i| (up[i] - down[i]) / f64::from(2.0 * MOVE));
            assert_close(name, &[foretold as f32], [exact], 2e-4);
        });
    }
}

fn parts<'a>(mut values: &'a mut [f32], like: [&[f32]; 4]) -> [&'a mut [f32]; 4] {
    like.map(|part| values.split_off_mut(..part.len()).unwrap())
}

fn loss(reference: &Reference<'_>, x: &[f32], d_y: &[f32]) -> f64 {
    let (inputs, hidden, mut state) = (x.len() / STEPS, d_y.len() / STEPS, [0.0; 2 * MOST]);
    let step = |t: usize| {
        advance(reference, &x[t * inputs..][..inputs], hidden, &mut state);
        dot(&d_y[t * hidden..][..hidden], &state)
    };
    (0..STEPS).map(step).sum()
}

/// The kernels that only a generated trainer calls.
pub fn elementwise_at_every_size(arena: &mut Arena<'_>) {
    use elman::train::graph::{self, Slide, Stack, Window};

    let exact = |values: &'static [f32]| values.iter().map(|&value| f64::from(value));
    for len in SIZES {
        let name = format_args!("back through {len} elements");
        let [d, a, b] = [1, 2, 3].map(|seed| noise(seed, len));
        arena.case(name, |arena| {
            let copy = |values: &[f32]| arena.try_collect(values.iter().copied()).unwrap();
            let (kept, y) = (copy(d), copy(a));
            elman::activation::relu(y);
            graph::relu(kept, y);
            let passed = exact(d).zip(a).map(|(d, &a)| if a > 0.0 { d } else { 0.0 });
            assert_close(name, kept, passed, 0.0);

            let (target, source) = (copy(d), copy(a));
            graph::drain(target, source);
            assert_close(name, source, exact(d).zip(exact(a)).map(|(d, a)| d + a), 1e-7);
            assert!(target.iter().all(|&value| value == 0.0), "{name}");

            // The greater of two rows takes the gradient.
            let slide =
                |len| Slide { len, taps: len, stride: 1, dilation: 1, padding: [0; 2], outputs: 1 };
            let window = Window { down: slide(2), along: slide(1), channels: len };
            let y = arena.try_collect(a.iter().zip(b).map(|(a, b)| a.max(*b))).unwrap();
            let mut d_x = [0.0; 2 * MOST];
            window.max_pool(&[copy(a), copy(b)], y, copy(d), &mut d_x);
            let share = |x| {
                exact(d)
                    .zip(exact(x))
                    .zip(&*y)
                    .map(|((d, x), &y)| if x == f64::from(y) { d } else { 0.0 })
            };
            assert_close(name, &d_x, share(a).chain(share(b)).chain([0.0]), 0.0);
        });
    }
    let (mut tape, values) = (Stack::<23>::new(), noise(4, 23).first_chunk::<23>().unwrap());
    tape.push(values);
    assert_eq!(tape.rewind().pop(true), values);
}
