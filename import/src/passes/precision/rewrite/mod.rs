//! Writes a program again, with each node in the form that was chosen for it.
//!
//! Each value of the old program becomes a [`Value`]: a float, or an integer with the [`Grid`] that
//! says what it stands for. Take `dense(relu(2 * conv(x) + 1))` in integers. The convolution's result
//! gets a grid. Doubling it and adding one only change that grid, and the ReLU becomes the
//! convolution's own lower limit. The dense layer folds the grid into its weights. So two nodes are
//! left. Work is added only where a value must be on another grid than it is: see [`conform`].
//!
//! [`conform`]: Rewrite::conform

mod elementwise;
mod layers;
mod operands;
mod outputs;
mod state;

use std::collections::HashMap;

use super::calibration::Calibration;
use super::forms::{Form, tail};
use super::grid::Grid;
use super::interval::Interval;
use super::ranges::Ranges;
use super::rounding::Loss;
use super::{Interface, Watch, Wishes, products};
use crate::error::Result;
use crate::ops::Op;
use crate::program::{Bounds, Builder, Format, Lane, Node, Port, Program, Vector};

/// What is to be written.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub old: &'a Program,
    pub forms: &'a [Form],
    pub ranges: &'a Ranges<'a>,
    pub calibration: &'a Calibration,
    pub wishes: &'a Wishes<'a>,
    /// Whether the model takes and gives integers. Every node then computes in them.
    pub is_whole: bool,
}

pub struct Rewritten {
    pub program: Program,
    /// If it takes and gives integers.
    pub interface: Option<Interface>,
    /// For each old layer that was rounded: its new bytes, and what that lost.
    pub layers: HashMap<usize, (usize, Loss)>,
    pub watches: Vec<Watch>,
}

#[derive(Clone, Copy)]
struct Value {
    lane: Lane,
    /// `None` for a float or a constant.
    grid: Option<Grid>,
    /// What it has been clamped to.
    limits: Interval,
}

impl Value {
    fn float(lane: Lane) -> Self {
        Self { lane, grid: None, limits: Interval::ALL }
    }

    fn integer(lane: Lane, grid: Grid) -> Self {
        Self { lane, grid: Some(grid), limits: grid.span() }
    }
}

/// The matrices of layers between floats, as they are once rounded, by the first node that has them.
pub type Products = HashMap<usize, (Vec<Op>, Loss)>;

struct Rewrite<'a> {
    plan: Plan<'a>,
    builder: Builder,
    /// What each lane of each old node has become.
    values: Vec<Vec<Value>>,
    /// The range of each value that a step writes to a slot of integers.
    slots: HashMap<usize, Vec<Bounds>>,
    is_written: Vec<bool>,
    products: &'a mut Products,
    layers: HashMap<usize, (usize, Loss)>,
    watches: Vec<Watch>,
}

/// `products` keeps rounded matrices from one call to the next.
pub fn rewrite(plan: Plan, products: &mut Products) -> Result<Rewritten> {
    let old = plan.old;
    let mut rewrite = Rewrite {
        plan,
        builder: Builder::resume(Program { nodes: Vec::new(), ..old.clone() }),
        values: Vec::new(),
        slots: HashMap::new(),
        is_written: vec![false; old.slots.len()],
        products,
        layers: HashMap::new(),
        watches: Vec::new(),
    };
    if plan.is_whole {
        let grids: Vec<Grid> = plan.ranges.inputs.iter().flatten().map(|&it| it.into()).collect();
        let formats = plan.ranges.inputs.iter().flatten().map(|&it| Format::I16(it)).collect();
        let lanes = rewrite.push(Op::Input(0), Vec::new(), [1, grids.len()], formats);
        let mut values = lanes.iter().zip(grids).map(|(&lane, grid)| Value::integer(lane, grid));
        rewrite
            .values
            .extend(old.inputs.iter().map(|port| values.by_ref().take(port.lanes.len()).collect()));
        rewrite.builder.program.inputs =
            vec![Port { name: "input".into(), lanes, ..Port::default() }];
    }
    let wanted = wanted(old, plan.is_whole);
    for id in rewrite.values.len()..old.nodes.len() {
        let node = &old.nodes[id];
        rewrite.builder.origin = node.origin.clone();
        let values = if wanted.contains(&id) { rewrite.node(id) } else { Ok(Vec::new()) };
        rewrite.values.push(values.map_err(|error| error.at(&node.origin))?);
    }
    (0..old.slots.len()).try_for_each(|slot| rewrite.write(slot))?;

    rewrite.builder.origin = "an output".into();
    let interface = rewrite.outputs()?;
    for (number, port) in old.states.iter().enumerate() {
        rewrite.builder.program.states[number].lanes = rewrite.held(&port.lanes);
    }
    rewrite.builder.program.memory = rewrite.held(&old.memory);
    let Rewrite { builder: Builder { program, .. }, layers, watches, .. } = rewrite;
    Ok(Rewritten { program, interface, layers, watches })
}

