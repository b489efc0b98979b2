//! Builds a program in which constants are folded and equal nodes are one node.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::sync::Arc;

use super::{Clock, Lane, Node, Program, Slot, Vector, constants, pick, source};
use crate::error::Result;
use crate::limits;
use crate::ops::{Binary, Dense, Floats, Map, Op};

pub struct Builder {
    pub program: Program,
    /// The node of the file that is being lowered, for messages.
    pub origin: Arc<str>,
    /// How many more values may be created.
    pub budget: usize,
    /// The weights of each layer whose result was computed here, since its input was constant.
    pub folded: Vec<Floats>,
    hasher: RandomState,
    known: HashMap<u64, Vec<usize>>,
}

impl Builder {
    pub fn new(budget: usize) -> Self {
        Self {
            program: Program::default(),
            origin: "the graph".into(),
            budget,
            folded: Vec::new(),
            hasher: RandomState::new(),
            known: HashMap::new(),
        }
    }

    /// A builder that goes on from `program`.
    pub fn resume(program: Program) -> Self {
        let mut builder = Self::new(usize::MAX);
        for (id, node) in program.nodes.iter().enumerate() {
            builder.known.entry(builder.hash(node)).or_default().push(id);
        }
        Self { program, ..builder }
    }

    /// Accounts for creating, or walking over, `values` values.
    pub fn spend(&mut self, values: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(values).ok_or_else(|| {
            error!(
                "the graph computes far more than a model of its size needs. If it is unrolled, \
                 export it with a shorter example sequence"
            )
        })?;
        Ok(())
    }

    fn hash(&self, node: &Node) -> u64 {
        let source = if let Op::Input(port) = node.op { Some(port) } else { node.op.slot() };
        self.hasher.hash_one((mem::discriminant(&node.op), source, &node.args))
    }

    /// Adds a node as it is, unless there is one like it.
    pub fn push(&mut self, op: Op, args: Vec<Vector>, shape: [usize; 2]) -> Result<Vector> {
        let width = shape[0].saturating_mul(shape[1]);
        ensure!(
            args.iter().map(Vec::len).fold(width, usize::max) <= limits::VALUES,
            "one step of it has more than the limit of {} values",
            limits::VALUES
        );
        self.spend(64 + 2 * width + args.iter().map(Vec::len).sum::<usize>())?;
        let cost = 8 + op.parameters().map(|values| values.len()).sum::<usize>() / 16;
        let node = Node { op, args, shape, formats: Vec::new(), origin: self.origin.clone() };
        let hash = self.hash(&node);
        self.spend(self.known.get(&hash).map_or(0, Vec::len) * cost)?;

        let (nodes, alike) = (&mut self.program.nodes, self.known.entry(hash).or_default());
        let id = alike.iter().copied().find(|&id| nodes[id].same(&node)).unwrap_or_else(|| {
            alike.push(nodes.len());
            nodes.push(node);
            nodes.len() - 1
        });
        Ok(Lane::of(id, 0..width))
    }

    /// The result of `op`, computed now where that is possible.
    pub fn apply(&mut self, op: Op, mut args: Vec<Vector>) -> Result<Vector> {
        let lens: Vec<usize> = args.iter().map(Vec::len).collect();
        let operator = op.operator().expect("only operators have operands");
        let shape = operator.shape(&lens)?;
        let values: Option<Vec<_>> = args.iter().map(|arg| constants(arg)).collect();
        if let Some(values) = values.filter(|_| !matches!(op, Op::Choose(_))) {
            let width = shape[0].saturating_mul(shape[1]);
            self.spend(width.saturating_add(16 + lens[0] + operator.multiply_adds(&lens) / 4))?;
            self.folded.extend(op.parameters().next().cloned());
            return Ok(op.compute(&values, width)?.into_iter().map(Lane::from).collect());
        }
        if let Op::Zip(binary) = op {
            let constant = |lanes: &Vector| lanes.iter().all(|lane| lane.value().is_some());
            if binary.commutes() && constant(&args[0]) {
                args.swap(0, 1);
            }
            if let Some(operand) = constants(&args[1])
                && let Some(simpler) = self.simplify(binary, &args[0], &operand)?
            {
                return Ok(simpler);
            }
        }
        self.push(op, args, shape)
    }

    /// Something cheaper than `binary` on `a` and a constant, if there is such a thing.
    fn simplify(&mut self, binary: Binary, a: &[Lane], b: &[f32]) -> Result<Option<Vector>> {
        // A bias of zeros is a bias all the same: it can learn.
        if binary == Binary::Add
            && let Some(biased) = self.with_bias(a, b)?
        {
            return Ok(Some(biased));
        }
        let all = |value| b.iter().all(|&b| b == value);
        Ok(match binary {
            Binary::Add | Binary::Sub if all(0.0) => Some(a.to_vec()),
            Binary::Mul | Binary::Div if all(1.0) => Some(a.to_vec()),
            Binary::Mul if all(0.0) => Some(vec![Lane::ZERO; a.len()]),
            _ => None,
        })
    }

    /// `a + b` as a dense layer, if `a` is one that has no bias yet and `b` can be its bias.
    fn with_bias(&mut self, a: &[Lane], b: &[f32]) -> Result<Option<Vector>> {
        let Some(id) = self.program.whole(a) else { return Ok(None) };
        let Node { op: Op::Dense(dense), args, shape, origin, .. } = &self.program.nodes[id] else {
            return Ok(None);
        };
        let bias = &b[..dense.outputs()];
        let fits = b.chunks(bias.len()).all(|row| row == bias) && b.iter().all(|b| b.is_finite());
        if dense.has_bias() || !fits {
            return Ok(None);
        }
        let dense = Dense { bias: Some(bias.into()), ..dense.clone() };
        // The layer goes by the name of its product.
        let own = mem::replace(&mut self.origin, origin.clone());
        let biased = self.push(Op::Dense(dense), args.clone(), *shape);
        self.origin = own;
        biased.map(Some)
    }

