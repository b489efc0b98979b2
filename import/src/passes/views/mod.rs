//! Turns data flow into instructions: puts the work in order, gives each operand a view, and copies
//! together those that do not lie together.
//!
//! Every new value gets a buffer of its own here. The pass `memory` then lets them share.

mod copies;
mod nests;
mod order;

use std::collections::HashMap;

use self::order::{Event, clocks, order};
use crate::ops::{Op, Placement};
use crate::program::{
    Action, Buffer, Clock, Format, Function, Home, Instruction, Lane, Program, Vector, View,
    constants, period, source,
};

/// What a function is to do.
#[derive(Default)]
pub struct Request {
    /// Slots, and what to write to each. For a ring that is frames to push, the oldest first.
    pub writes: Vec<(usize, Vector)>,
    /// Whether it is a step, whose writes follow their clocks and may be done in place.
    pub is_step: bool,
    /// Values to put in the caller's arrays.
    pub stores: Vec<(Home, Vector)>,
    /// Values to leave anywhere.
    pub wanted: Vec<Vector>,
    /// Values that the caller has already.
    pub given: Vec<(Home, Vector)>,
}

impl Request {
    pub fn step(program: &Program) -> Self {
        let writes = program.slots.iter().map(|slot| slot.next.clone()).enumerate().collect();
        Self { writes, is_step: true, ..Self::default() }
    }

    pub fn output(program: &Program) -> Self {
        let store = |(port, output): (usize, &crate::program::Port)| {
            (Home::Output(port), output.lanes.clone())
        };
        Self { stores: program.outputs.iter().enumerate().map(store).collect(), ..Self::default() }
    }
}

struct Scheduler<'a> {
    program: &'a Program,
    function: Function,
    /// Where each operation's result is: one view, or one for each part of a cell's state.
    places: HashMap<usize, Vec<View>>,
    slots: Vec<Vec<View>>,
    /// Lanes that are somewhere else than their node says.
    moved: HashMap<Lane, (Home, usize)>,
    /// Operands that have been copied together, and for which steps.
    gathered: HashMap<Vector, (View, Clock)>,
    /// The steps, and the node, that instructions are being added for.
    clock: Clock,
    node: Option<usize>,
}

pub fn schedule(program: &Program, request: Request) -> Function {
    let mut moved = HashMap::new();
    for (home, lanes) in &request.given {
        moved.extend(lanes.iter().enumerate().map(|(index, &lane)| (lane, (*home, index))));
    }
    let finals: Vec<&Vector> =
        request.stores.iter().map(|store| &store.1).chain(&request.wanted).collect();
    let roots = request.writes.iter().map(|write| &write.1).chain(finals.iter().copied()).flatten();
    let is_given = |id: usize| moved.contains_key(&Lane::new(id, 0));
    let mut nodes = program.reach(roots, |id| if is_given(id) { &[] } else { program.reads(id) });
    nodes.retain(|&id| !is_given(id));

    let updaters: HashMap<usize, (usize, usize)> = (0..program.slots.len())
        .filter(|_| request.is_step)
        .filter_map(|slot| program.updater(slot).map(|(id, operand)| (id, (slot, operand))))
        .collect();
    let events = order(program, &request, &nodes, &updaters);
    let reads = |event: Event| match event {
        Event::Node(id) => &program.nodes[id].args[..],
        Event::Write(write) => std::slice::from_ref(&request.writes[write].1),
    };
    let mut last_reads = HashMap::new();
    for (time, &event) in events.iter().enumerate() {
        last_reads
            .extend(reads(event).iter().flatten().filter_map(|lane| Some((lane.node()?, time))));
    }
    last_reads.extend(
        finals.iter().copied().flatten().filter_map(|lane| Some((lane.node()?, events.len()))),
    );
    let clocks = clocks(program, &request, &nodes, &updaters);

    let mut scheduler = Scheduler {
        program,
        function: Function::default(),
        places: HashMap::new(),
        slots: (0..program.slots.len()).map(|slot| parts(program, slot)).collect(),
        moved,
        gathered: HashMap::new(),
        clock: Clock::ALWAYS,
        node: None,
    };
    for (time, &event) in events.iter().enumerate() {
        // What a write is about to replace, and is read then or later, is saved first.
        let written = match event {
            Event::Node(id) => updaters.get(&id).copied(),
            Event::Write(write) => Some((request.writes[write].0, usize::MAX)),
        };
        if let Some((slot, over)) = written {
            let own = reads(event)
                .iter()
                .enumerate()
                .filter(|(operand, _)| *operand != over)
                .flat_map(|(_, lanes)| lanes.iter().enumerate());
            let stays = |position, lane: &Lane| {
                over == usize::MAX && !program.slots[slot].ring && lane.index() == position
            };
            let own = own.filter(|&(position, lane)| !stays(position, lane)).map(|(_, lane)| lane);
            let is_read_later = program
                .reader(slot)
                .and_then(|id| last_reads.get(&id))
                .is_some_and(|&last| last > time);
            let later = events[time + 1..]
                .iter()
                .flat_map(|&event| reads(event))
                .chain(finals.iter().copied());
            let later = later.take_while(|_| is_read_later).flatten();
            scheduler.save(
                own.chain(later)
                    .copied()
                    .filter(|&lane| program.slot_of(lane) == Some(slot))
                    .collect(),
            );
        }
        match event {
            Event::Node(id) => {
                (scheduler.clock, scheduler.node) =
                    (clocks.get(&id).copied().unwrap_or(Clock::ALWAYS), Some(id));
                scheduler.apply(id, updaters.get(&id).copied(), |node| last_reads[&node] == time);
            }
            Event::Write(write) => {
                let (slot, lanes) = &request.writes[write];
                scheduler.clock =
                    if request.is_step { program.slots[*slot].clock } else { Clock::ALWAYS };
                scheduler.node = None;
                scheduler.write(*slot, lanes, request.is_step);
            }
        }
    }
    (scheduler.clock, scheduler.node) = (Clock::ALWAYS, None);
    for (home, lanes) in &request.stores {
        scheduler.gather(lanes, View::of(*home, lanes.len()));
    }
    scheduler.function.results = request.wanted.iter().map(|lanes| scheduler.view(lanes)).collect();
    scheduler.function
}

