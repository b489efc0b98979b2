//! Which layers learn.

use std::collections::HashMap;

use super::cell_room;
use crate::emit::names::Names;
use crate::error::{Result, quoted};
use crate::ops::{Cell, Floats};
use crate::passes::{Log, optimise};
use crate::program::{Node, Program};
use crate::read::{Attribute, Graph};

/// The tape's length for a model that has no window.
const DEFAULT_STEPS: usize = 64;

/// How a user picks layers.
pub enum Layers<'a> {
    /// So many from the end, or all.
    Last(Option<usize>),
    /// By their names in the report, or those of their nodes in the file.
    Named(&'a [&'a str]),
}

#[derive(Clone)]
pub struct Choice {
    /// The nodes of each layer in the settled program, in the order of a checkpoint. Nodes that
    /// share their weights are one layer.
    pub layers: Vec<Vec<usize>>,
    /// The most in a window.
    pub steps: usize,
}

impl Choice {
    /// For windows of up to `steps`. The file's own is `window`.
    pub fn new(
        program: &Program,
        wanted: Layers,
        [steps, window]: [Option<usize>; 2],
    ) -> Result<Self> {
        let mut layers = candidates(program);
        ensure!(!layers.is_empty(), "it has no layer with weights, so nothing can learn");
        match wanted {
            Layers::Last(count) => {
                let (count, all) = (count.unwrap_or(layers.len()), layers.len());
                ensure!(
                    (1..=all).contains(&count),
                    "it has {all} layers with weights, so {count} cannot learn"
                );
                layers.drain(..all - count);
            }
            Layers::Named(names) => layers = named(program, layers, names)?,
        }
        let steps = steps.or(window.filter(|&steps| steps > 1)).unwrap_or(DEFAULT_STEPS);
        ensure!((1..=1 << 16).contains(&steps), "a tape holds 1 to 65536 steps. Give `--tape`");
        Ok(Self { layers, steps })
    }

    /// A warning for each layer that will not learn as the file's weights would in a framework. The
    /// layers with the weights `folded` were also applied to constants.
    pub fn warnings(&self, program: &Program, folded: &[Floats]) -> Vec<String> {
        let (mut warnings, mut earlier) = (Vec::new(), HashMap::new());
        for Node { op, origin, .. } in self.layers.iter().map(|it| &program.nodes[it[0]]) {
            let weights = op.parameters().next().expect("it can learn");
            // In any order, since one use may be of their transpose.
            let mut sorted: Vec<u32> = weights.iter().map(|weight| weight.to_bits()).collect();
            sorted.sort_unstable();
            if let Some(twin) = earlier.insert(sorted, origin).filter(|_| !is_uniform(weights)) {
                warnings.push(format!(
                    "{origin} has the weights of {twin}, but each will learn its own"
                ));
            }
            if cell_room(op).is_some_and(has_tied_gates) {
                warnings.push(format!("{origin}: two gates of its cell have the same weights, but each will learn its own"));
            }
            if folded.contains(weights) {
                warnings.push(format!(
                    "{origin}: its weights also work on a constant, such as a first state. That result \
                     is computed once, and will not follow what they learn"
                ));
            }
        }
        warnings
    }
}

fn is_uniform(weights: &[f32]) -> bool {
    weights.iter().all(|weight| *weight == weights[0])
}

/// Whether the file spells out one gate where the library's cell has two, as in `f = 1 - i`.
fn has_tied_gates(cell: &Cell) -> bool {
    let gates = cell.kind.gates();
    let [w, r] = [&cell.w, &cell.r].map(|matrix| matrix.chunks(matrix.len() / gates));
    let sizes = |(w, r): (&[f32], &[f32])| w.iter().chain(r).map(|weight| weight.abs()).collect();
    let sizes: Vec<Vec<f32>> = w.zip(r).map(sizes).collect();
    cell.spelled && (1..gates).any(|at| !is_uniform(&sizes[at]) && sizes[..at].contains(&sizes[at]))
}

/// The layers that have weights of the file's. Those of a Fourier transform are the importer's.
fn candidates(program: &Program) -> Vec<Vec<usize>> {
    let mut layers: Vec<Vec<usize>> = Vec::new();
    for id in program.step().into_iter().chain(program.read_out()) {
        let node = &program.nodes[id];
        let is_fourier = ["DFT node", "STFT node"].iter().any(|op| node.origin.starts_with(op));
        if is_fourier || node.op.parameters().next().is_none() {
            continue;
        }
        match layers.iter_mut().find(|nodes| program.nodes[nodes[0]].op == node.op) {
            Some(nodes) if nodes.contains(&id) => {}
            Some(nodes) => nodes.push(id),
            None => layers.push(vec![id]),
        }
    }
    layers
}

/// Those of `layers` that have one of `names`.
fn named(program: &Program, layers: Vec<Vec<usize>>, names: &[&str]) -> Result<Vec<Vec<usize>>> {
    ensure!(!names.is_empty(), "name a layer that is to learn");
    // The report is of the optimised program, whose layers still know where they came from. A
    // bidirectional node is two layers, in the same order in both.
    let reported = optimise(program, &mut Log::default())?;
    let fields = Names::new(&reported).layers;
    let mut unclaimed: Vec<usize> = [reported.step(), reported.read_out()].concat();
    let mut field_of = |nodes: &Vec<usize>| {
        let origin = &program.nodes[nodes[0]].origin;
        let own = unclaimed.iter().filter(|&&id| reported.nodes[id].origin == *origin);
        let field = own.filter_map(|id| fields.get(id)).next()?;
        unclaimed.retain(|id| fields.get(id) != Some(field));
        Some(field.as_str())
    };
    let known: Vec<Option<&str>> = layers.iter().map(&mut field_of).collect();

    let has = |position: usize, name: &str| {
        let node = format!(" node {}", quoted(name));
        known[position] == Some(name)
            || layers[position].iter().any(|&id| program.nodes[id].origin.ends_with(&node))
    };
    for name in names {
        ensure!(
            (0..layers.len()).any(|position| has(position, name)),
            "it has no layer {} that can learn, only {}",
            quoted(name),
            known.iter().flatten().copied().collect::<Vec<_>>().join(", ")
        );
    }
    let chosen = (0..layers.len()).filter(|&position| names.iter().any(|name| has(position, name)));
    Ok(chosen.map(|position| layers[position].clone()).collect())
}

/// For each ConvTranspose, by its origin, how many outputs its layer has for each of its own.
pub fn phases(graph: &Graph) -> HashMap<String, usize> {
    let mut found = HashMap::new();
    for node in &graph.nodes {
        if node.op == "ConvTranspose" {
            let strides = node.ints("strides").ok().flatten().unwrap_or_default();
            let count = strides.iter().fold(1, |count: usize, &n| count.saturating_mul(n as usize));
            found.insert(node.to_string(), count);
        }
        for (_, attribute) in &node.attributes {
            if let Attribute::Graph(inner) = attribute {
                found.extend(phases(inner));
            }
        }
    }
    found
}
