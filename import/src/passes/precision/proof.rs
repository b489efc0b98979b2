//! What is known of each value without running the model.
//!
//! Take `y = tanh(min(w x, 2))`, with `w = 3` and `x` from -5 to 5. Forwards, interval arithmetic
//! proves that `w x` lies in -15 to 15. Backwards, `tanh` is flat below -8 and the minimum above 2, so
//! only -8 to 2 of `w x` is needed, and a range may end there. In a quantised file each activation
//! is clamped, so these alone give every range.
//!
//! State makes cycles. Both searches start by knowing nothing, and each round can only learn more, so
//! it is safe to stop at any round.

use std::sync::Arc;

use elman::activation::Activation;

use super::interval::{Interval, Intervals, copies};
use super::products::{convolution, matrices};
use crate::ops::{Binary, Map, Op, Pooling, Reduce};
use crate::program::{Lane, Node, Program, Vector, constants, source};

/// A round takes what is known through one more slot.
const ROUNDS: usize = 32;

/// Where `tanh` and the sigmoid are flat, to far less than a step of their integers.
pub const TANH: Interval = Interval(-8.0, 8.0);
pub const SIGMOID: Interval = Interval(-16.0, 16.0);

/// The operand that `node` only scales and shifts, and for each value the gain and the offset.
pub fn affine(node: &Node) -> Option<(&[Lane], Vec<[f64; 2]>)> {
    let Op::Zip(binary) = node.op else { return None };
    let signal = usize::from(constants(&node.args[1]).is_none());
    let each = |value: f32| {
        let value = f64::from(value);
        let map = match (binary, signal) {
            (Binary::Add, _) => [1.0, value],
            (Binary::Sub, 0) => [1.0, -value],
            (Binary::Sub, _) => [-1.0, value],
            (Binary::Mul, _) => [value, 0.0],
            (Binary::Div, 0) => [value.recip(), 0.0],
            _ => return None,
        };
        map.iter().all(|value| value.is_finite()).then_some(map)
    };
    let maps = constants(&node.args[1 - signal])?.into_iter().map(each).collect::<Option<_>>()?;
    Some((&node.args[signal], maps))
}

/// If `node` only clamps its first operand, the limits for each value.
pub fn clamp(node: &Node) -> Option<Vec<Interval>> {
    let each: fn(f32) -> Interval = match node.op {
        Op::Map(Map::RELU) => return Some(vec![Interval(0.0, f64::INFINITY); node.width()]),
        Op::Zip(Binary::Max) => |least| Interval(least.into(), f64::INFINITY),
        Op::Zip(Binary::Min) => |most| Interval(f64::NEG_INFINITY, most.into()),
        _ => return None,
    };
    Some(constants(&node.args[1])?.into_iter().map(each).collect())
}

/// What each value can be, for inputs in these intervals. A sum over time has `window` steps.
pub fn proven(program: &Program, inputs: &[Interval], window: Option<usize>) -> Intervals {
    let mut known = Intervals::new(program, Interval::ALL);
    let lanes = program.inputs.iter().flat_map(|port| &port.lanes);
    lanes.zip(inputs).for_each(|(&lane, &interval)| known[lane] = interval);
    let pools: Vec<Option<usize>> =
        (0..program.nodes.len()).map(|id| program.pooled_by(id)).collect();

    let mut operands = vec![Vec::new(); program.nodes.len()];
    for _ in 0..ROUNDS {
        let mut has_learnt = false;
        for (id, node) in program.nodes.iter().enumerate() {
            if copies(&node.op) {
                known.follow_copies(program, id);
            }
            let each =
                |lanes: &[Lane]| lanes.iter().map(|&lane| known.of(lane)).collect::<Vec<_>>();
            let (slot, is_mean) = match node.op {
                Op::Mean(_) => (program.slot_of(node.args[0][0]), true),
                _ => (pools[id], false),
            };
            let pool = slot.and_then(|slot| Some((slot, program.pools(slot)?)));
            let x = match pool {
                Some((_, (_, value))) => vec![each(value)],
                None => node.args.iter().map(|arg| each(arg)).collect(),
            };
            if copies(&node.op) || x == operands[id] {
                continue;
            }
            let steps = Interval(0.0, window.map_or(f64::INFINITY, |steps| steps as f64));
            let start = |slot: usize, at: usize| {
                let start = program.slots[slot].initial[at].value().filter(|it| it.is_finite());
                start.map_or(Interval::EMPTY, Interval::point)
            };
            let over_time = |(slot, (binary, _)), at: usize| match binary {
                _ if is_mean => x[0][node.args[0][at].index()].or(Interval::point(0.0)),
                Binary::Add => x[0][at].times(steps).plus(start(slot, at)),
                _ => x[0][at].or(start(slot, at)),
            };
            known.0[id] = match pool {
                Some(pool) => (0..node.width()).map(|at| over_time(pool, at)).collect(),
                None if is_share_of_average(program, node) => x[0].clone(),
                None => result(node, &x),
            };
            (operands[id], has_learnt) = (x, true);
        }
        if !has_learnt {
            break;
        }
    }
    known
}