impl Scheduler<'_> {
    fn push(&mut self, action: Action, inputs: Vec<View>, output: View) {
        let (clock, node) = (self.clock, self.node);
        self.function.instructions.push(Instruction {
            action,
            inputs,
            output,
            clock,
            after_end: false,
            node,
        });
    }

    fn buffer(&mut self, len: usize, format: Format) -> View {
        self.function.buffers.push(Buffer { len, format });
        View::of(Home::Scratch(self.function.buffers.len() - 1), len)
    }

    fn constant(&mut self, values: Vec<f32>) -> View {
        let len = values.len();
        self.function.constants.push(values);
        View::of(Home::Constant(self.function.constants.len() - 1), len)
    }

    /// Where a lane that is no constant is.
    fn locate(&self, lane: Lane) -> Option<(Home, usize)> {
        let (id, index) = (lane.node()?, lane.index());
        let within = |parts: &[View]| {
            let part = parts[index / parts[0].len];
            (part.home, part.start + index % part.len)
        };
        Some(match self.program.nodes[id].op {
            _ if let Some(&place) = self.moved.get(&lane) => place,
            Op::Input(port) => (Home::Input(port), index),
            Op::State(slot) | Op::Latest(slot) if self.program.slots[slot].ring => {
                let len = self.program.slots[slot].next.len();
                (Home::Frame { slot, ago: index / len }, index % len)
            }
            Op::State(slot) => within(&self.slots[slot]),
            _ => within(&self.places[&id]),
        })
    }

    /// The view of `lanes`, if they lie together.
    fn find(&self, lanes: &[Lane]) -> Option<View> {
        let (home, start) = self.locate(*lanes.first()?)?;
        let lies =
            |(offset, &lane): (usize, &Lane)| self.locate(lane) == Some((home, start + offset));
        lanes.iter().enumerate().all(lies).then_some(View { home, start, len: lanes.len() })
    }

    /// A view of `lanes`, to read.
    fn view(&mut self, lanes: &[Lane]) -> View {
        if let Some(values) = constants(lanes) {
            return self.constant(values);
        }
        let known =
            self.gathered.get(lanes).filter(|known| known.1 == self.clock).map(|known| known.0);
        self.find(lanes).or(known).unwrap_or_else(|| {
            let view = self.copy(lanes);
            self.gathered.insert(lanes.to_vec(), (view, self.clock));
            view
        })
    }

    /// `lanes` in a new buffer. Constants alone have the type of the node that is being computed.
    fn copy(&mut self, lanes: &[Lane]) -> View {
        let sources = lanes.iter().copied().filter(|lane| lane.node().is_some());
        let like = sources.chain(self.node.map(|id| Lane::new(id, 0))).next();
        let buffer = self.buffer(lanes.len(), self.program.format(like.unwrap_or(Lane::ZERO)));
        self.gather(lanes, buffer);
        buffer
    }

    /// Moves lanes of a slot to a buffer.
    fn save(&mut self, mut lanes: Vector) {
        lanes.sort_unstable();
        lanes.dedup();
        (self.clock, self.node) = (Clock::ALWAYS, None);
        let program = self.program;
        for lanes in
            lanes.chunk_by(|&a, &b| program.format(a).element() == program.format(b).element())
        {
            let home = self.copy(lanes).home;
            self.moved.extend(lanes.iter().enumerate().map(|(index, &lane)| (lane, (home, index))));
        }
    }

    /// Computes node `id`. `dies` tells whether this is the last read of a node.
    fn apply(&mut self, id: usize, updates: Option<(usize, usize)>, dies: impl Fn(usize) -> bool) {
        let (program, node) = (self.program, &self.program.nodes[id]);
        if let Op::Choose(choose) = &node.op {
            let result = self.copy(&node.args[choose.0.len()]);
            for (&clock, lanes) in choose.0.iter().zip(&node.args).rev() {
                self.clock = clock;
                self.gather(lanes, result);
            }
            self.places.insert(id, vec![result]);
            return;
        }
        // An operand can be overwritten where it lies if nothing else is left to read its buffer.
        let spare = |scheduler: &Self, operand: usize| {
            let lanes = &node.args[operand];
            let owner = source(lanes)
                .filter(|&owner| dies(owner) && !program.nodes[owner].args.is_empty())?;
            let is_apart = |other: &Vector| {
                node.op.is_elementwise() && other == lanes
                    || other.iter().all(|lane| lane.node() != Some(owner))
            };
            let others = node.args.iter().enumerate().filter(|other| other.0 != operand);
            let is_free = others.map(|other| other.1).all(is_apart);
            scheduler.find(lanes).filter(|view| is_free && matches!(view.home, Home::Scratch(_)))
        };
        let placement = node.op.operator().expect("it has operands").placement();
        let (over, output) = match (updates, placement) {
            (Some((slot, operand)), _) => {
                (Some(operand), View::of(Home::State { slot, part: 0 }, node.width()))
            }
            (None, Placement::Over(operands)) => {
                // Otherwise the one to copy is one that would have to be gathered in any case.
                let cost = |&&operand: &&usize| {
                    (
                        period(&node.args[operand]) < node.args[operand].len(),
                        constants(&node.args[operand]).is_some(),
                        self.find(&node.args[operand]).is_some(),
                    )
                };
                let copied = *operands.iter().min_by_key(cost).expect("it has an operand");
                let found = operands
                    .iter()
                    .find_map(|&operand| Some((Some(operand), spare(self, operand)?)));
                found.unwrap_or_else(|| (Some(copied), self.copy(&node.args[copied])))
            }
            (None, _) => (None, self.buffer(node.width(), node.format(0))),
        };
        let mut inputs = Vec::new();
        for (operand, lanes) in node.args.iter().enumerate() {
            match over {
                Some(over)
                    if over == operand || node.op.is_elementwise() && *lanes == node.args[over] => {
                }
                _ if node.op.is_elementwise() => inputs.push(self.view(&lanes[..period(lanes)])),
                _ if placement == Placement::Consuming => {
                    inputs.push(spare(self, operand).unwrap_or_else(|| self.copy(lanes)))
                }
                _ => inputs.push(self.view(lanes)),
            }
        }
        self.push(Action::Apply { node: id, over }, inputs, output);
        self.places.insert(id, updates.map_or(vec![output], |(slot, _)| self.slots[slot].clone()));
    }

    fn write(&mut self, slot: usize, lanes: &[Lane], is_step: bool) {
        let ring = &self.program.slots[slot];
        if !ring.ring {
            let parts = self.slots[slot].clone();
            for (lanes, part) in lanes.chunks(parts[0].len).zip(parts) {
                self.gather(lanes, part);
            }
            return;
        }
        let (frames, target) =
            (self.view(lanes), View::of(Home::State { slot, part: 0 }, lanes.len()));
        self.push(Action::Push, vec![frames], target);
        if let Some(fill) = ring.fill.filter(|_| is_step) {
            let formats = self.program.initial(slot).take(lanes.len());
            let frame =
                self.constant(formats.map(|(_, format)| format.stored(fill) as f32).collect());
            self.push(Action::Push, vec![frame], target);
            self.function.instructions.last_mut().expect("it was just added").after_end = true;
        }
    }
}

/// The arrays of a slot that is no ring.
fn parts(program: &Program, slot: usize) -> Vec<View> {
    let len = program.slots[slot].initial.len();
    let count = program.cell_of(slot).map_or(1, |(_, cell)| cell.parts().len());
    (0..count).map(|part| View::of(Home::State { slot, part }, len / count)).collect()
}
