//! Puts the weights of a model's layers back where its file has them.
//!
//! On their way into a layer, the file's tensors were sliced, transposed and joined. To see how, the
//! file is imported again with a *marker* in place of each value: a number that no weight is near,
//! and that says which value it replaces. If the layer's weights were `[0.1, 0.3, 0.2, 0.4]` and are
//! now markers `[7, 9, 8, 10]`, then that is where in the file each of them belongs.
//!
//! Nothing rests on the markers being read right. The finished file is imported too, and must give
//! the very program that it was written from.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::matrices;
use crate::error::Result;
use crate::ops::{CellKind, Op, Scan};
use crate::passes::{self, Log};
use crate::program::Program;
use crate::read::{self, Editable};
use crate::{Model, lower};

/// The bits of the first marker, 2³³. Each later one is the next `f32`.
const FIRST_MARKER: u32 = 0x5000_0000;

/// How often a file is imported with markers, at most.
const PROBES: usize = 100;

/// For some nodes, where among the file's values each of their parameters comes from, if it is a copy.
type Places = HashMap<usize, Vec<Option<usize>>>;

/// The file of `model` with the weights that it has now, and how many values differ in it.
pub fn file(model: &Model) -> Result<(Vec<u8>, usize)> {
    let file = Editable::new(read::bytes(&model.path)?.into(), &model.path)?;
    let import = |values: &[f32]| {
        let onnx = read::parse(file.with(values), &model.path, &model.options)?;
        let lowered = lower::lower(&onnx, &onnx.options(&model.options)?)?;
        passes::settle(&lowered.program, &mut Log::default())
    };
    let (factory, mut wanted) = (import(&file.values)?, model.program.clone());
    ensure!(factory.nodes.len() == wanted.nodes.len(), "it has changed since it was read");
    let differs = |&id: &usize| factory.nodes[id].op != wanted.nodes[id].op;
    let learned: Vec<usize> = (0..factory.nodes.len()).filter(differs).collect();
    let places = trace(&file, &factory, &learned, import);

    let mut values = file.values.clone();
    for id in learned {
        let (node, places) = (&mut wanted.nodes[id], &places[&id]);
        let old = parameters(&factory.nodes[id].op);
        ensure!(
            parameters(&node.op).len() == old.len(),
            "{}: it has learned a bias, and the file has none. Export the layer with one",
            node.origin
        );
        join_biases(&mut node.op, &old, places);
        for ((new, old), place) in parameters(&node.op).into_iter().zip(old).zip(places) {
            match *place {
                _ if new == old => {}
                Some(place) => values[place] = new,
                None => bail!(
                    "{}: its weights cannot be traced back, as the file computes some of them or has \
                     no place for them. Export it with each weight in an f32 tensor of its own: \
                     not quantised, scaled, or folded into an unrolled step",
                    node.origin
                ),
            }
        }
    }

    let written = import(&values).map_err(|error| error.at("with the learned weights"))?;
    let mut nodes = wanted.nodes.iter().zip(&written.nodes);
    let stray = nodes.find(|(wanted, written)| !wanted.same(written)).map(|it| &*it.0.origin);
    let is_same = wanted.nodes.len() == written.nodes.len()
        && (&wanted.slots, &wanted.outputs) == (&written.slots, &written.outputs);
    if let Some(place) = stray.or((!is_same).then_some("its state or an output")) {
        bail!(
            "{place}: it needs its own value where the file has one for several uses, which have \
             learned apart. Export it with no tensor shared or broadcast, and biases that start \
             unlike each other"
        );
    }
    let changed = values.iter().zip(&file.values).filter(|(new, old)| new != old).count();
    Ok((file.with(&values), changed))
}

fn parameters(op: &Op) -> Vec<f32> {
    op.parameters().flat_map(|values| values.iter().copied()).collect()
}

/// Finds the places of the `learned` nodes' parameters.
///
/// A tensor that only looks like weights, such as a state of zeros, may give another program when
/// it is marked. The tensors are then tried in halves.
fn trace(
    file: &Editable,
    factory: &Program,
    learned: &[usize],
    import: impl Fn(&[f32]) -> Result<Program>,
) -> Places {
    let old: Vec<Vec<f32>> = learned.iter().map(|&id| parameters(&factory.nodes[id].op)).collect();
    let mut places: Places =
        learned.iter().zip(&old).map(|(&id, old)| (id, vec![None; old.len()])).collect();

    // Adding zero makes -0 and 0 one value.
    let bits = |value: &f32| (value + 0.0).to_bits();
    let known: HashSet<u32> = old.iter().flatten().map(bits).collect();
    let values = |tensor: &Range<usize>| file.values[tensor.clone()].iter().map(bits);
    let (uniform, varied): (Vec<_>, Vec<_>) = (file.tensors.iter())
        .filter(|tensor| values(tensor).any(|value| known.contains(&value)))
        .partition(|tensor| values(tensor).min() == values(tensor).max());

    let mut waiting = vec![&uniform[..], &varied[..]];
    for _ in 0..PROBES {
        waiting.retain(|tensors| !tensors.is_empty());
        let is_done = places.values().flatten().all(Option::is_some);
        let Some(tensors) = waiting.pop().filter(|_| !is_done) else { break };
        let mut marked = file.values.clone();
        for place in tensors.iter().copied().cloned().flatten() {
            marked[place] = f32::from_bits(FIRST_MARKER + place as u32);
        }
        let Some(probe) = import(&marked).ok().filter(|probe| is_alike(probe, factory)) else {
            let (first, second) = tensors.split_at(tensors.len() / 2);
            waiting.extend([second, first].into_iter().filter(|_| tensors.len() > 1));
            continue;
        };
        for (id, old) in learned.iter().zip(&old) {
            let found = parameters(&probe.nodes[*id].op).into_iter().zip(old);
            for (known, (marker, old)) in places.get_mut(id).into_iter().flatten().zip(found) {
                let place = marker.to_bits().wrapping_sub(FIRST_MARKER) as usize;
                *known = known.or((file.values.get(place) == Some(old)).then_some(place));
            }
        }
    }
    places
}

/// Whether two programs have the same layers in the same places.
fn is_alike(a: &Program, b: &Program) -> bool {
    let outline = |program: &Program| -> Vec<_> {
        let sizes = |op: &Op| op.parameters().map(|values| values.len()).collect::<Vec<_>>();
        program.nodes.iter().map(|node| (node.origin.clone(), sizes(&node.op))).collect()
    };
    outline(a) == outline(b)
}

/// A cell learns two biases for each gate, where a file that spells it out may have one. Only their
/// sum counts, so that one takes what both have learned.
fn join_biases(op: &mut Op, old: &[f32], places: &[Option<usize>]) {
    let (Op::Cell(cell) | Op::Scan(Scan { cell, .. })) = &*op else { return };
    let (start, rows) = (cell.w.len() + cell.r.len(), cell.kind.gates() * cell.hidden);
    // Here the reset gate stands between the candidate's two.
    let is_apart = cell.kind == CellKind::Gru && !cell.reset_before;
    let joined = if is_apart { rows - cell.hidden } else { rows };
    let Some((_, Some(bias))) = matrices::parts(op) else { return };
    let (old, places, mut new) = (&old[start..], &places[start..], bias.to_vec());
    for row in 0..joined {
        for (from, to) in [(row, rows + row), (rows + row, row)] {
            if places[from].is_none() && places[to].is_some() {
                new[to] += new[from] - old[from];
                new[from] = old[from];
            }
        }
    }
    *bias = new.into();
}