    pub fn map(&mut self, function: Map, x: &[Lane]) -> Result<Vector> {
        self.apply(Op::Map(function), vec![x.to_vec()])
    }

    pub fn zip(&mut self, binary: Binary, a: &[Lane], b: &[Lane]) -> Result<Vector> {
        self.apply(Op::Zip(binary), vec![a.to_vec(), b.to_vec()])
    }

    /// The element-wise operation that computes all of `lanes`, and its operands for just those.
    pub fn elementwise(program: &Program, lanes: &[Lane]) -> Option<(Op, Vec<Vector>)> {
        let node = &program.nodes[source(lanes)?];
        let part = |arg: &Vector| pick(arg, lanes.iter().map(|lane| lane.index()));
        node.op.is_elementwise().then(|| (node.op.clone(), node.args.iter().map(part).collect()))
    }

    /// Adds a slot that stays as it starts until its `next` is set. Gives its number and its lanes.
    pub fn slot(&mut self, initial: Vector, clock: Clock) -> Result<(usize, Vector)> {
        let slot = self.program.slots.len();
        let lanes = self.push(Op::State(slot), Vec::new(), [1, initial.len()])?;
        let next = lanes.clone();
        self.program.slots.push(Slot { initial, next, clock, ring: false, fill: None });
        Ok((slot, lanes))
    }

    /// The lanes of `slot`, as the step before left it.
    pub fn state(&mut self, slot: usize) -> Result<Vector> {
        self.push(Op::State(slot), Vec::new(), self.slot_shape(slot))
    }

    /// The lanes of `slot`, once this step has written to it.
    pub fn latest(&mut self, slot: usize) -> Result<Vector> {
        self.push(Op::Latest(slot), Vec::new(), self.slot_shape(slot))
    }

    fn slot_shape(&self, slot: usize) -> [usize; 2] {
        let slot = &self.program.slots[slot];
        if slot.ring { [slot.depth(), slot.next.len()] } else { [1, slot.initial.len()] }
    }

    /// `vectors`, computed with each lane that `swap` knows replaced.
    pub fn substitute(
        &mut self,
        vectors: &[Vector],
        swap: impl Fn(&Program, Lane) -> Option<Lane>,
    ) -> Result<Vec<Vector>> {
        self.spend(self.program.nodes.len() + vectors.iter().map(Vec::len).sum::<usize>())?;
        let mut rebuilt: Vec<Option<Vector>> = vec![None; self.program.nodes.len()];
        let translate = |program: &Program, rebuilt: &[Option<Vector>], vectors: &[Vector]| {
            let moved = |lane: Lane| Some(rebuilt[lane.node()?].as_ref()?[lane.index()]);
            let lane = |&lane| swap(program, lane).or_else(|| moved(lane)).unwrap_or(lane);
            vectors.iter().map(|vector| vector.iter().map(lane).collect()).collect::<Vec<Vector>>()
        };
        let program = &self.program;
        for id in program.reach(vectors.iter().flatten(), |id| &program.nodes[id].args) {
            let node = &self.program.nodes[id];
            let args = translate(&self.program, &rebuilt, &node.args);
            let cost = args.iter().map(Vec::len).sum();
            if args != node.args {
                let (op, shape) = (node.op.clone(), node.shape);
                let origin = mem::replace(&mut self.origin, node.origin.clone());
                rebuilt[id] = Some(match op {
                    Op::Hold(_) => self.push(op, args, shape)?,
                    _ => self.apply(op, args)?,
                });
                self.origin = origin;
            }
            self.spend(cost)?;
        }
        Ok(translate(&self.program, &rebuilt, vectors))
    }

    /// Replaces lanes wherever the slots and the ports use them.
    pub fn replace(&mut self, swaps: &HashMap<Lane, Lane>) -> Result<()> {
        let roots: Vec<Vector> = self.program.roots().map(|root| root.clone()).collect();
        let replaced = self.substitute(&roots, |_, lane| swaps.get(&lane).copied())?;
        self.program.roots().zip(replaced).for_each(|(root, new)| *root = new);
        Ok(())
    }

    /// Builds `old` again, node by node. `rule` is given each operation's number in `old` and its
    /// new operands, and may give its new result. Otherwise it stays as it is.
    pub fn rewrite(
        old: &Program,
        mut rule: impl FnMut(&mut Self, usize, &[Vector]) -> Result<Option<Vector>>,
    ) -> Result<Program> {
        let mut builder = Self::resume(Program { nodes: Vec::new(), ..old.clone() });
        let mut results: Vec<Vector> = Vec::new();
        let translate = |results: &[Vector], lanes: &[Lane]| -> Vector {
            let lane = |&lane: &Lane| lane.node().map_or(lane, |id| results[id][lane.index()]);
            lanes.iter().map(lane).collect()
        };
        for (id, node) in old.nodes.iter().enumerate() {
            builder.origin = node.origin.clone();
            let args: Vec<Vector> = node.args.iter().map(|arg| translate(&results, arg)).collect();
            results.push(match rule(&mut builder, id, &args)? {
                Some(result) => result,
                None => builder.push(node.op.clone(), args, node.shape)?,
            });
        }
        let mut program = builder.program;
        program.roots().for_each(|lanes| *lanes = translate(&results, lanes));
        program.inputs.iter_mut().for_each(|port| port.lanes = translate(&results, &port.lanes));
        Ok(program.compact())
    }
}
