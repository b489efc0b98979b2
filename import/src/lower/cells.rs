//! Recognises an RNN, GRU or LSTM that is spelled out in products and gates.
//!
//! The match is algebraic: an update is multiplied out into a sum of products, and each gate is
//! read as one affine function, however the exporter sliced and ordered it. Whatever does not match
//! stays as it is, and is still right.

use std::collections::{BTreeMap, HashMap, HashSet};

use elman::activation::Activation;

use crate::error::Result;
use crate::ops::{Binary, Cell, CellKind, Map, Op};
use crate::program::{Builder, Lane, Program, Vector, constants, pick, source};

/// Replaces each cell that takes lanes of `before` to the same lanes of `after`.
pub fn recognise(
    builder: &mut Builder,
    before: &[Lane],
    after: impl Fn(&Program) -> &Vector,
) -> Result<()> {
    // A state tensor may hold several layers. Each is the part that one node computes.
    let mut parts: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, lane) in after(&builder.program).iter().enumerate() {
        parts.entry(lane.node()).or_default().push(position);
    }
    for mut positions in parts.into_values() {
        builder.spend(builder.program.nodes.len() + 16 * positions.len())?;
        let after = after(&builder.program);
        positions.sort_by_key(|&position| after[position]);
        let [h, next] = [before, after].map(|lanes| pick(lanes, positions.iter().copied()));
        let Some(Recognised { cell, x, state, next }) = find(builder, &h, &next)? else { continue };
        let result = builder.apply(Op::Cell(cell), vec![x, state])?;
        builder.replace(&next.into_iter().zip(result).collect())?;
    }
    Ok(())
}

/// A cell, its input, and its whole state before and after a step.
pub struct Recognised {
    pub cell: Cell,
    pub x: Vector,
    pub state: Vector,
    pub next: Vector,
}

/// The cell that takes `h` to `next`, if there is one.
pub fn find(builder: &mut Builder, h: &[Lane], next: &[Lane]) -> Result<Option<Recognised>> {
    let graph = &builder.program;
    let matcher = Matcher { graph, h };
    let found = matcher.lstm(next).or_else(|| matcher.gru(next)).or_else(|| matcher.rnn(next));
    let Some(found) = found else { return Ok(None) };

    let x = found.inputs(h);
    // Peepholes read the new `c`, which a cell cannot take as its input.
    let circular =
        graph.needed(&x).iter().any(|&id| found.next.iter().any(|l| l.node() == Some(id)));
    let repeats = next.iter().collect::<HashSet<_>>().len() < next.len();
    if x.is_empty() || circular || repeats {
        return Ok(None);
    }
    if let Some(id) = next[0].node() {
        builder.origin = graph.nodes[id].origin.clone();
    }
    builder.spend((found.gates.len() * h.len()).saturating_mul(x.len() + h.len()))?;
    let cell = found.cell(&builder.program, &x, h);
    Ok(Some(Recognised { cell, x, state: found.state, next: found.next }))
}

/// A gate before its activation: a constant, plus some rows of dense layers.
#[derive(Clone, Default)]
struct Affine {
    /// Each dense layer's operand, and the lanes of its result that are used.
    products: Vec<(Vector, Vector)>,
    constants: Vec<Vec<f32>>,
    /// What a GRU's reset gate multiplies after the product.
    gated: Option<Box<Affine>>,
}

impl Affine {
    fn reads(&self) -> impl Iterator<Item = &Lane> {
        self.products.iter().flat_map(|(operand, _)| operand)
    }
}

struct Found {
    kind: CellKind,
    /// In ONNX order.
    gates: Vec<Affine>,
    activations: Vec<Activation>,
    reset_before: bool,
    state: Vector,
    next: Vector,
}

impl Found {
    /// What the gates read besides `h`.
    fn inputs(&self, h: &[Lane]) -> Vector {
        let mut seen: HashSet<Lane> = h.iter().copied().collect();
        self.gates
            .iter()
            .flat_map(Affine::reads)
            .copied()
            .filter(|&lane| seen.insert(lane))
            .collect()
    }