/// The nodes that are to be written. In a program that gives integers, a final softmax is not.
pub fn wanted(program: &Program, is_whole: bool) -> Vec<usize> {
    let outputs = program.outputs.iter();
    let outputs =
        outputs.flat_map(|port| if is_whole { tail(program, port).1 } else { &port.lanes });
    let needed = program.needed(outputs.chain(program.slots.iter().flat_map(|slot| &slot.next)));
    let is_source = |id: usize| matches!(program.nodes[id].op, Op::Input(_) | Op::State(_));
    (0..program.nodes.len()).filter(|&id| is_source(id) || needed.contains(&id)).collect()
}

impl Rewrite<'_> {
    fn node(&mut self, id: usize) -> Result<Vec<Value>> {
        let (old, node) = (self.plan.old, &self.plan.old.nodes[id]);
        if let Op::Latest(slot) = node.op {
            self.write(slot)?;
        }
        if self.plan.forms[id] != Form::Integer {
            let args = node.args.iter().map(|arg| self.floats(arg)).collect::<Result<Vec<_>>>()?;
            let lanes = match self.plan.forms[id] {
                Form::Weights => self.between_floats(id, &args)?,
                _ => self.builder.push(node.op.clone(), args, node.shape)?,
            };
            return Ok(lanes.into_iter().map(Value::float).collect());
        }
        match node.op {
            Op::State(slot) | Op::Latest(slot) => self.read(id, slot),
            Op::Mean(_) => self.mean(id),
            _ if let Some(slot) = old.pooled_by(id) => self.pool_over_time(id, slot),
            _ if let Some(cell) = node.op.cell() => self.cell(id, cell),
            _ if let Some(conv) = products::convolution(node) => self.convolution(id, &conv),
            _ => self.elementwise(id),
        }
    }

    fn value(&self, lane: Lane) -> Value {
        lane.node().map_or(Value::float(lane), |id| self.values[id][lane.index()])
    }

    /// Adds a node that gives integers, or with no `formats` takes them, unless there is one like it.
    fn push(
        &mut self,
        op: Op,
        args: Vec<Vector>,
        shape: [usize; 2],
        formats: Vec<Format>,
    ) -> Vector {
        let node = Node { op, args, shape, formats, origin: self.builder.origin.clone() };
        let program = &mut self.builder.program;
        let known =
            program.nodes.iter().position(|it| it.same(&node) && it.formats == node.formats);
        program.nodes.extend(known.is_none().then_some(node));
        program.result(known.unwrap_or(program.nodes.len() - 1))
    }

    /// Adds an operation on integers, whose results are on `grids`. Those repeat as needed.
    fn apply(&mut self, op: Op, args: Vec<Vector>, grids: &[Grid]) -> Result<Vec<Value>> {
        let lens: Vec<usize> = args.iter().map(Vec::len).collect();
        let shape = op.operator().expect("it has operands").shape(&lens)?;
        let grids = || grids.iter().cycle().take(shape[0] * shape[1]);
        let formats = grids().map(|grid| Format::I16(grid.bounds().unwrap_or(Bounds::UNIT)));
        let lanes = self.push(op, args, shape, formats.collect());
        Ok(lanes.into_iter().zip(grids()).map(|(lane, &grid)| Value::integer(lane, grid)).collect())
    }

    /// Takes note that `values`, which stand for the old `lanes`, may saturate where that matters.
    fn watch(&mut self, values: &[Value], lanes: &[Lane]) {
        let ranges = self.plan.ranges;
        let mut ends = [false; 2];
        for (value, &lane) in values.iter().zip(lanes) {
            let Some(grid) = value.grid else { continue };
            let (Interval(least, most), span) =
                (ranges.safe(lane), grid.span().widened(grid.step.abs()));
            ends = [ends[0] || least < span.0, ends[1] || most > span.1];
        }
        let node =
            values.first().and_then(|value| value.lane.node()).filter(|_| ends != [false; 2]);
        self.watches.extend(node.map(|node| Watch { node, ends }));
    }
}
