//! Which parts of a program can compute in integers, and which should.

use super::products::convolution;
use super::proof::{affine, clamp};
use super::ranges::Ranges;
use elman::activation::Activation;

use crate::error::Result;
use crate::ops::{Binary, Map, Op, Reduce, Softmax};
use crate::program::{Lane, Node, Port, Program, constants};

/// The most taps of the library's int8 depthwise convolution, and the most terms of its other sums.
const MOST_TAPS: usize = 511;
const MOST_TERMS: usize = 1 << 16;

/// How a node computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    F32,
    /// With 8-bit weights, between floats.
    Weights,
    Integer,
}

/// The softmax that ends an output, which is left for floats, and the lanes before it.
pub fn tail<'a>(program: &'a Program, port: &'a Port) -> (Option<Softmax>, &'a [Lane]) {
    match program.whole(&port.lanes).map(|id| &program.nodes[id]) {
        Some(Node { op: Op::Softmax(softmax), args, shape: [1, _], .. }) => {
            (Some(*softmax), &args[0])
        }
        _ => (None, &port.lanes),
    }
}

/// Why the operation of `node` has no form in integers, if it has none, whatever its ranges.
pub fn has_form(node: &Node) -> Result<()> {
    let is_finite = node.args.iter().flatten().all(|lane| lane.value().is_none_or(f32::is_finite));
    let narrow = |columns: usize, most: usize| -> Result<bool> {
        ensure!(
            columns <= most,
            "an output of it has {columns} weights, and in integers at most {most}"
        );
        Ok(is_finite)
    };
    let has_form = match node.op {
        _ if let Some(cell) = node.op.cell() => {
            let is_standard = node.op.operator().is_some_and(|op| op.integer().is_some());
            ensure!(
                is_standard,
                "int8 cells have the standard activations, and no clipping or peepholes"
            );
            let is_single = node.shape[0] == 1 || matches!(node.op, Op::Scan(_));
            ensure!(is_single, "a batch of cells has no form in integers");
            narrow(cell.inputs.max(cell.hidden), elman::int8::MAX_COLUMNS)?
        }
        _ if let Some(conv) = convolution(node) => {
            narrow(conv.columns(), if conv.is_depthwise() { MOST_TAPS } else { MOST_TERMS })?
        }
        Op::Input(_) | Op::State(_) | Op::Latest(_) | Op::Choose(_) | Op::Mean(_) => true,
        Op::Pool(pool) => pool.window.kernel().iter().product::<usize>() <= MOST_TERMS,
        Op::Reduce(Reduce { binary: Binary::Add | Binary::Min | Binary::Max, len }) => {
            len <= MOST_TERMS
        }
        Op::Zip(Binary::Min | Binary::Max) => true,
        Op::Zip(Binary::Add | Binary::Sub | Binary::Mul) => is_finite,
        Op::Zip(Binary::Div) if constants(&node.args[1]).is_none() => is_finite,
        Op::Zip(Binary::PRelu) => is_finite && constants(&node.args[1]).is_some(),
        // These jump, or are too steep near zero for a table.
        Op::Map(Map::Ln | Map::Sqrt | Map::Pow(_)) => false,
        Op::Map(Map::Activation(Activation::ThresholdedRelu { .. })) => false,
        Op::Map(_) => true,
        _ => affine(node).is_some(),
    };
    ensure!(has_form, "it has no form in integers");
    Ok(())
}

/// What reads each node.
pub struct Readers<'a> {
    program: &'a Program,
    /// For each node, the nodes that read it and what they read. A slot reads its next value, and
    /// `None` is an output.
    edges: Vec<Vec<(Option<usize>, &'a [Lane])>>,
}

impl<'a> Readers<'a> {
    pub fn new(program: &'a Program) -> Self {
        let operands = program.nodes.iter().enumerate().flat_map(|(id, node)| {
            let next = node.op.slot().map(|slot| &program.slots[slot].next);
            node.args.iter().chain(next).map(move |lanes| (Some(id), lanes))
        });
        let mut edges = vec![Vec::new(); program.nodes.len()];
        for (reader, lanes) in
            operands.chain(program.outputs.iter().map(|port| (None, &port.lanes)))
        {
            for run in lanes.chunk_by(|a, b| a.node() == b.node()) {
                run[0].node().inspect(|&id| edges[id].push((reader, run)));
            }
        }
        Self { program, edges }
    }

