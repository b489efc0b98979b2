//! Follows the gradient back through a function's instructions.
//!
//! A value has a gradient only if it depends on a layer that learns, and the loss depends on it. The
//! first is followed forward and the second backward, value by value, since buffers are reused.

use std::collections::{BTreeSet, HashSet};

use super::depends;
use super::rules::{Needs, Site};
use super::values::{Entry, Keeper, Undo, Value};
use crate::error::Result;
use crate::ops::Op;
use crate::program::{Action, Function, Home, Instruction, Program, View};

/// A function, and the way back through it.
#[derive(Clone)]
pub struct Sweep {
    pub function: Function,
    /// What it puts on the tape.
    pub entries: Vec<Entry>,
    /// The entries that return the state to what it was before the step.
    pub undone: Vec<Undo>,
    /// The instructions that the gradient meets, the first first.
    pub crossings: Vec<Crossing>,
    /// Whether each of the function's results takes a gradient.
    pub seeds: Vec<bool>,
}

#[derive(Clone)]
pub struct Crossing {
    pub line: usize,
    /// Which operands take a gradient. A copy has one.
    pub takes: Vec<bool>,
    /// What its rule needs. With no rule, an operation only drops its gradient.
    pub rule: Option<Needs>,
    /// Where the rule finds the operands that it needs, and then the result.
    pub values: Vec<Option<Value>>,
    /// The copies that bring together those that are not on the tape.
    pub gather: Function,
}

/// Some values of a function's buffers, and all those of some slots.
struct Marks<'a> {
    buffers: Vec<Vec<bool>>,
    slots: &'a [bool],
}

impl Marks<'_> {
    fn any(&self, home: Home, mut places: impl Iterator<Item = usize>) -> bool {
        match home {
            Home::Scratch(buffer) => places.any(|at| self.buffers[buffer][at]),
            Home::State { slot, .. } | Home::Frame { slot, .. } => self.slots[slot],
            _ => false,
        }
    }

    fn set(&mut self, home: Home, places: impl Iterator<Item = usize>, mark: bool) {
        if let Home::Scratch(buffer) = home {
            places.for_each(|at| self.buffers[buffer][at] = mark);
        }
    }
}

fn span(view: View) -> std::ops::Range<usize> {
    view.start..view.start + view.len
}

/// The places that an instruction writes, and those that it reads of its first input.
fn places(instruction: &Instruction) -> [Vec<usize>; 2] {
    let (y, x) = (instruction.output, instruction.inputs.first());
    let start = x.map_or(0, |x| x.start);
    let points: Vec<[usize; 2]> = match instruction.action {
        Action::Table(ref entries) => entries.clone(),
        Action::Strided { to, from, loops: [outer, inner] } => {
            let point = |m: isize, n: isize| {
                let to = to.wrapping_add_signed(m * outer.to + n * inner.to);
                [to, from.wrapping_add_signed(m * outer.from + n * inner.from)]
            };
            let row = |m| (0..inner.count as isize).map(move |n| point(m, n));
            (0..outer.count as isize).flat_map(row).collect()
        }
        _ => return [span(y).collect(), x.into_iter().flat_map(|&x| span(x)).collect()],
    };
    [(0, y.start), (1, start)]
        .map(|(side, start)| points.iter().map(|at| start + at[side]).collect())
}

/// The view of each operand of an operation. One that it overwrites is its output.
pub fn operands(program: &Program, instruction: &Instruction) -> Vec<View> {
    let mut views = instruction.inputs.clone();
    if let Action::Apply { node, over: Some(over) } = instruction.action {
        views.insert(over.min(views.len()), instruction.output);
        views.resize(program.nodes[node].args.len(), instruction.output);
    }
    views
}