    fn cell(&self, graph: &Program, x: &[Lane], h: &[Lane]) -> Cell {
        let columns: HashMap<Lane, usize> = x.iter().chain(h).copied().zip(0..).collect();
        let (inputs, hidden, rows) = (x.len(), h.len(), self.gates.len() * h.len());
        let (mut w, mut r, mut b) =
            (vec![0.0; rows * inputs], vec![0.0; rows * hidden], vec![0.0; 2 * rows]);
        let mut is_biased = false;
        for (gate, affine) in self.gates.iter().enumerate() {
            let gated = affine.gated.iter().map(|gated| (&**gated, true));
            for (affine, is_gated) in [(affine, false)].into_iter().chain(gated) {
                let bias = |recurrent: bool| usize::from(recurrent) * rows + gate * hidden;
                for constant in &affine.constants {
                    b[bias(is_gated)..]
                        .iter_mut()
                        .zip(constant)
                        .for_each(|(sum, value)| *sum += value);
                }
                for (operand, result) in &affine.products {
                    let node = result[0].node().map(|id| &graph.nodes[id].op);
                    let Some(Op::Dense(dense)) = node else { unreachable!("products are dense") };
                    is_biased |= dense.bias.is_some();
                    let columns: Vec<usize> = operand.iter().map(|lane| columns[lane]).collect();
                    // The two biases stay apart, as in PyTorch. Outside a GRU's reset, only their sum counts.
                    let outside = self.kind == CellKind::Gru && gate == 2 && !self.reset_before;
                    let recurrent = is_gated || !outside && columns.iter().all(|&c| c >= inputs);
                    for (unit, lane) in result.iter().enumerate() {
                        let (row, output) = (gate * hidden + unit, lane.index() % dense.outputs());
                        let weights = &dense.weights[output * dense.inputs..];
                        for (&column, weight) in columns.iter().zip(weights) {
                            match column.checked_sub(inputs) {
                                None => w[row * inputs + column] += weight,
                                Some(column) => r[row * hidden + column] += weight,
                            }
                        }
                        b[bias(recurrent) + unit] += dense.bias.as_ref().map_or(0.0, |b| b[output]);
                    }
                }
            }
        }
        Cell {
            kind: self.kind,
            inputs,
            hidden,
            w: w.into(),
            r: r.into(),
            b: (is_biased || b.iter().any(|&value| value != 0.0)).then(|| b.into()),
            spelled: true,
            stored: None,
            peepholes: None,
            activations: self.activations.clone(),
            clip: None,
            reset_before: self.reset_before,
            input_forget: false,
        }
    }
}

/// A sum of products: each product's factors, sorted, and its coefficient.
type Polynomial = BTreeMap<Vec<Vector>, i32>;

struct Matcher<'a> {
    graph: &'a Program,
    h: &'a [Lane],
}

