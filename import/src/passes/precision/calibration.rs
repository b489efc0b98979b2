//! Runs the `f32` model on the recordings, and takes note of what its values do.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::interval::{Interval, Intervals, copies};
use super::moments::Moments;
use super::products;
use super::recordings::Sample;
use crate::error::Result;
use crate::eval::{Arithmetic, Evaluator, Floats};
use crate::ops::Op;
use crate::passes::Compiled;
use crate::program::{Bounds, Format, Node, Program};

pub struct Calibration {
    /// What each value was, if there are recordings.
    pub observed: Option<Intervals>,
    /// The same for all the rows, those held out too.
    pub everything: Option<Intervals>,
    /// Whether the rows that were held out went beyond the ranges that the others would give. The
    /// ranges then come from all.
    pub was_exceeded: bool,
    /// For each layer, what each of its matrices was given. Layers with the same weights share these.
    moments: HashMap<usize, Vec<Moments>>,
    twins: HashMap<usize, usize>,
}

/// Floats, which also take those notes.
struct Observer<'a> {
    /// For the rows that are calibrated on, and for those held out.
    intervals: RefCell<[Intervals; 2]>,
    moments: RefCell<HashMap<usize, Vec<Moments>>>,
    twins: &'a HashMap<usize, usize>,
    is_held_out: Cell<bool>,
}

impl Observer<'_> {
    fn note(&self, id: usize, values: &[f32]) {
        let intervals = &mut self.intervals.borrow_mut()[usize::from(self.is_held_out.get())];
        for (interval, &value) in intervals.0[id].iter_mut().zip(values) {
            if value.is_finite() {
                *interval = interval.or(Interval::point(value));
            }
        }
    }
}

impl Arithmetic for &Observer<'_> {
    type Value = f32;

    fn constant(value: f32, _: Format) -> f32 {
        value
    }

    fn apply(&self, id: usize, node: &Node, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        Floats.apply(id, node, x, y)?;
        self.note(id, y);
        let mut moments = self.moments.borrow_mut();
        if let Some(moments) = self.twins.get(&id).and_then(|first| moments.get_mut(first))
            && !self.is_held_out.get()
        {
            products::vectors(node, x, y, |matrix, vector| moments[matrix].add(vector));
        }
        Ok(())
    }
}

impl Calibration {
    /// `twins` has for each layer the first one with its weights.
    pub fn new(floats: &Compiled, twins: HashMap<usize, usize>, sample: &Sample) -> Result<Self> {
        let program = &floats.program;
        let start = |&id: &usize| {
            let (node, is_seen) = (&program.nodes[id], !sample.is_empty());
            let vectors = sample.len() * node.shape[0];
            let matrices = products::matrices(node).into_iter();
            (
                id,
                matrices
                    .map(|it| Moments::new(it.inputs, if is_seen { vectors } else { 0 }))
                    .collect(),
            )
        };
        let firsts = twins.iter().filter(|(id, first)| id == first).map(|(id, _)| id);
        let nothing = Intervals::new(program, Interval::EMPTY);
        let observer = Observer {
            intervals: RefCell::new([nothing.clone(), nothing]),
            moments: RefCell::new(firsts.map(start).collect()),
            twins: &twins,
            is_held_out: Cell::new(false),
        };
        let mut stream = Evaluator::new(floats, &observer);
        for mut rows in sample.split() {
            stream.reset();
            loop {
                let row = rows.next();
                if let Some((mut row, is_held_out)) = row {
                    observer.is_held_out.set(is_held_out);
                    for (id, port) in program.inputs.iter().enumerate() {
                        observer.note(id, row.split_off(..port.lanes.len()).unwrap_or_default());
                    }
                }
                if !stream.advance(row.map(|row| row.0))? {
                    break;
                }
                if stream.ready() {
                    stream.output()?;
                }
            }
        }
        let Observer { intervals, moments, .. } = observer;
        let ([observed, held_out], moments) = (intervals.into_inner(), moments.into_inner());
        let was_exceeded = exceeds(program, &held_out, &observed);
        let mut everything = held_out;
        let pairs = everything.0.iter_mut().flatten().zip(observed.0.iter().flatten());
        pairs.for_each(|(all, &observed)| *all = all.or(observed));
        let observed = if was_exceeded { everything.clone() } else { observed };
        let [observed, everything] = [observed, everything].map(|intervals| {
            let mut intervals = Some(intervals).filter(|_| !sample.is_empty())?;
            let ids = (0..program.nodes.len()).filter(|&id| copies(&program.nodes[id].op));
            ids.for_each(|id| intervals.follow_copies(program, id));
            Some(intervals)
        });
        Ok(Self { observed, everything, was_exceeded, moments, twins })
    }

    /// The first layer that has the weights of layer `id`.
    pub fn first_twin(&self, id: usize) -> usize {
        self.twins[&id]
    }

    pub fn has_twins(&self, id: usize) -> bool {
        self.twins.values().filter(|&&first| first == self.twins[&id]).count() > 1
    }

    pub fn moments(&self, id: usize) -> &[Moments] {
        &self.moments[&self.twins[&id]]
    }
}

/// Whether `held_out` goes beyond the headroom of `observed`, in some input or in some node's result.
fn exceeds(program: &Program, held_out: &Intervals, observed: &Intervals) -> bool {
    let headroom = f64::from(Bounds::HEADROOM);
    program.nodes.iter().zip(held_out.0.iter().zip(&observed.0)).any(|(node, (new, old))| {
        if let Op::Input(_) = node.op {
            let allowed = |old: &Interval| old.widened((headroom - 1.0) / 2.0 * old.width());
            return new.iter().zip(old).any(|(&new, old)| !allowed(old).holds(new));
        }
        let [new, old] = [new, old].map(|all| Interval::hull(all.iter().copied()).reach());
        new > headroom * old
    })
}