impl Sweep {
    /// `affected` nodes depend on those that `learn`. A step is given the slots that the head reads,
    /// if they are to be `rewound` with it.
    pub fn new(
        program: &Program,
        function: Function,
        [affected, learn]: [&[bool]; 2],
        rewound: Option<&[usize]>,
    ) -> Result<Self> {
        let slots =
            (0..program.slots.len()).map(|slot| depends(affected, &program.slots[slot].next));
        let slots: Vec<bool> = slots.collect();
        let unmarked = || Marks {
            buffers: function.buffers.iter().map(|buffer| vec![false; buffer.len]).collect(),
            slots: &slots,
        };
        let partial = partial_writes(program, &function);

        let (mut depend, mut takes) = (unmarked(), Vec::new());
        for (line, instruction) in function.instructions.iter().enumerate() {
            let [written, read] = places(instruction);
            let (operands, result) = match (&instruction.action, instruction.inputs.first()) {
                (&Action::Apply { node, .. }, _) => {
                    let args = program.nodes[node].args.iter();
                    (args.map(|lanes| depends(affected, lanes)).collect(), affected[node])
                }
                (_, x) => {
                    let source = x.is_some_and(|x| depend.any(x.home, read.into_iter()));
                    (vec![source], source)
                }
            };
            if result || !partial.contains(&line) {
                depend.set(instruction.output.home, written.into_iter(), result);
            }
            takes.push(operands);
        }

        let (mut matter, mut crossings) = (unmarked(), Vec::new());
        let seeds: Vec<bool> =
            function.results.iter().map(|&y| depend.any(y.home, span(y))).collect();
        for (&y, _) in function.results.iter().zip(&seeds).filter(|seed| *seed.1) {
            matter.set(y.home, span(y), true);
        }
        for (line, takes) in takes.into_iter().enumerate().rev() {
            let instruction = &function.instructions[line];
            let ([written, read], home) = (places(instruction), instruction.output.home);
            if !matter.any(home, written.iter().copied()) {
                continue;
            }
            let (mut rule, mut is_in_place) = (None, false);
            if let Action::Apply { node, over } = instruction.action {
                is_in_place = over.is_some();
                // Whatever wrote the operand drops this gradient.
                if is_in_place && !affected[node] {
                    continue;
                }
                let views = operands(program, instruction);
                if affected[node] {
                    let site = Site::probe(program, instruction, &takes, learn[node]);
                    rule = Some(site.needs(&program.nodes[node], rewound.is_some())?);
                }
                // A cell's rule spreads the gradient over all of its state.
                if is_in_place && matches!(program.nodes[node].op, Op::Cell(_)) {
                    matter.set(home, written.iter().copied(), true);
                }
                for (&x, _) in views.iter().zip(&takes).filter(|operand| *operand.1) {
                    matter.set(x.home, span(x), true);
                }
            } else if takes[0] {
                matter.set(instruction.inputs[0].home, read.into_iter(), true);
            }
            if !is_in_place && !partial.contains(&line) {
                matter.set(home, written.into_iter(), false);
            }
            let (values, gather) = Default::default();
            crossings.push(Crossing { line, takes, rule, values, gather });
        }
        crossings.reverse();

        let mut keeper = Keeper::new(program, &function, rewound);
        crossings.iter_mut().try_for_each(|crossing| keeper.provide(crossing))?;
        let (entries, undone) = keeper.finish();
        Ok(Self { function, entries, undone, crossings, seeds })
    }

    /// The slots that the function reads.
    pub fn slots_read(&self) -> Vec<usize> {
        let inputs = self.function.instructions.iter().flat_map(|instruction| &instruction.inputs);
        let slot = |view: &View| match view.home {
            Home::State { slot, .. } | Home::Frame { slot, .. } => Some(slot),
            _ => None,
        };
        let slots: BTreeSet<usize> =
            inputs.chain(&self.function.results).filter_map(slot).collect();
        slots.into_iter().collect()
    }

    /// The nodes that have a rule, and what it needs.
    pub fn rules(&self) -> impl Iterator<Item = (usize, &Needs)> {
        self.crossings.iter().filter_map(|crossing| {
            Some((self.function.instructions[crossing.line].node?, crossing.rule.as_ref()?))
        })
    }

    /// The views that have a gradient.
    pub fn gradients<'a>(&'a self, program: &'a Program) -> impl Iterator<Item = View> {
        let crossed = self.crossings.iter().flat_map(|Crossing { line, takes, .. }| {
            let instruction = &self.function.instructions[*line];
            let taking = operands(program, instruction).into_iter().zip(takes).filter(|x| *x.1);
            taking.map(|x| x.0).chain([instruction.output])
        });
        crossed.chain(self.function.results.iter().zip(&self.seeds).filter(|y| *y.1).map(|y| *y.0))
    }
}

/// The copies that replace a value only at some of the steps that have it: those of a choice.
fn partial_writes(program: &Program, function: &Function) -> HashSet<usize> {
    let lines = function.instructions.iter().enumerate();
    let choices = lines.filter(|(_, instruction)| {
        instruction.node.is_some_and(|id| matches!(program.nodes[id].op, Op::Choose(_)))
    });
    let is_partial = |(_, instruction): &(usize, &Instruction)| {
        let first = function.instructions.iter().find(|first| first.node == instruction.node);
        first.is_some_and(|first| first.clock != instruction.clock)
    };
    choices.filter(is_partial).map(|(line, _)| line).collect()
}
