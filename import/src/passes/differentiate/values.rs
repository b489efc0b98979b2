//! Where the backward pass finds the values that its rules read.
//!
//! The window and the constants are at hand. So are the frames of a ring, if the tape keeps each
//! frame that it drops and the backward pass puts those back: a convolution then costs one frame a
//! step, and not one for each tap. Any other value goes on the tape, once.

use std::collections::{BTreeSet, HashMap};

use super::sweep::{Crossing, operands};
use crate::error::Result;
use crate::ops::Op;
use crate::passes::views::Request;
use crate::passes::{Log, lay_out};
use crate::program::{Action, Clock, Function, Home, Lane, Program, Vector, View};

/// Values that go on the tape together.
#[derive(Clone)]
pub struct Entry {
    /// The instruction that they are pushed next to.
    pub line: usize,
    pub moment: Moment,
    pub views: Vec<View>,
    pub len: usize,
    /// As an instruction's.
    pub clock: Clock,
    pub after_end: bool,
    lanes: Vector,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    Before,
    /// The operation itself writes them.
    During,
    After,
}

#[derive(Clone, Copy)]
pub enum Value {
    /// In the entry with this number, from `start`.
    Taped { entry: usize, start: usize },
    /// This result of the crossing's copies.
    Gathered(usize),
}

/// An entry that has what a step's write to a slot replaced.
#[derive(Clone, Copy)]
pub struct Undo {
    pub entry: usize,
    /// Whether it is put back before the step's rules run, since they read the slot as it was.
    pub is_early: bool,
    /// Whether only the head reads the slot, and so only a loss at each step needs it.
    pub is_for_head: bool,
}

pub struct Keeper<'a> {
    program: &'a Program,
    function: &'a Function,
    /// In a step, the slots that the head reads.
    rewound: Option<&'a [usize]>,
    /// For each slot, whether it is a ring that the step reads only before it pushes to it.
    is_early: Vec<bool>,
    /// Where the newest frames of the other rings have each lane.
    newest: HashMap<Lane, (usize, usize)>,
    rings_read: BTreeSet<usize>,
    entries: Vec<Entry>,
    undone: Vec<Undo>,
}

impl<'a> Keeper<'a> {
    pub fn new(program: &'a Program, function: &'a Function, rewound: Option<&'a [usize]>) -> Self {
        let step = program.step();
        let reads = |op: Op| step.iter().any(|&id| program.nodes[id].op == op);
        let is_early = (0..program.slots.len()).map(|slot| {
            program.slots[slot].ring && reads(Op::State(slot)) && !reads(Op::Latest(slot))
        });
        let is_early: Vec<bool> = is_early.collect();
        let mut newest = HashMap::new();
        for (slot, ring) in program.slots.iter().enumerate() {
            if ring.ring && !is_early[slot] {
                newest.extend(ring.next.iter().enumerate().map(|(at, &lane)| (lane, (slot, at))));
            }
        }
        let (rings_read, entries, undone) = Default::default();
        let mut keeper =
            Self { program, function, rewound, is_early, newest, rings_read, entries, undone };
        for &slot in rewound.unwrap_or_default().iter().filter(|&&slot| !program.slots[slot].ring) {
            let lanes = program.result(program.reader(slot).expect("every slot is read"));
            let whole = View::of(Home::State { slot, part: 0 }, lanes.len());
            let clock = program.slots[slot].clock;
            let entry = keeper.add((0, Moment::Before), clock, keeper.parts(whole), lanes);
            keeper.undone.push(Undo { entry, is_early: false, is_for_head: true });
        }
        keeper
    }