    fn of(&self, id: usize) -> impl Iterator<Item = Option<usize>> {
        self.edges[id].iter().map(|edge| edge.0)
    }

    /// Why node `id` has no form in integers, if it has none. A sum over time has `window` steps.
    pub fn obstacle(&self, id: usize, ranges: &Ranges, window: Option<usize>) -> Result<()> {
        let (program, node) = (self.program, &self.program.nodes[id]);
        has_form(node)?;
        match node.op {
            Op::Input(_) => {
                let is_bounded =
                    program.result(id).iter().all(|&lane| ranges.input(lane).is_some());
                ensure!(is_bounded, "{NO_RANGE}");
                return Ok(());
            }
            Op::State(slot) if program.sums(slot) => return self.sum(id, slot, window),
            Op::State(slot) if program.cell_of(slot).is_some() => return Ok(()),
            _ if node.op.cell().is_some() => return self.cell(id, ranges),
            Op::Zip(Binary::Add) if program.pooled_by(id).is_some() => {
                let is_slot = |reader: Option<usize>| {
                    reader.is_some_and(|id| program.nodes[id].op.slot().is_some())
                };
                ensure!(self.of(id).all(is_slot), "{RUNNING_SUM}");
                return Ok(());
            }
            Op::Mean(_) => {
                let sums = |arg: &Vec<Lane>| {
                    arg.iter()
                        .all(|&lane| program.slot_of(lane).is_some_and(|slot| program.sums(slot)))
                };
                ensure!(node.args.iter().all(sums), "{RUNNING_SUM}");
                return Ok(());
            }
            _ => {}
        }
        let is_bounded =
            node.args.iter().chain([&program.result(id)]).all(|lanes| ranges.is_bounded(lanes));
        ensure!(is_bounded, "{NO_RANGE}");
        Ok(())
    }

    fn cell(&self, id: usize, ranges: &Ranges) -> Result<()> {
        let (program, node) = (self.program, &self.program.nodes[id]);
        let cell = node.op.cell().expect("it is a cell");
        let is_bounded = ranges.is_bounded(&node.args[0]);
        ensure!(
            is_bounded && (!cell.is_relu() || ranges.is_bounded(&program.result(id))),
            "{NO_RANGE}"
        );

        // The nodes that hold its `c`, where in them its states start, and who may read them.
        let (holders, first) = if let Op::Scan(_) = node.op {
            let is_zero = node.args[1].iter().all(|&lane| lane.value() == Some(0.0));
            ensure!(is_zero, "in integers, a cell along an axis starts from zeros");
            (vec![id], node.width() - node.args[1].len())
        } else {
            let slot = (0..program.slots.len())
                .find(|&slot| program.cell_of(slot).is_some_and(|it| it.0 == id));
            let Some(state) = slot.and_then(|slot| program.reader(slot)) else {
                bail!("its state is changed between steps");
            };
            let mut start = ranges.proven.0[state].iter().take(cell.hidden);
            ensure!(
                cell.is_relu() || start.all(|it| it.reach() <= 1.0),
                "its state starts beyond 1"
            );
            (vec![id, state], 0)
        };
        let is_memory = |lane: &Lane| {
            lane.index() >= first && (lane.index() - first) % cell.state_len() >= cell.hidden
        };
        let mut edges = holders.iter().flat_map(|&holder| &self.edges[holder]);
        ensure!(
            edges.all(|(reader, lanes)| reader.is_some_and(|it| holders.contains(&it))
                || !lanes.iter().any(is_memory))
                && !node.args[0]
                    .iter()
                    .any(|lane| lane.node().is_some_and(|it| holders.contains(&it))
                        && is_memory(lane)),
            "an LSTM's cell state has 32 bits, and cannot be an output or feed a layer"
        );
        Ok(())
    }

