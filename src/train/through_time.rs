//! Backpropagation through time, for the sized tape and for the ONNX operators alike.

use super::cells::{Deltas, Step, delta_rows, spare_rows, step_back};
use crate::{
    arch::{Backward, Matrix, dispatch},
    cell::{Options, RecurrentView, pieces},
};

/// The steps that a cell took, counted from its first.
pub(super) trait History {
    fn len(&self) -> usize;

    fn step(&self, t: usize) -> Option<Step<'_>>;

    /// Adds the gradient that reaches step `t`'s hidden state from outside the cell.
    fn add_upstream(&mut self, t: usize, d_hidden: &mut [f32]);

    /// Where to add the gradient of step `t`'s input, if that is wanted. The step is not read
    /// again.
    fn input_gradient(&mut self, t: usize) -> Option<&mut [f32]>;
}

/// Where a cell's gradient is summed: the weights and bias of `W` and of `R`, laid out as the cell's
/// own are.
pub(super) type Sums<'a> = [[&'a mut [f32]; 2]; 2];

/// The rows of `hidden` floats that [`through_time`] needs, for a cell that takes `notes` or not.
pub(super) const fn scratch_rows(gates: usize, notes: bool) -> usize {
    2 * delta_rows(gates) + spare_rows(gates) + if notes { gates } else { 0 }
}

/// Turns `d_state` from the gradient of the last state into that of the first, and adds the cell's
/// gradient to `sums` and `d_peepholes`.
///
/// It takes the steps in pairs, which is how [`Backward::add_outer`] wants them.
pub(super) fn through_time<const G: usize>(
    cell: &RecurrentView<'_, G, impl Options<G>>,
    history: &mut impl History,
    d_state: &mut [f32],
    mut sums: Option<Sums<'_>>,
    d_peepholes: &mut [f32],
    scratch: &mut [f32],
) -> Option<()> {
    let rows = delta_rows(G) * cell.hidden();
    let (pair, work) = scratch.split_at_mut_checked(2 * rows)?;
    let mut left = history.len();
    while let Some(late) = left.checked_sub(1) {
        left = late.saturating_sub(1);
        let (times, [late_rows, early_rows]) = ([late, left], pieces(pair, rows));
        let mut back = |t, rows| {
            history.add_upstream(t, d_state.get_mut(..cell.hidden())?);
            let step = history.step(t)?;
            dispatch!(|k| {
                k.flush_gradient(d_state);
                step_back(k, cell, (step, &[]), d_state, d_peepholes, rows, work)
            })
        };
        let deltas = [
            back(late, late_rows)?,
            if late > 0 { back(left, early_rows)? } else { nothing(early_rows) },
        ];
        if let Some(sums) = &mut sums {
            let steps = [history.step(late)?, history.step(left)?];
            dispatch!(|k| add_weight_gradients::<G>(k, sums, [&cell.w, &cell.r], &deltas, &steps));
        }
        for (t, deltas) in times.into_iter().zip(&deltas).take(late + 1) {
            let Some(d_x) = history.input_gradient(t) else { break };
            add_input_gradient::<G>(&cell.w, deltas, d_x);
        }
    }
    Some(())
}

#[inline(always)]
pub(super) fn add_input_gradient<const G: usize>(
    w: &Matrix<'_>,
    deltas: &Deltas<'_>,
    d_x: &mut [f32],
) {
    let (w_gates, w_n) = apart::<G>(w);
    dispatch!(|k| {
        k.add_transposed(d_x, &w_gates, deltas.gates);
        if G == 3 {
            k.add_transposed(d_x, &w_n, deltas.candidate[0]);
        }
    });
}

/// Makes up a pair, when the number of steps is odd.
pub(super) fn nothing(rows: &mut [f32]) -> Deltas<'_> {
    rows.fill(0.0);
    Deltas { gates: rows, recurrent: rows, candidate: [rows; 2], kept: None }
}

/// The rows of [`Deltas::gates`], and those of [`Deltas::candidate`].
#[inline(always)]
fn apart<'a, const G: usize>(matrix: &Matrix<'a>) -> (Matrix<'a>, Matrix<'a>) {
    matrix.split(if G == 3 { matrix.rows() / 3 * 2 } else { matrix.rows() })
}

#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
pub(super) fn add_weight_gradients<const G: usize>(
    k: impl Backward,
    sums: &mut Sums<'_>,
    weights: [&Matrix<'_>; 2],
    [late, early]: &[Deltas<'_>; 2],
    steps: &[Step<'_>; 2],
) {
    let (x, h) = ([steps[0].x, steps[1].x], [steps[0].state, steps[1].state]);
    let kept = [late.kept.unwrap_or(h[0]), early.kept.unwrap_or(h[1])];
    for (i, [sums, bias]) in sums.iter_mut().enumerate() {
        let (matrix, input, n_input) =
            if i == 0 { (weights[0], x, x) } else { (weights[1], h, kept) };
        let (gates, n) = apart::<G>(matrix);
        if i == 1 && gates.ends_with_a_panel() && late.kept.is_none() {
            return k.add_outer([sums, bias], matrix, [late.recurrent, early.recurrent], input);
        }
        k.add_outer([sums, bias], &gates, [late.gates, early.gates], input);
        if G == 3 {
            let sums = sums.get_mut(gates.weights().len()..).unwrap_or_default();
            let bias = bias.get_mut(gates.rows()..).unwrap_or_default();
            k.add_outer([sums, bias], &n, [late.candidate[i % 2], early.candidate[i % 2]], n_input);
        }
    }
}
