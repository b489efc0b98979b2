//! The least and the greatest of some values.

use std::collections::HashSet;
use std::ops::{Index, IndexMut};

use crate::ops::Op;
use crate::program::{Lane, Program};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval(pub f64, pub f64);

impl Interval {
    pub const ALL: Self = Self(f64::NEG_INFINITY, f64::INFINITY);
    pub const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    pub fn point(value: impl Into<f64>) -> Self {
        let value = value.into();
        Self(value, value)
    }

    pub fn symmetric(reach: f64) -> Self {
        Self(-reach, reach)
    }

    /// The least interval that holds all of these.
    pub fn hull(intervals: impl IntoIterator<Item = Self>) -> Self {
        intervals.into_iter().fold(Self::EMPTY, Self::or)
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// What is left of its values once they are clamped to `limits`.
    pub fn clamped(self, limits: Self) -> Self {
        let clamp = |value: f64| value.max(limits.0).min(limits.1);
        if self.is_empty() || limits.is_empty() {
            Self::EMPTY
        } else {
            Self(clamp(self.0), clamp(self.1))
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 > self.1
    }

    pub fn holds(self, other: Self) -> bool {
        other.is_empty() || self.0 <= other.0 && other.1 <= self.1
    }

    /// The largest magnitude.
    pub fn reach(self) -> f64 {
        self.1.max(-self.0).max(0.0)
    }

    pub fn width(self) -> f64 {
        if self.0 < self.1 { self.1 - self.0 } else { 0.0 }
    }

    pub fn middle(self) -> f64 {
        self.0 / 2.0 + self.1 / 2.0
    }

    pub fn widened(self, margin: f64) -> Self {
        Self(self.0 - margin, self.1 + margin)
    }

    pub fn plus(self, other: Self) -> Self {
        let (least, most) = (self.0 + other.0, self.1 + other.1);
        if least.is_nan() || most.is_nan() { Self::ALL } else { Self(least, most) }
    }

    pub fn times(self, other: Self) -> Self {
        let product = |a: f64, b: f64| Self::point(if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
        Self::hull([self.0, self.1].map(|a| product(a, other.0).or(product(a, other.1))))
    }

    /// Its values times `gain`, plus `offset`.
    pub fn mapped(self, [gain, offset]: [f64; 2]) -> Self {
        if self.is_empty() { self } else { self.times(Self::point(gain)).plus(Self::point(offset)) }
    }
}

/// An interval for each lane of each node.
#[derive(Clone, PartialEq)]
pub struct Intervals(pub Vec<Vec<Interval>>);

impl Intervals {
    pub fn new(program: &Program, start: Interval) -> Self {
        Self(program.nodes.iter().map(|node| vec![start; node.width()]).collect())
    }

    /// That of `lane`, which may be a constant.
    pub fn of(&self, lane: Lane) -> Interval {
        lane.value().map_or_else(|| self[lane], Interval::point)
    }

    /// Gives each lane that only copies others, as a slot's does, the hull of all that can reach it.
    /// An infinite constant, such as the padding of a maximum, is left out: it saturates.
    pub fn follow_copies(&mut self, program: &Program, id: usize) {
        // Any frame of a ring may hold what any other has.
        let frame = program.nodes[id].shape[1];
        for lane in Lane::of(id, 0..frame) {
            let (mut waiting, mut seen, mut hull) = (vec![lane], HashSet::new(), Interval::EMPTY);
            while let Some(lane) = waiting.pop() {
                let (node, at) = (lane.node().map(|id| &program.nodes[id]), lane.index());
                match node.map(|node| (&node.op, &node.args)) {
                    _ if !seen.insert(lane) || lane.value().is_some_and(f32::is_infinite) => {}
                    Some((&(Op::State(slot) | Op::Latest(slot)), _)) => {
                        let slot = &program.slots[slot];
                        let (width, at) = (slot.next.len(), at % slot.next.len());
                        waiting.extend(
                            slot.initial[at..].iter().step_by(width).chain([&slot.next[at]]),
                        );
                        waiting.extend(slot.fill.map(Lane::from));
                    }
                    Some((Op::Choose(_), args)) => waiting.extend(args.iter().map(|arg| arg[at])),
                    _ => hull = hull.or(self.of(lane)),
                }
            }
            self.0[id][lane.index()..].iter_mut().step_by(frame).for_each(|each| *each = hull);
        }
    }
}

/// Whether the values of `op` are copies of others.
pub fn copies(op: &Op) -> bool {
    matches!(op, Op::State(_) | Op::Latest(_) | Op::Choose(_))
}

impl Index<Lane> for Intervals {
    type Output = Interval;

    fn index(&self, lane: Lane) -> &Interval {
        &self.0[lane.node().expect("it is no constant")][lane.index()]
    }
}

impl IndexMut<Lane> for Intervals {
    fn index_mut(&mut self, lane: Lane) -> &mut Interval {
        &mut self.0[lane.node().expect("it is no constant")][lane.index()]
    }
}
