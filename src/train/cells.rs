//! One step of each cell, backward.
//!
//! Each runs the cell's own forward code to get the gates again, unless those were kept. It then
//! overwrites each gate with its *delta*, the gradient of its activation's argument. `d_v` is the
//! gradient of `v`.

use crate::{
    arch::{Backward, Matrix, Scratch},
    cell::{Options, RecurrentView, gru, lstm, options::Settings, pieces, rnn},
};

/// The rows of `hidden` floats that hold one step's [`Deltas`].
pub(super) const fn delta_rows(gates: usize) -> usize {
    if gates == 1 { 1 } else { 4 }
}

/// The rows that a step back works in, notes aside.
#[inline(always)]
pub(super) const fn spare_rows(gates: usize) -> usize {
    if gates == 4 { 5 } else { gates.div_ceil(2) }
}

/// Whether a step back also needs a row for each gate, to note its activation's arguments in.
#[inline(always)]
pub(super) fn takes_notes(settings: &Settings<'_>) -> bool {
    settings.clip.is_some()
        || settings.gate.needs_arguments()
        || settings.candidate.needs_arguments()
}

/// The gradients of a step's products, from which those of its weights and input follow.
#[derive(Clone, Copy)]
pub(super) struct Deltas<'s> {
    /// Of the gates whose products are computed together: all but a GRU's candidate.
    pub(super) gates: &'s [f32],
    /// Of that candidate's products with `W` and with `R`.
    pub(super) candidate: [&'s [f32]; 2],
    /// Of all `R`'s rows, side by side, unless a GRU resets before.
    pub(super) recurrent: &'s [f32],
    /// What its `R` multiplied, if that was not `h`.
    pub(super) kept: Option<&'s [f32]>,
}

impl<'s> Deltas<'s> {
    /// Those that a step back has left in `rows`.
    #[inline(always)]
    pub(super) fn of<const G: usize>(rows: &'s [f32], settings: &Settings<'_>) -> Self {
        if G != 3 {
            return Self { gates: rows, recurrent: rows, candidate: [&[]; 2], kept: None };
        }
        let (gates, rest) = rows.split_at(rows.len() / 2);
        let (term, n) = rest.split_at(rest.len() / 2);
        match settings.reset_before {
            true => Self { gates, recurrent: &[], candidate: [n, n], kept: Some(term) },
            false => Self { gates, recurrent: rows, candidate: [n, term], kept: None },
        }
    }
}

/// What a step was taken from.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub(super) x: &'a [f32],
    pub(super) state: &'a [f32],
}

/// The rows of `hidden` floats that [`step_keeping_gates`] writes.
pub(super) const fn kept_rows(gates: usize) -> usize {
    gates + 1
}

/// A step of a GRU or an LSTM with the standard activations and no peepholes, which leaves in `kept`
/// what a step back would compute again.
#[inline(always)]
pub(super) fn step_keeping_gates<const G: usize>(
    k: impl Backward,
    cell: &RecurrentView<'_, G, impl Options<G>>,
    x: &[f32],
    state: &mut [f32],
    kept: &mut [f32],
) -> Option<()> {
    let (hidden, settings, weights) = (cell.hidden(), cell.options.settings(), [cell.w, cell.r]);
    let (gates, squashed) = kept.split_at_mut_checked(delta_rows(G) * hidden)?;
    let scratch = &mut Scratch::new(gates);
    if G == 3 {
        let [z, n] = gru::gates(k, weights, &settings, x, state, scratch, &mut []);
        k.blend(state, z, n);
    } else {
        let gates = lstm::gates(k, weights, &settings, x, state, scratch, &mut []);
        let ([_, o], h) = (pieces(gates, hidden), state.get_mut(..hidden)?);
        k.assign(squashed, h);
        k.scale(h, o);
    }
    Some(())
}

/// Turns `d_state` from the gradient of the state after `step` into that of the state before it.
/// Adds to `d_peepholes`, unless that is empty. Nor need any gates have been `kept`.
#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
pub(super) fn step_back<'s, const G: usize>(
    k: impl Backward,
    cell: &RecurrentView<'_, G, impl Options<G>>,
    (step, kept): (Step<'_>, &[f32]),
    d_state: &mut [f32],
    d_peepholes: &mut [f32],
    deltas: &'s mut [f32],
    work: &mut [f32],
) -> Option<Deltas<'s>> {
    // The checks come first, so that the compiler knows every length from here on.
    let (hidden, settings) = (cell.hidden(), cell.options.settings());
    let weights =
        [cell.w.shaped([G * hidden, step.x.len()])?, cell.r.shaped([G * hidden, hidden])?];
    let step = Step { state: step.state.get(..cell.state_len())?, ..step };
    let d_state = d_state.get_mut(..cell.state_len())?;
    let deltas = deltas.get_mut(..delta_rows(G) * hidden)?;
    let (spare, notes) = work.split_at_mut_checked(spare_rows(G) * hidden)?;
    let notes = if takes_notes(&settings) { notes.get_mut(..G * hidden)? } else { &mut [] };

    let back = Back { k, weights, settings: &settings, step, kept, notes, spare };
    match G {
        1 => back.rnn(d_state, deltas),
        3 => back.gru(d_state, deltas),
        _ => back.lstm(d_state, d_peepholes, deltas),
    }
    Some(Deltas::of::<G>(deltas, &settings))
}

/// What the three cells' steps back have in common.
struct Back<'a, K> {
    k: K,
    weights: [Matrix<'a>; 2],
    settings: &'a Settings<'a>,
    step: Step<'a>,
    kept: &'a [f32],
    /// The arguments of the gates' activations, if their slopes need them.
    notes: &'a mut [f32],
    spare: &'a mut [f32],
}