/// Whether `node` ends an average along time whose padding does not count. That divides by the share of
/// the window that is not padding, and so stays among the values that are averaged.
fn is_share_of_average(program: &Program, node: &Node) -> bool {
    let is_own_pool = |lanes: &Vector| {
        let pool = source(lanes).map(|id| &program.nodes[id]);
        pool.is_some_and(|pool| {
            matches!(pool.op, Op::Pool(_)) && Arc::ptr_eq(&pool.origin, &node.origin)
        })
    };
    node.op == Op::Zip(Binary::Div) && node.args.iter().all(is_own_pool)
}

/// What `node` can give for operands in `x`.
fn result(node: &Node, x: &[Vec<Interval>]) -> Vec<Interval> {
    let repeated = |row: &[Interval]| row.iter().copied().cycle().take(node.width()).collect();
    let channels = |count: usize| {
        let mut hulls = vec![Interval::EMPTY; count];
        for (at, &interval) in x.iter().flatten().enumerate() {
            hulls[at % count] = hulls[at % count].or(interval);
        }
        hulls
    };
    if let Some(conv) = convolution(node) {
        let padding =
            if conv.is_padded(&node.args) { Interval::point(0.0) } else { Interval::EMPTY };
        let x: Vec<_> =
            channels(conv.groups * conv.inputs).into_iter().map(|x| x.or(padding)).collect();
        let mut sums = Vec::new();
        for (group, matrix) in matrices(node).iter().enumerate() {
            let x = &x[group * conv.inputs..][..conv.inputs];
            for (row, weights) in matrix.weights.chunks(matrix.inputs).enumerate() {
                let bias = Interval::point(matrix.bias.as_ref().map_or(0.0, |bias| bias[row]));
                let terms = weights.iter().zip(x.iter().cycle());
                let sum = terms.fold(bias, |sum, (&weight, x)| match f64::from(weight) {
                    0.0 => sum,
                    w if w > 0.0 => sum.plus(Interval(w * x.0, w * x.1)),
                    w => sum.plus(Interval(w * x.1, w * x.0)),
                });
                sums.push(sum.clamped(conv.limits()));
            }
        }
        return repeated(&sums);
    }
    if let Some(cell) = node.op.cell().filter(|cell| cell.is_plain() && !cell.is_relu()) {
        let is_bounded =
            |at: usize| at % cell.state_len() < cell.hidden || matches!(node.op, Op::Scan(_));
        let hidden = |at| if is_bounded(at) { Interval::symmetric(1.0) } else { Interval::ALL };
        return (0..node.width()).map(hidden).collect();
    }
    match node.op {
        Op::Map(map) => x[0].iter().map(|&x| mapped(map, x)).collect(),
        Op::Zip(binary) => x[0].iter().zip(&x[1]).map(|(&a, &b)| zipped(binary, a, b)).collect(),
        Op::Reduce(Reduce { binary, len }) => {
            let fold =
                |row: &[Interval]| row[1..].iter().fold(row[0], |a, &b| zipped(binary, a, b));
            x[0].chunks(len).map(fold).collect()
        }
        Op::Pool(pool) => {
            let counts_zeros = pool.pooling == Pooling::AverageWithPadding;
            let padding = if counts_zeros { Interval::point(0.0) } else { Interval::EMPTY };
            repeated(
                &channels(pool.channels).into_iter().map(|x| x.or(padding)).collect::<Vec<_>>(),
            )
        }
        Op::Softmax(softmax) if !softmax.log => repeated(&[Interval(0.0, 1.0)]),
        Op::Normalize(norm) => repeated(&[Interval::symmetric((norm.len as f64).sqrt())]),
        _ => repeated(&[Interval::ALL]),
    }
}