    /// Node `id` reads a sum over time. Its integers add up, and only a mean brings them back to 16 bits.
    fn sum(&self, id: usize, slot: usize, window: Option<usize>) -> Result<()> {
        let (program, step) = (self.program, self.program.step());
        ensure!(
            program.initial(slot).all(|(value, _)| value == 0.0),
            "a sum over time does not start at 0"
        );
        let is_count = matches!(program.pools(slot), Some((_, [Lane::ONE])));
        for reader in
            self.of(id).filter(|reader| reader.is_none_or(|id| program.pooled_by(id) != Some(slot)))
        {
            let op = reader.map(|id| &program.nodes[id].op);
            let is_in_step = reader.is_some_and(|id| step.contains(&id))
                || op.is_some_and(|op| op.slot().is_some());
            ensure!(!is_in_step && (!is_count || matches!(op, Some(Op::Mean(_)))), "{RUNNING_SUM}");
            ensure!(
                window.is_some() || matches!(op, Some(Op::Mean(_))),
                "a sum over a time axis of open length has no range to quantise to"
            );
        }
        Ok(())
    }

    /// Puts in integers, besides the layers that `forms` has so, all that lies between such layers.
    /// `is_able` says which nodes could be.
    pub fn spread(&self, forms: &mut [Form], is_able: &[bool]) {
        let program = self.program;
        let pools = |slot: usize| program.pools(slot).is_some();
        let is_light = |id: usize| match program.nodes[id].op {
            Op::Input(_) | Op::Mean(_) => false,
            _ if program.pooled_by(id).is_some() => false,
            Op::State(slot) | Op::Latest(slot) => !pools(slot) && program.cell_of(slot).is_none(),
            ref op => op.layer().is_none(),
        };
        let mut light: Vec<usize> =
            (0..forms.len()).filter(|&id| is_able[id] && is_light(id)).collect();
        light.iter().for_each(|&id| forms[id] = Form::Integer);
        for slot in 0..program.slots.len() {
            if let (Some((cell, _)), Some(state)) = (program.cell_of(slot), program.reader(slot))
                && forms[cell] == Form::Integer
            {
                forms[state] = Form::Integer;
            }
        }
        // Those that would need a conversion of their own go back to floats, until none is left.
        loop {
            let is_integer = |id: Option<usize>| id.is_some_and(|id| forms[id] == Form::Integer);
            let gets = |lanes: &Vec<Lane>| {
                lanes.iter().all(|it| it.node().is_none() || is_integer(it.node()))
            };
            let stays = |&id: &usize| match program.nodes[id].op.slot() {
                Some(slot) => {
                    let mut views =
                        (0..forms.len()).filter(|&id| program.nodes[id].op.slot() == Some(slot));
                    views.all(|id| is_integer(Some(id)) && self.of(id).all(is_integer))
                }
                None => {
                    let node = &program.nodes[id];
                    node.args.iter().all(gets)
                        && (self.of(id).all(is_integer) || clamp(node).is_some())
                }
            };
            let leaving: Vec<usize>;
            (light, leaving) = light.into_iter().partition(stays);
            if leaving.is_empty() {
                return;
            }
            leaving.into_iter().for_each(|id| forms[id] = Form::F32);
        }
    }
}

pub const NO_RANGE: &str = "integers need ranges, which `--calibrate` or `--input-range` gives";
const RUNNING_SUM: &str = "a running sum has no range to quantise to";

/// Whether `program` is cells, dense layers and linear work alone. With recordings such a model is
/// always in integers throughout, whatever the error, since firmware may call its integer functions.
pub fn is_chain(program: &Program) -> bool {
    let is_link = |(id, node): (usize, &Node)| match node.op {
        Op::Map(map) => [Map::RELU, Map::TANH, Map::SIGMOID].contains(&map),
        Op::Zip(binary) => {
            matches!(binary, Binary::Add | Binary::Sub)
                || affine(node).is_some()
                || program.pooled_by(id).is_some()
        }
        Op::State(slot) => !program.slots[slot].ring,
        Op::Input(_)
        | Op::Cell(_)
        | Op::Dense(_)
        | Op::Mean(_)
        | Op::Reduce(_)
        | Op::Softmax(_) => true,
        _ => false,
    };
    program.timing().is_none() && program.nodes.iter().enumerate().all(is_link)
}
