//! The memory that learning takes.

use super::{Sweep, Training, cell_room};
use crate::Model;
use crate::ops::{Cell, Op};
use crate::program::{Node, Program};

/// What the sizes of the generated types depend on, in bytes.
#[derive(Clone, Copy)]
pub struct Target {
    /// Of packed weights.
    pub align: usize,
    pub pointer: usize,
}

impl Target {
    /// A Cortex-M55, which of these aligns weights most.
    pub const MICROCONTROLLER: Self = Self { align: 8, pointer: 4 };
    pub const COMPUTER: Self = Self { align: 64, pointer: 8 };
}

/// Sizes in bytes. None is less than the real one, and the rounding makes each a little more.
pub struct Footprint {
    /// The generated `Model`. The gradient is another.
    pub model: usize,
    pub tape: usize,
    /// The rest of the generated `Trainer`.
    pub work: usize,
    /// The arrays that are on the stack.
    pub stack: usize,
}

impl Footprint {
    pub fn trainer(&self) -> usize {
        self.model + self.tape + self.work
    }
}

/// The weights and the rows of each matrix of a layer.
fn matrices(node: &Node) -> Vec<[usize; 2]> {
    match (cell_room(&node.op), &node.op) {
        (Some(Cell { w, r, hidden, .. }), _) => {
            [w, r].map(|it| [it.len(), r.len() / hidden]).into()
        }
        (None, op) => op.parameters().take(1).map(|it| [it.len(), node.shape[1]]).collect(),
    }
}

/// A layer's field in the generated `Model`.
fn layer_bytes(node: &Node, Target { align, pointer }: Target) -> usize {
    // Each matrix has room for a bias, and a flag or two.
    let matrix = |[weights, rows]: [usize; 2]| (4 * (weights + rows) + 2).next_multiple_of(align);
    let options = cell_room(&node.op).map_or(0, |cell| {
        let custom = if cell.is_plain() { 0 } else { 12 * cell.activations.len() + 12 };
        custom + if cell.peepholes.is_some() { 6 * pointer } else { 0 }
    });
    matrices(node).into_iter().map(matrix).sum::<usize>() + options.next_multiple_of(align)
}

/// The `back::Cell` of an operation, if it has one.
fn room_bytes(op: &Op) -> usize {
    cell_room(op).map_or(0, |cell| {
        let rows = elman::train::graph::cell_rows(cell.kind.gates(), cell.is_plain());
        4 * ((rows + 1) * cell.hidden + cell.inputs + 1)
    })
}

impl Training {
    /// For the `model` that this is the training of.
    pub fn footprint(
        &self,
        model: &Model,
        target @ Target { align, pointer }: Target,
    ) -> Footprint {
        let nodes = &model.compiled.program.nodes;
        let tape = (4 * self.tape).next_multiple_of(pointer) + pointer;
        let (in_trainer, on_stack) = match self.work.bytes() {
            bytes if self.work.is_on_the_stack() => (0, bytes),
            bytes => (bytes, 0),
        };
        // The state is in an `Option`, whose tag is as wide as the state's widest value.
        let tag = if model.compiled.program.has_integers() { 8 } else { 4 };
        let rules = self.step.iter().chain([&self.head]).flat_map(Sweep::rules);
        Footprint {
            model: self.fields.iter().map(|&id| layer_bytes(&nodes[id], target)).sum(),
            tape,
            work: (tape + model.state_bytes() + tag + in_trainer).next_multiple_of(align) - tape,
            stack: on_stack + rules.map(|(id, _)| room_bytes(&nodes[id].op)).sum::<usize>(),
        }
    }

    /// As `elman::train::checkpoint` lays one out.
    pub fn checkpoint_bytes(&self, program: &Program) -> usize {
        let all = self.fields.iter().flat_map(|&id| matrices(&program.nodes[id]));
        4 * (6 + all.map(|[weights, rows]| 1 + weights + rows).sum::<usize>())
    }
}