impl<K: Backward> Back<'_, K> {
    #[inline(always)]
    fn rnn(self, d_h: &mut [f32], delta: &mut [f32]) {
        let Self { k, weights, settings, step: Step { x, state }, notes, spare, .. } = self;
        k.copy(delta, state);
        rnn::step(k, weights, settings, x, delta, &mut Scratch::new(spare), notes);
        settings.candidate.through(k, settings.clip, delta, notes, d_h);
        k.zero(d_h);
        k.add_transposed(d_h, &weights[1], delta);
    }

    #[inline(always)]
    fn gru(self, d_h: &mut [f32], deltas: &mut [f32]) {
        let Self { k, weights, settings, step: Step { x, state: h }, kept, notes, spare } = self;
        if kept.is_empty() {
            gru::gates(k, weights, settings, x, h, &mut Scratch::new(deltas), notes);
        } else {
            k.assign(deltas, kept);
        }
        let (r_gates, r_n) = weights[1].split(2 * h.len());
        let is_standard = settings.fuse_on(k) && !settings.reset_before;
        if !(is_standard && k.through_gru(d_h, h, deltas)) {
            let [z, reset, third, fourth] = pieces(deltas, h.len());
            let (n, term) = if settings.reset_before { (fourth, third) } else { (third, fourth) };
            let [d_z, d_reset] = pieces(spare, h.len());

            // h' = (1 - z) * n + z * h
            let d_n = &mut *d_reset;
            k.times_difference(d_z, d_h, h, n);
            k.times_complement(d_n, d_h, z);
            k.scale(d_h, z);
            let n_notes = notes.get(2 * h.len()..).unwrap_or_default();
            settings.candidate.through(k, settings.clip, n, n_notes, d_n);

            if settings.reset_before {
                // n = G(Wn x + Rn (r * h))
                let d_kept = &mut *d_reset;
                k.zero(d_kept);
                k.add_transposed(d_kept, &r_n, n);
                k.add_product(d_h, d_kept, reset);
                k.scale(d_reset, h);
            } else {
                // n = G(Wn x + r * (Rn h))
                k.product(d_reset, n, term);
                // The two trade places, which puts the deltas of all R's rows side by side.
                k.copy(term, n);
                k.scale(n, reset);
            }
            let [gates] = pieces(deltas, 2 * h.len());
            settings.gate.through(k, settings.clip, gates, notes, spare);
        }

        let Deltas { gates, candidate: [_, term], .. } = Deltas::of::<3>(deltas, settings);
        if settings.reset_before {
            k.add_transposed(d_h, &r_gates, gates);
        } else if r_gates.ends_with_a_panel() {
            k.add_transposed(d_h, &weights[1], deltas);
        } else {
            k.add_transposed(d_h, &r_gates, gates);
            k.add_transposed(d_h, &r_n, term);
        }
    }

    #[inline(always)]
    fn lstm(self, d_state: &mut [f32], d_p: &mut [f32], deltas: &mut [f32]) {
        let Self { k, weights, settings, step: Step { x, state }, kept, notes, mut spare } = self;
        let Settings { gate, candidate, output, clip, .. } = *settings;
        let len = state.len() / 2;
        let next = spare.split_off_mut(..2 * len).unwrap_or_default();
        if let Some((gates, squashed)) = kept.split_at_checked(deltas.len()) {
            k.assign(deltas, gates);
            k.assign(next, squashed);
        } else {
            k.copy(next, state);
            lstm::gates(k, weights, settings, x, next, &mut Scratch::new(deltas), notes);
        }
        let gates = deltas;
        let (c, [squashed, next_c]) = (state.split_at(len).1, pieces(next, len));
        let [d_h, d_c] = pieces(d_state, len);
        if !(settings.fuse_on(k) && k.through_lstm([d_h, d_c], [c, squashed], gates)) {
            let ([i, o, f, g], [i_notes, o_notes, f_notes, g_notes]) =
                (pieces(gates, len), pieces(notes, len));
            let [d_i, d_f, d] = pieces(spare, len);
            let [d_p_i, d_p_o, d_p_f] = pieces(d_p, len);

            // h' = o * K(c')
            k.product(d, d_h, squashed);
            k.scale(d_h, o);
            output.through(k, None, squashed, next_c, d_h);
            k.mix(d_c, 1.0, squashed, 1.0);
            gate.through(k, clip, o, o_notes, d);
            if let Some([_, p_o, _]) = settings.peepholes {
                peep_back(k, o, p_o, next_c, d_p_o, d_c);
            }

            // c' = f * c + i * g
            k.product(d_i, d_c, g);
            k.product(d_f, d_c, c);
            k.product(d, d_c, i);
            k.scale(d_c, f);
            candidate.through(k, clip, g, g_notes, d);
            if settings.input_forget {
                k.mix(d_i, 1.0, d_f, -1.0);
                k.zero(f);
            } else {
                gate.through(k, clip, f, f_notes, d_f);
            }
            gate.through(k, clip, i, i_notes, d_i);
            if let Some([p_i, _, p_f]) = settings.peepholes {
                peep_back(k, i, p_i, c, d_p_i, d_c);
                peep_back(k, f, p_f, c, d_p_f, d_c);
            }
        }

        k.zero(d_h);
        k.add_transposed(d_h, &weights[1], gates);
    }
}

/// Goes back through a gate's term `p * c`.
#[inline(always)]
fn peep_back(
    k: impl Backward,
    delta: &[f32],
    p: &[f32],
    c: &[f32],
    d_p: &mut [f32],
    d_c: &mut [f32],
) {
    k.add_product(d_p, delta, c);
    k.add_product(d_c, delta, p);
}
