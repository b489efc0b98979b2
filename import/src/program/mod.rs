//! The typed program: what a model does with one step's input and its state.
//!
//! A [`Program`] is a data-flow graph of whole-tensor operations. Lowering builds it, each pass
//! rewrites it, and [`verify`](Program::verify) checks it after every pass. The last two passes lay
//! it out as [`Function`]s: instructions on views of memory, which the evaluator runs and the
//! emitter prints.

mod build;
mod clock;
mod display;
mod format;
mod function;
mod lane;
mod verify;

use std::sync::Arc;

pub use build::Builder;
pub use clock::{Clock, End, gcd};
pub use format::{Bounds, Format, MEMORY_SCALE};
pub use function::{Action, Buffer, Function, Home, Instruction, Loop, View};
pub use lane::{Lane, Vector, argsort, constants, inverse, period, pick, source};

use crate::ops::{Binary, Cell, Integer, Op, Placement};

/// An operation, and the value that it gives.
#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub args: Vec<Vector>,
    /// Rows, and the values in each.
    pub shape: [usize; 2],
    /// The format of each value. Empty if all are `f32`.
    pub formats: Vec<Format>,
    /// The node of the file that it came from, for messages.
    pub origin: Arc<str>,
}

impl Node {
    pub fn width(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    pub fn format(&self, index: usize) -> Format {
        self.formats.get(index).copied().unwrap_or(Format::F32)
    }

    /// Whether it gives integers.
    pub fn is_integer(&self) -> bool {
        !self.formats.is_empty()
    }

    /// The form in integers of its operation, if that has both and this is the one that runs.
    pub fn integer(&self) -> Option<&dyn Integer> {
        self.op.operator()?.integer().filter(|_| self.is_integer())
    }

    pub fn lens(&self) -> Vec<usize> {
        self.args.iter().map(Vec::len).collect()
    }

    /// Whether it computes what `other` does.
    pub fn same(&self, other: &Self) -> bool {
        self.shape == other.shape && self.args == other.args && self.op == other.op
    }
}

/// Values that are carried from each step to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// Its values before the first step. Constant, once lowering is done.
    pub initial: Vector,
    /// What a step writes to it: all of it, or a ring's new frame.
    pub next: Vector,
    /// The steps that write to it.
    pub clock: Clock,
    /// Whether it is a ring of past frames, the newest first.
    pub ring: bool,
    /// A ring goes on turning when its clock has ended, and takes frames of this value.
    pub fill: Option<f32>,
}

impl Slot {
    /// The number of frames in a ring.
    pub fn depth(&self) -> usize {
        self.initial.len() / self.next.len()
    }
}

/// An input, an output or a state, as the file names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Port {
    pub name: String,
    pub lanes: Vector,
    /// The shape of one step, with all the file's axes.
    pub shape: Vec<usize>,
    pub time_axis: Option<usize>,
}

/// A whole model. A step writes to the slots, and the outputs are then computed from the slots.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Each reads only nodes before it.
    pub nodes: Vec<Node>,
    pub slots: Vec<Slot>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The file's state inputs, as lanes of the slots.
    pub states: Vec<Port>,
    /// The whole state, in the order of `State::read`. Firmware may have stored states in that
    /// order, so it is fixed early, and no later pass changes it.
    pub memory: Vector,
    /// The steps that bring a new output, if not all do.
    pub ready: Option<Clock>,
}

impl Program {
    /// All the lanes of a node.
    pub fn result(&self, node: usize) -> Vector {
        Lane::of(node, 0..self.nodes[node].width())
    }

    /// The node whose result is exactly `lanes`.
    pub fn whole(&self, lanes: &[Lane]) -> Option<usize> {
        let id = lanes.first()?.node().filter(|&id| self.nodes[id].width() == lanes.len())?;
        (0..).zip(lanes).all(|(index, &lane)| lane == Lane::new(id, index)).then_some(id)
    }

    pub fn format(&self, lane: Lane) -> Format {
        lane.node().map_or(Format::F32, |id| self.nodes[id].format(lane.index()))
    }

    pub fn formats(&self, lanes: &[Lane]) -> Vec<Format> {
        lanes.iter().map(|&lane| self.format(lane)).collect()
    }

    /// Whether any of it computes in integers.
    pub fn has_integers(&self) -> bool {
        self.nodes.iter().any(Node::is_integer)
    }

    /// The format of the first value in `slot`. Only in an LSTM's do others have another type.
    pub fn slot_format(&self, slot: usize) -> Format {
        self.reader(slot).map_or(Format::F32, |id| self.nodes[id].format(0))
    }

    /// The slot that `lane` is read from, as the step before left it.
    pub fn slot_of(&self, lane: Lane) -> Option<usize> {
        if let Op::State(slot) = self.nodes[lane.node()?].op { Some(slot) } else { None }
    }