fn mapped(map: Map, x: Interval) -> Interval {
    match map {
        Map::RELU => x.clamped(Interval(0.0, f64::INFINITY)),
        Map::Sin | Map::Cos => Interval::symmetric(1.0),
        Map::Pow(_) | Map::Activation(Activation::ThresholdedRelu { .. }) => Interval::ALL,
        // Each of the others turns at zero, if anywhere.
        _ => {
            let points = [x.0, x.1, 0f64.max(x.0).min(x.1)].map(|point| point as f32);
            match Op::Map(map).compute(&[points.into()], 3) {
                Ok(y) if !y.iter().any(|y| y.is_nan()) => {
                    Interval::hull(y.into_iter().map(Interval::point))
                }
                _ => Interval::ALL,
            }
        }
    }
}

fn zipped(binary: Binary, a: Interval, b: Interval) -> Interval {
    match binary {
        Binary::Add => a.plus(b),
        Binary::Sub => a.plus(Interval(-b.1, -b.0)),
        Binary::Mul => a.times(b),
        Binary::Div if b.0 > 0.0 || b.1 < 0.0 => a.times(Interval(b.1.recip(), b.0.recip())),
        Binary::Min => Interval(a.0.min(b.0), a.1.min(b.1)),
        Binary::Max => Interval(a.0.max(b.0), a.1.max(b.1)),
        Binary::PRelu => {
            let negative = a.clamped(Interval(f64::NEG_INFINITY, 0.0));
            a.clamped(Interval(0.0, f64::INFINITY)).or(negative.times(b))
        }
        Binary::Greater | Binary::Equal => Interval(0.0, 1.0),
        Binary::If => a.or(Interval::point(0.0)),
        Binary::Div | Binary::Rem => Interval::ALL,
    }
}

/// For each value, limits that it can be clamped to without changing anything that reads it.
pub fn needed(program: &Program) -> Intervals {
    let mut slots: Vec<_> =
        program.slots.iter().map(|slot| vec![Interval::ALL; slot.next.len()]).collect();
    for round in 1.. {
        let mut needs = Intervals::new(program, Interval::EMPTY);
        let ports = program.outputs.iter().chain(&program.states);
        ports.for_each(|port| need(&mut needs, &port.lanes, |_| Interval::ALL));
        for (slot, limits) in program.slots.iter().zip(&slots) {
            need(&mut needs, &slot.next, |at| limits[at]);
        }
        let mut read: Vec<_> = slots.iter().map(|slot| vec![Interval::EMPTY; slot.len()]).collect();
        for (id, node) in program.nodes.iter().enumerate().rev() {
            let own = needs.0[id].clone();
            if let Some(slot) = node.op.slot() {
                for frame in own.chunks(read[slot].len()) {
                    read[slot].iter_mut().zip(frame).for_each(|(all, &one)| *all = all.or(one));
                }
            } else if let Some(limits) = clamp(node) {
                need(&mut needs, &node.args[0], |at| own[at].clamped(limits[at]));
            } else if let Some((x, maps)) = affine(node) {
                need(&mut needs, x, |at| match maps[at] {
                    [0.0, _] => Interval::EMPTY,
                    [gain, offset] => own[at].mapped([gain.recip(), -offset / gain]),
                });
            } else {
                let limits = |at: usize| match node.op {
                    Op::Map(Map::TANH) => TANH,
                    Op::Map(Map::SIGMOID) => SIGMOID,
                    Op::Choose(_) => own[at],
                    _ => Interval::ALL,
                };
                node.args.iter().for_each(|arg| need(&mut needs, arg, limits));
            }
        }
        if read == slots || round == ROUNDS {
            return needs;
        }
        slots = read;
    }
    unreachable!("the rounds are counted")
}

fn need(needs: &mut Intervals, lanes: &[Lane], limits: impl Fn(usize) -> Interval) {
    for (at, &lane) in lanes.iter().enumerate().filter(|(_, lane)| lane.node().is_some()) {
        needs[lane] = needs[lane].or(limits(at));
    }
}