    /// Finds or keeps each value that the rule of `crossing` needs.
    pub fn provide(&mut self, crossing: &mut Crossing) -> Result<()> {
        let (program, line) = (self.program, crossing.line);
        let instruction = &self.function.instructions[line];
        let (Some(needs), Action::Apply { node, .. }) = (&crossing.rule, &instruction.action)
        else {
            return Ok(());
        };
        let (clock, result) = (instruction.clock, program.result(*node));
        let operands = program.nodes[*node].args.iter().zip(operands(program, instruction));
        let values = operands.map(|(lanes, view)| (&lanes[..view.len], view, Moment::Before));
        let values = values.chain([(&result[..], instruction.output, Moment::After)]);
        let mut wanted = Vec::new();
        for (position, (lanes, view, moment)) in values.enumerate() {
            let value =
                needs.values.contains(&position).then(|| match self.at_hand(lanes, clock) {
                    Some(lanes) => {
                        wanted.push(lanes);
                        Value::Gathered(wanted.len() - 1)
                    }
                    None => self.taped(lanes, clock).unwrap_or_else(|| {
                        let entry =
                            self.add((line, moment), clock, self.parts(view), lanes.to_vec());
                        Value::Taped { entry, start: 0 }
                    }),
                });
            crossing.values.push(value);
        }
        if needs.records > 0 {
            let entry = self.add((line, Moment::During), clock, Vec::new(), Vec::new());
            self.entries[entry].len = needs.records;
            crossing.values.push(Some(Value::Taped { entry, start: 0 }));
        }
        if !wanted.is_empty() {
            let request = Request { wanted, ..Request::default() };
            crossing.gather = lay_out(program, request, "backward", &mut Log::default())?;
        }
        Ok(())
    }

    /// `lanes` of an operation at `clock` as lanes of the state, the input and constants.
    fn at_hand(&mut self, lanes: &[Lane], clock: Clock) -> Option<Vector> {
        let (program, mut rings) = (self.program, HashMap::new());
        let mut frames = |slot: usize, index: usize| {
            let reader = rings.entry(slot).or_insert_with(|| program.reader(slot));
            reader.map(|id| Lane::new(id, index))
        };
        let lane = |&lane: &Lane| match lane.node().map(|id| &program.nodes[id].op) {
            None | Some(Op::Input(_)) => Some(lane),
            _ if self.rewound.is_none() => program.slot_of(lane).map(|_| lane),
            Some(&Op::Latest(slot)) => frames(slot, lane.index()),
            Some(&Op::State(slot)) if self.is_early[slot] => frames(slot, lane.index()),
            _ => match self.newest.get(&lane) {
                Some(&(slot, index)) if program.slots[slot].clock == clock => frames(slot, index),
                _ => None,
            },
        };
        let found = lanes.iter().map(lane).collect::<Option<Vector>>()?;
        self.rings_read.extend(rings.into_keys());
        Some(found)
    }

    /// Where an entry has `lanes` already, at the steps of `clock`.
    fn taped(&self, lanes: &[Lane], clock: Clock) -> Option<Value> {
        self.entries.iter().enumerate().find_map(|(entry, known)| {
            let start = known.lanes.iter().position(|&lane| lane == lanes[0])?;
            let is_there = known.lanes[start..].starts_with(lanes);
            (is_there && [clock, Clock::ALWAYS].contains(&known.clock))
                .then_some(Value::Taped { entry, start })
        })
    }

    /// An LSTM's state is two arrays.
    fn parts(&self, view: View) -> Vec<View> {
        match view.home {
            Home::State { slot, .. }
                if let Some((_, cell)) = self.program.cell_of(slot)
                    && view.len > cell.hidden =>
            {
                (0..2).map(|part| View::of(Home::State { slot, part }, cell.hidden)).collect()
            }
            _ => vec![view],
        }
    }

    fn add(&mut self, at: (usize, Moment), clock: Clock, views: Vec<View>, lanes: Vector) -> usize {
        let ((line, moment), len) = (at, views.iter().map(|view| view.len).sum());
        self.entries.push(Entry { line, moment, views, len, clock, after_end: false, lanes });
        self.entries.len() - 1
    }

    /// All the entries, with those for the frames that rings drop.
    pub fn finish(mut self) -> (Vec<Entry>, Vec<Undo>) {
        for (line, instruction) in self.function.instructions.iter().enumerate() {
            let (Action::Push, Home::State { slot, .. }) =
                (&instruction.action, instruction.output.home)
            else {
                continue;
            };
            let is_for_head = !self.rings_read.contains(&slot);
            if !is_for_head || self.rewound.is_some_and(|slots| slots.contains(&slot)) {
                let ring = &self.program.slots[slot];
                let oldest = View::of(Home::Frame { slot, ago: ring.depth() - 1 }, ring.next.len());
                let entry =
                    self.add((line, Moment::Before), instruction.clock, vec![oldest], Vec::new());
                self.entries[entry].after_end = instruction.after_end;
                self.undone.push(Undo { entry, is_early: self.is_early[slot], is_for_head });
            }
        }
        (self.entries, self.undone)
    }
}
