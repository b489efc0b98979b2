//! Going back through cells, a step at a time.

use super::{add, copies::assign_slice};
use crate::{
    State,
    activation::map,
    arch::{Backward, dispatch},
    cell::{Options, Recurrent, RecurrentView, pieces},
    train::{
        cells::{Deltas, Step, delta_rows, kept_rows, step_back, step_keeping_gates},
        through_time::{Sums, add_input_gradient, add_weight_gradients, nothing, scratch_rows},
    },
};

/// The `ROWS` of a [`Cell`] with so many gates, which `is_plain` unless it has `Custom` options.
pub const fn cell_rows(gates: usize, is_plain: bool) -> usize {
    scratch_rows(gates, !is_plain)
}

/// Room to go back through a cell of `I` inputs and `H` units.
///
/// As in [`Held`](super::Held), the weights' gradient for one step waits for that of the next.
pub struct Cell<const I: usize, const H: usize, const ROWS: usize> {
    rows: [[f32; H]; ROWS],
    x: [f32; I],
    h: [f32; H],
    is_held: bool,
}

/// A [`Cell`] of any size.
struct Room<'a> {
    rows: &'a mut [f32],
    x: &'a mut [f32],
    h: &'a mut [f32],
    is_held: &'a mut bool,
}

impl<const I: usize, const H: usize, const ROWS: usize> Cell<I, H, ROWS> {
    /// With no step held.
    #[allow(clippy::new_without_default, reason = "it would pass through the stack")]
    pub const fn new() -> Self {
        const { assert!(I > 0 && H > 0) };
        Self { rows: [[0.0; H]; ROWS], x: [0.0; I], h: [0.0; H], is_held: false }
    }

    /// Back through a step from each row of `x` and of `states`. Turns `d_states` from the gradient
    /// of the states after it into that of those before. `d_x` may be empty, and a frozen cell has
    /// no `gradient`.
    #[inline(always)]
    pub fn step<const G: usize, O: Options<G>>(
        &mut self,
        cell: &Recurrent<G, I, H, O>,
        gradient: Option<&mut Recurrent<G, I, H, O>>,
        [x, mut states]: [&[f32]; 2],
        [mut d_x, mut d_states]: [&mut [f32]; 2],
    ) {
        let (cell, mut sums) = (cell.view(), gradient.map(sums_of));
        for x in x.as_chunks::<I>().0 {
            let state = states.split_off(..cell.state_len()).unwrap_or_default();
            let d_state = d_states.split_off_mut(..cell.state_len()).unwrap_or_default();
            let d_x = d_x.split_off_mut(..I).unwrap_or_default();
            self.room().step(&cell, sums.as_mut(), (Step { x, state }, &[]), d_x, d_state);
        }
    }

    /// Back through [`record_scan`]. In `d_y`, the gradient of the last states becomes that of the
    /// first.
    pub fn scan<const G: usize, O: Options<G>>(
        &mut self,
        cell: &Recurrent<G, I, H, O>,
        gradient: Option<&mut Recurrent<G, I, H, O>>,
        along: Along,
        [x, states]: [&[f32]; 2],
        [d_x, d_y]: [&mut [f32]; 2],
    ) {
        let (cell, mut sums) = (cell.view(), gradient.map(sums_of));
        let (x, len) = (x.as_chunks::<I>().0, cell.state_len());
        let stride = len + along.kept_len(G, H);
        let Some((d_each, d_last)) = d_y.split_at_mut_checked(x.len() * H) else { return };
        for (sequence, d_state) in d_last.chunks_mut(len).enumerate() {
            let mut after = states.get(x.len() * stride + sequence * len..);
            for at in along.order(sequence).rev() {
                let (Some(x), Some((state, kept)), Some(d), Some(d_h)) = (
                    x.get(at),
                    states
                        .get(at * stride..(at + 1) * stride)
                        .and_then(|it| it.split_at_checked(len)),
                    d_each.as_chunks::<H>().0.get(at),
                    d_state.first_chunk_mut::<H>(),
                ) else {
                    return;
                };
                add(d_h, d);
                if let (Some(bound), Some(after)) = (along.bound, after.replace(state)) {
                    for (d_c, c) in d_state.iter_mut().zip(after).skip(H) {
                        *d_c = if c.abs() < bound { *d_c } else { 0.0 };
                    }
                }
                let d_x = d_x.get_mut(at * I..(at + 1) * I).unwrap_or_default();
                self.room().step(&cell, sums.as_mut(), (Step { x, state }, kept), d_x, d_state);
            }
        }
    }

    /// Adds the step that is still held, if any is.
    #[inline(always)]
    pub fn finish<const G: usize, O: Options<G>>(
        &mut self,
        cell: &Recurrent<G, I, H, O>,
        gradient: &mut Recurrent<G, I, H, O>,
    ) {
        if core::mem::take(&mut self.is_held) {
            let (cell, step) = (cell.view(), Step { x: &self.x, state: &self.h });
            let [held, unused] = pieces(self.rows.as_flattened_mut(), delta_rows(G) * H);
            let deltas = [Deltas::of::<G>(held, &cell.options.settings()), nothing(unused)];
            let (sums, weights) = (&mut sums_of(gradient), [&cell.w, &cell.r]);
            dispatch!(|k| add_weight_gradients::<G>(k, sums, weights, &deltas, &[step; 2]));
        }
    }