    /// The node that reads `slot`.
    pub fn reader(&self, slot: usize) -> Option<usize> {
        self.nodes.iter().position(|node| node.op == Op::State(slot))
    }

    /// Each value that `slot` starts from, and its format.
    pub fn initial(&self, slot: usize) -> impl Iterator<Item = (f32, Format)> {
        let reader = &self.nodes[self.reader(slot).expect("`State::read` reads every slot")];
        let values = self.slots[slot].initial.iter().map(|lane| lane.value().unwrap_or_default());
        values.enumerate().map(|(index, value)| (value, reader.format(index)))
    }

    /// What a lane of the state holds after a step. A ring's frames only move.
    pub fn next(&self, lane: Lane) -> Option<Lane> {
        let slot = &self.slots[self.slot_of(lane)?];
        (!slot.ring).then(|| slot.next[lane.index()])
    }

    /// What node `id` reads within a step.
    pub fn reads(&self, id: usize) -> &[Vector] {
        match self.nodes[id].op {
            Op::Latest(slot) => std::slice::from_ref(&self.slots[slot].next),
            _ => &self.nodes[id].args,
        }
    }

    /// The nodes that `lanes` need within one step, in order.
    pub fn needed<'a>(&self, lanes: impl IntoIterator<Item = &'a Lane>) -> Vec<usize> {
        self.reach(lanes, |id| self.reads(id))
    }

    /// The nodes that `lanes` need, in this step or an earlier one, in order.
    pub fn ancestors<'a>(&self, lanes: impl IntoIterator<Item = &'a Lane>) -> Vec<usize> {
        self.reach(lanes, |id| match self.nodes[id].op.slot() {
            Some(slot) => std::slice::from_ref(&self.slots[slot].next),
            None => &self.nodes[id].args,
        })
    }

    /// The nodes that the outputs and the state need.
    pub fn live(&self) -> Vec<usize> {
        let ports = self.outputs.iter().chain(&self.states).flat_map(|port| &port.lanes);
        self.ancestors(ports.chain(&self.memory))
    }

    /// The slots that those nodes read, in the order of their first readers.
    pub fn live_slots(&self) -> Vec<usize> {
        let mut seen = vec![false; self.slots.len()];
        let slots = self.live().into_iter().filter_map(|id| self.nodes[id].op.slot());
        slots.filter(|&slot| !std::mem::replace(&mut seen[slot], true)).collect()
    }

    /// The nodes that can be reached from `lanes`, if each leads to what `reads` gives.
    pub fn reach<'a, 'b>(
        &self,
        lanes: impl IntoIterator<Item = &'a Lane>,
        reads: impl Fn(usize) -> &'b [Vector],
    ) -> Vec<usize> {
        let (mut seen, mut waiting) = (vec![false; self.nodes.len()], Vec::new());
        let mut is_new = |id: &usize| !std::mem::replace(&mut seen[*id], true);
        waiting.extend(lanes.into_iter().filter_map(|lane| lane.node()).filter(&mut is_new));
        while let Some(id) = waiting.pop() {
            let read = reads(id).iter().flatten().filter_map(|lane| lane.node());
            waiting.extend(read.filter(&mut is_new));
        }
        (0..seen.len()).filter(|&id| seen[id]).collect()
    }

    /// The nodes that a step computes.
    pub fn step(&self) -> Vec<usize> {
        self.needed(self.slots.iter().flat_map(|slot| &slot.next))
    }

    /// The nodes that compute the outputs from the state.
    pub fn read_out(&self) -> Vec<usize> {
        self.needed(self.outputs.iter().flat_map(|port| &port.lanes))
    }

    /// The node that can update `slot` in place, and which of its operands the slot is.
    pub fn updater(&self, slot: usize) -> Option<(usize, usize)> {
        let id = self.whole(&self.slots[slot].next).filter(|_| !self.slots[slot].ring)?;
        let node = &self.nodes[id];
        let Placement::Over(operands) = node.op.operator()?.placement() else { return None };
        let is_slot = |&&operand: &&usize| {
            self.whole(&node.args[operand]).is_some_and(|id| self.nodes[id].op == Op::State(slot))
        };
        operands.iter().find(is_slot).map(|&operand| (id, operand))
    }

    /// The cell whose state `slot` is, if it has no batch. The slot then has the library's type.
    pub fn cell_of(&self, slot: usize) -> Option<(usize, &Cell)> {
        let (id, _) = self.updater(slot)?;
        match &self.nodes[id] {
            Node { op, shape: [1, _], .. } => Some((id, op.cell()?)),
            _ => None,
        }
    }

    /// How `slot` pools a value over time, if that is what it does, and the value.
    pub fn pools(&self, slot: usize) -> Option<(Binary, &[Lane])> {
        let Node { op: Op::Zip(binary), args, .. } =
            &self.nodes[self.whole(&self.slots[slot].next)?]
        else {
            return None;
        };
        let is_slot =
            |lanes| self.whole(lanes).is_some_and(|id| self.nodes[id].op == Op::State(slot));
        let own = args.iter().position(|arg| is_slot(arg))?;
        matches!(binary, Binary::Add | Binary::Min | Binary::Max)
            .then(|| (*binary, &args[1 - own][..]))
    }

    /// The slot that node `id` updates, if that pools a value over time.
    pub fn pooled_by(&self, id: usize) -> Option<usize> {
        let mut slots = self.nodes[id].args.iter().filter_map(|arg| self.slot_of(*arg.first()?));
        slots.find(|&slot| {
            self.whole(&self.slots[slot].next) == Some(id) && self.pools(slot).is_some()
        })
    }

    /// Whether `slot` is a sum over time.
    pub fn sums(&self, slot: usize) -> bool {
        matches!(self.pools(slot), Some((Binary::Add, _)))
    }

    /// The values in all slots.
    pub fn state_len(&self) -> usize {
        self.slots.iter().map(|slot| slot.initial.len()).sum()
    }

    /// Every clock that the program looks at.
    pub fn clocks(&self) -> impl Iterator<Item = Clock> {
        let chosen = self.nodes.iter().flat_map(|node| match &node.op {
            Op::Choose(choose) => &choose.0[..],
            _ => &[],
        });
        self.slots.iter().map(|slot| slot.clock).chain(chosen.copied()).chain(self.ready)
    }

    /// How the state counts steps, unless every step is like every other.
    pub fn timing(&self) -> Option<Timing> {
        let mut clocks = self.clocks().filter(|&clock| clock != Clock::INPUT).peekable();
        clocks.peek()?;
        let slots = self.slots.iter().map(|slot| slot.clock);
        let flush = slots.chain(self.ready).map(Clock::flush).max().unwrap_or(0);
        let lcm = |a: usize, b: usize| (a / gcd(a, b)).saturating_mul(b);
        Some(clocks.fold(Timing { warm_up: 0, period: 1, flush }, |timing, clock| {
            let grain = if let End::Input { grain, .. } = clock.end { grain } else { 1 };
            Timing {
                warm_up: timing.warm_up.max(clock.start + 1),
                period: lcm(lcm(timing.period, clock.stride), grain),
                flush,
            }
        }))
    }

    /// Every list of lanes outside the nodes, but the inputs'.
    pub fn roots(&mut self) -> impl Iterator<Item = &mut Vector> {
        let ports = self.outputs.iter_mut().chain(&mut self.states).map(|port| &mut port.lanes);
        self.slots.iter_mut().map(|slot| &mut slot.next).chain(ports).chain([&mut self.memory])
    }

    /// The program without its dead nodes and slots. Nodes keep their order, as far as they can.
    pub fn compact(&self) -> Self {
        let inputs = self.inputs.iter().filter_map(|port| port.lanes[0].node());
        let (mut order, mut numbers) = (Vec::new(), vec![None; self.nodes.len()]);
        let mut waiting: Vec<usize> = inputs.chain(self.live()).rev().collect();
        while let Some(&id) = waiting.last() {
            let mut read = self.reads(id).iter().flatten().filter_map(|lane| lane.node());
            match read.find(|&id| numbers[id].is_none()) {
                Some(earlier) => waiting.push(earlier),
                None => {
                    if numbers[id].is_none() {
                        numbers[id] = Some(order.len());
                        order.push(id);
                    }
                    waiting.pop();
                }
            }
        }
        let slots = self.live_slots();
        let slot = |old| slots.iter().position(|&slot| slot == old).expect("its reader is live");
        let mut program = Self {
            nodes: order.iter().map(|&id| self.nodes[id].clone()).collect(),
            slots: slots.iter().map(|&slot| self.slots[slot].clone()).collect(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            states: self.states.clone(),
            memory: self.memory.clone(),
            ready: self.ready,
        };
        let renumber = |lanes: &mut Vector| {
            for lane in lanes {
                if let Some(id) = lane.node().and_then(|id| numbers[id]) {
                    *lane = Lane::new(id, lane.index());
                }
            }
        };
        program.roots().for_each(renumber);
        program.inputs.iter_mut().for_each(|port| renumber(&mut port.lanes));
        for (id, node) in program.nodes.iter_mut().enumerate() {
            node.args.iter_mut().for_each(renumber);
            match &mut node.op {
                Op::Input(port) => *port = id,
                Op::State(old) | Op::Latest(old) => *old = slot(*old),
                _ => {}
            }
        }
        program
    }
}

/// What the count of steps must tell apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// After this many steps, every clock has started.
    pub warm_up: usize,
    /// After that, the clocks repeat with this period.
    pub period: usize,
    /// The steps that a flush takes.
    pub flush: usize,
}

/// The values of all `ports` together.
pub fn len(ports: &[Port]) -> usize {
    ports.iter().map(|port| port.lanes.len()).sum()
}
