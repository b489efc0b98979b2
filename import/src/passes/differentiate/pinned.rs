//! Keeps the passes off the layers that learn, since a checkpoint holds the file's own.

use super::Choice;
use crate::emit::tree::Code;
use crate::error::Result;
use crate::ops::{Layer, Op, Operator, Placement, Site};
use crate::passes::{self, Compiled, Log};
use crate::program::Program;

/// An operation that no pass knows, and so none changes or quantises.
#[derive(Clone, Debug, PartialEq)]
pub struct Pinned(pub Box<Op>);

impl Pinned {
    fn operator(&self) -> &dyn Operator {
        self.0.operator().expect("only operators are pinned")
    }

    /// Frees the nodes of `program` again, and lays it out.
    pub fn compile(mut program: Program, log: &mut Log) -> Result<Compiled> {
        program.nodes.iter_mut().for_each(|node| node.op = node.op.unpinned().clone());
        passes::compile(program, log)
    }

    /// For each node, whether what it gives changes as the pinned ones learn.
    pub fn reach(program: &Program) -> Vec<bool> {
        let pinned =
            (0..program.nodes.len()).filter(|&id| matches!(program.nodes[id].op, Op::Pinned(_)));
        super::affected(program, &pinned.collect::<Vec<_>>())
    }
}

impl Op {
    /// What it does, whether it is pinned or not.
    pub fn unpinned(&self) -> &Self {
        if let Self::Pinned(Pinned(op)) = self { op } else { self }
    }
}

impl Choice {
    /// `settled` with these layers pinned.
    pub fn pin(&self, settled: &Program) -> Program {
        let mut program = settled.clone();
        for id in self.layers.concat() {
            program.nodes[id].op = Op::Pinned(Pinned(Box::new(settled.nodes[id].op.clone())));
        }
        program
    }
}

impl Operator for Pinned {
    fn label(&self) -> String {
        self.operator().label()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        self.operator().shape(lens)
    }

    fn multiply_adds(&self, lens: &[usize]) -> usize {
        self.operator().multiply_adds(lens)
    }

    fn placement(&self) -> Placement {
        self.operator().placement()
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        self.operator().eval(x, y)
    }

    fn emit(&self, site: &Site) -> Code {
        self.operator().emit(site)
    }

    fn layer(&self) -> Option<&dyn Layer> {
        self.operator().layer()
    }
}