    #[inline(always)]
    fn room(&mut self) -> Room<'_> {
        let Self { rows, x, h, is_held } = self;
        Room { rows: rows.as_flattened_mut(), x, h, is_held }
    }
}

#[inline(always)]
fn sums_of<const G: usize, const I: usize, const H: usize, O>(
    gradient: &mut Recurrent<G, I, H, O>,
) -> Sums<'_> {
    [gradient.w.values_mut(), gradient.r.values_mut()]
}

impl Room<'_> {
    fn step<const G: usize>(
        self,
        cell: &RecurrentView<'_, G, impl Options<G>>,
        sums: Option<&mut Sums<'_>>,
        (step, kept): (Step<'_>, &[f32]),
        d_x: &mut [f32],
        d_state: &mut [f32],
    ) -> Option<()> {
        let rows = delta_rows(G) * self.h.len();
        let (pair, work) = self.rows.split_at_mut_checked(2 * rows)?;
        let [first, second] = pieces(pair, rows);
        let (own, held) = if *self.is_held { (second, Some(first)) } else { (first, None) };
        let deltas = dispatch!(|k| {
            k.flush_gradient(d_state);
            step_back(k, cell, (step, kept), d_state, &mut [], own, work)
        })?;
        if !d_x.is_empty() {
            add_input_gradient::<G>(&cell.w, &deltas, d_x);
        }
        let sums = sums?;
        if let Some(held) = held {
            let deltas = [Deltas::of::<G>(held, &cell.options.settings()), deltas];
            let steps = [Step { x: self.x, state: self.h }, step];
            dispatch!(|k| add_weight_gradients::<G>(k, sums, [&cell.w, &cell.r], &deltas, &steps));
        } else {
            assign_slice(self.x, step.x);
            assign_slice(self.h, step.state);
        }
        *self.is_held = !*self.is_held;
        Some(())
    }
}

/// [`each_sequence`](crate::generated::each_sequence) of a cell's scan, which also writes the state
/// before each position to `states`, with any gates after it. With a bound, that needs room for the
/// last states too.
pub fn record_scan<const G: usize, const I: usize, const H: usize, const P: usize, O: Options<G>>(
    cell: &Recurrent<G, I, H, O>,
    along: Along,
    [x, initial]: [&[f32]; 2],
    [y, states]: [&mut [f32]; 2],
) where
    Recurrent<G, I, H, O>: crate::Cell<Input = [f32; I], State = State<H, P>>,
{
    const { assert!(I > 0 && H > 0 && P > 0) };
    let (x, mut state) = (x.as_chunks::<I>().0, State::new());
    let stride = P * H + along.kept_len(G, H);
    let Some((each, last)) = y.split_at_mut_checked(x.len() * H) else { return };
    for (sequence, initial) in initial.as_chunks::<H>().0.as_chunks::<P>().0.iter().enumerate() {
        assign_slice(state.0.as_flattened_mut(), initial.as_flattened());
        for at in along.order(sequence) {
            let (Some(x), Some(before), Some(y)) =
                (x.get(at), states.get_mut(at * stride..(at + 1) * stride), each.get_mut(at * H..))
            else {
                return;
            };
            assign_slice(before, state.0.as_flattened());
            if let Some(kept @ [_, ..]) = before.get_mut(P * H..) {
                let state = state.0.as_flattened_mut();
                dispatch!(|k| step_keeping_gates(k, &cell.view(), x, state, kept));
            } else {
                crate::Cell::step(cell, x, &mut state);
            }
            assign_slice(y, state.hidden());
            if let (Some(bound), Some(c)) = (along.bound, state.0.get_mut(1)) {
                map(c, |c| c.abs().min(bound).copysign(c));
            }
        }
        for (to, start) in [(&mut *last, 0), (&mut *states, x.len() * stride)] {
            let to = to.get_mut(start + sequence * P * H..).unwrap_or_default();
            assign_slice(to, state.0.as_flattened());
        }
    }
}

/// How a cell goes along each of several sequences.
#[derive(Clone, Copy)]
pub struct Along {
    /// The positions in each.
    pub steps: usize,
    /// Whether it starts from the last.
    pub backward: bool,
    /// What an LSTM's `c` is clipped to after each step.
    pub bound: Option<f32>,
    /// Whether the gates are recorded, and not computed again. That is only for a GRU or an LSTM
    /// with the standard activations and no peepholes.
    pub keeps_gates: bool,
}

impl Along {
    /// The values that are recorded after each state of a cell with these sizes.
    #[inline(always)]
    pub const fn kept_len(&self, gates: usize, hidden: usize) -> usize {
        if self.keeps_gates { kept_rows(gates) * hidden } else { 0 }
    }

    /// The positions of one sequence.
    #[inline(always)]
    fn order(self, sequence: usize) -> impl DoubleEndedIterator<Item = usize> {
        let Self { steps, backward, .. } = self;
        (0..steps).map(move |at| sequence * steps + if backward { steps - 1 - at } else { at })
    }
}