impl Matcher<'_> {
    fn view(&self, lanes: &[Lane]) -> Option<(Op, Vec<Vector>)> {
        Builder::elementwise(self.graph, lanes)
    }

    /// The row of a dense layer's operand that all of `lanes` are computed from.
    fn product(&self, lanes: &[Lane]) -> Option<Vector> {
        let node = &self.graph.nodes[source(lanes)?];
        let Op::Dense(dense) = &node.op else { return None };
        let row = lanes[0].index() / dense.outputs();
        let in_row = lanes.iter().all(|lane| lane.index() / dense.outputs() == row);
        in_row.then(|| node.args[0][row * dense.inputs..][..dense.inputs].to_vec())
    }

    fn activated(&self, lanes: &[Lane]) -> Option<(Activation, Vector)> {
        let (Op::Map(Map::Activation(f)), mut args) = self.view(lanes)? else { return None };
        Some((f, args.pop()?))
    }

    /// `lanes` as a list of terms, through additions at most `depth` deep.
    fn terms(&self, lanes: &[Lane], depth: usize) -> Vec<Vector> {
        match self.view(lanes) {
            Some((Op::Zip(Binary::Add), args)) if depth > 0 => {
                args.iter().flat_map(|arg| self.terms(arg, depth - 1)).collect()
            }
            _ => vec![lanes.to_vec()],
        }
    }

    /// The affine terms of a sum, and the others.
    fn split(&self, lanes: &[Lane]) -> (Affine, Vec<Vector>) {
        let (mut affine, mut others) = (Affine::default(), Vec::new());
        for term in self.terms(lanes, 4) {
            match (constants(&term), self.product(&term)) {
                (Some(values), _) if values.iter().all(|v| v.is_finite()) => {
                    affine.constants.push(values)
                }
                (_, Some(operand)) => affine.products.push((operand, term)),
                _ => others.push(term),
            }
        }
        (affine, others)
    }

    fn affine(&self, lanes: &[Lane]) -> Option<Affine> {
        let (affine, others) = self.split(lanes);
        others.is_empty().then_some(affine)
    }

    fn reads_h(&self, affine: &Affine) -> bool {
        affine.reads().any(|lane| *lane == self.h[0])
    }

    /// An activation of an affine function of `h` and other things.
    fn gate(&self, lanes: &[Lane]) -> Option<(Activation, Affine)> {
        let (activation, sum) = self.activated(lanes)?;
        Some((activation, self.affine(&sum).filter(|affine| self.reads_h(affine))?))
    }

    /// `lanes` multiplied out, through operations at most `depth` deep.
    fn polynomial(&self, lanes: &[Lane], depth: usize) -> Polynomial {
        let (binary, args) = match self.view(lanes) {
            _ if lanes.iter().all(|lane| lane.value() == Some(1.0)) => return [(vec![], 1)].into(),
            Some((Op::Zip(binary @ (Binary::Add | Binary::Sub | Binary::Mul)), args))
                if depth > 0 =>
            {
                (binary, args)
            }
            _ => return [(vec![lanes.to_vec()], 1)].into(),
        };
        let [a, b] = [&args[0], &args[1]].map(|arg| self.polynomial(arg, depth - 1));
        let mut result = Polynomial::new();
        let mut add = |mut factors: Vec<Vector>, coefficient| {
            factors.sort();
            *result.entry(factors).or_default() += coefficient;
        };
        if binary == Binary::Mul {
            for (a, m) in &a {
                b.iter().for_each(|(b, n)| add([&a[..], b].concat(), m * n));
            }
        } else {
            let sign = if binary == Binary::Sub { -1 } else { 1 };
            a.into_iter().for_each(|(factors, n)| add(factors, n));
            b.into_iter().for_each(|(factors, n)| add(factors, sign * n));
        }
        result.retain(|_, coefficient| *coefficient != 0);
        result
    }

    /// Both orders of the two factors of `lanes`.
    fn factors(&self, lanes: &[Lane]) -> Vec<[Vector; 2]> {
        match self.view(lanes) {
            Some((Op::Zip(Binary::Mul), f)) => {
                vec![[f[0].clone(), f[1].clone()], [f[1].clone(), f[0].clone()]]
            }
            _ => Vec::new(),
        }
    }

    fn found(
        &self,
        kind: CellKind,
        gates: Vec<Affine>,
        activations: Vec<Activation>,
        next: &[Lane],
    ) -> Found {
        Found {
            kind,
            gates,
            activations,
            reset_before: false,
            state: self.h.to_vec(),
            next: next.to_vec(),
        }
    }

    /// `h' = f(W x + R h + b)`
    fn rnn(&self, next: &[Lane]) -> Option<Found> {
        // A sigmoid of a dense layer is a head, with a second input that looks like state.
        let (f, gate) = self.gate(next).filter(|(f, _)| *f != Activation::Sigmoid)?;
        Some(self.found(CellKind::Rnn, vec![gate], vec![f], next))
    }

    /// `h' = o * h(c')`, where `c' = f * c + i * g`
    fn lstm(&self, next: &[Lane]) -> Option<Found> {
        self.factors(next).into_iter().find_map(|[o, squashed]| {
            let ((f_o, o), (squash, c_next)) = (self.gate(&o)?, self.activated(&squashed)?);
            let [a, b] = &self.terms(&c_next, 1)[..] else { return None };
            let gated = |term| {
                let split = |[gate, other]: [Vector; 2]| Some((self.gate(&gate)?, other));
                self.factors(term).into_iter().filter_map(split).filter(|((f, _), _)| *f == f_o)
            };
            [(a, b), (b, a)].into_iter().find_map(|(kept, written)| {
                let ((_, forget), c) = gated(kept).find(|(_, c)| self.gate(c).is_none())?;
                let (input, (f_g, g)) =
                    gated(written).find_map(|((_, i), g)| Some((i, self.gate(&g)?)))?;
                let gates = vec![input, o.clone(), forget, g];
                let mut found = self.found(CellKind::Lstm, gates, vec![f_o, f_g, squash], next);
                found.state.extend(c);
                found.next.extend(&c_next);
                Some(found)
            })
        })
    }

    /// `h' = n - z * n + z * h`
    fn gru(&self, next: &[Lane]) -> Option<Found> {
        let blend = self.polynomial(next, 3);
        let n = &blend.keys().find(|factors| factors.len() == 1)?[0];
        let z = blend.keys().flatten().find(|factor| *factor != n && *factor != self.h)?;
        let sorted = |a: &[Lane], b: &[Lane]| vec![a.min(b).to_vec(), a.max(b).to_vec()];
        if blend != [(vec![n.clone()], 1), (sorted(z, n), -1), (sorted(z, self.h), 1)].into() {
            return None;
        }
        let ((f, update), (g, sum)) = (self.gate(z)?, self.activated(n)?);
        let reset = |lanes: &[Lane]| self.gate(lanes).filter(|gate| gate.0 == f).map(|gate| gate.1);
        let (mut candidate, others) = self.split(&sum);
        if candidate.reads().any(|lane| self.h.contains(lane)) {
            return None;
        }
        let r = match &others[..] {
            // n = g(W x + r * (R h))
            [gated] => self.factors(gated).into_iter().find_map(|[r, product]| {
                let product =
                    self.affine(&product).filter(|p| p.products.iter().all(|p| p.0 == self.h))?;
                candidate.gated = Some(Box::new(product));
                reset(&r)
            })?,
            // n = g(W x + R (r * h))
            [] => candidate.products.iter_mut().find_map(|(operand, _)| {
                let [r, _] = self.factors(operand).into_iter().find(|[_, h]| h == self.h)?;
                let r = reset(&r)?;
                *operand = self.h.to_vec();
                Some(r)
            })?,
            _ => return None,
        };
        let found = self.found(CellKind::Gru, vec![update, r, candidate], vec![f, g], next);
        Some(Found { reset_before: others.is_empty(), ..found })
    }
}
