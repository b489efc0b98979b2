//! The IDs that tie a checkpoint to its model. Devices have stored them, so neither may ever change.
//!
//! The graph is hashed as the file has it, so no pass of the compiler can move that part.

use std::collections::HashMap;

use crc::{CRC_32_ISO_HDLC, Crc, Digest};

use crate::ops::{Binary, Floats, Op};
use crate::passes::differentiate::cell_room;
use crate::program::Program;
use crate::read::{Attribute, Graph};
use crate::tensor::Tensor;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// A CRC of the operators, their attributes and their wiring. Names and float tensors' values are
/// left out, so that a model keeps it when it is trained again.
pub fn structure(graph: &Graph) -> u32 {
    let mut hasher = Hasher { digest: CRC.digest(), numbers: HashMap::new(), scopes: Vec::new() };
    hasher.graph(graph);
    hasher.digest.finalize()
}

struct Hasher<'a> {
    digest: Digest<'static, u32>,
    /// Each name, by the order in which it first appears.
    numbers: HashMap<&'a str, usize>,
    scopes: Vec<&'a Graph>,
}

impl<'a> Hasher<'a> {
    fn ints(&mut self, values: impl ExactSizeIterator<Item = i64>) {
        [values.len() as i64]
            .into_iter()
            .chain(values)
            .for_each(|value| self.digest.update(&value.to_le_bytes()));
    }

    fn text(&mut self, text: &str) {
        self.ints(text.bytes().map(i64::from));
    }

    fn tensor(&mut self, tensor: &Tensor) {
        self.ints(tensor.shape.iter().map(|&length| length as i64));
        self.ints(tensor.as_ints().unwrap_or_default().into_iter());
    }

    fn names(&mut self, names: &'a [String]) {
        self.ints([names.len() as i64].into_iter());
        for name in names {
            let next = self.numbers.len();
            let number = *self.numbers.entry(name).or_insert(next);
            self.ints([if name.is_empty() { -1 } else { number as i64 }].into_iter());
            if let Some(constant) = self
                .scopes
                .iter()
                .rev()
                .find_map(|graph| graph.constants.get(name))
                .filter(|_| number == next)
            {
                self.tensor(constant);
            }
        }
    }

    fn graph(&mut self, graph: &'a Graph) {
        self.scopes.push(graph);
        self.names(&graph.inputs);
        for node in &graph.nodes {
            self.text(&node.op);
            self.names(&node.inputs);
            self.names(&node.outputs);
            let mut attributes: Vec<_> = node.attributes.iter().collect();
            attributes.sort_by_key(|(name, _)| name);
            for (name, value) in attributes {
                self.text(name);
                let bits = |value: &f32| i64::from(value.to_bits());
                match value {
                    Attribute::Float(value) => self.ints([bits(value)].into_iter()),
                    Attribute::Floats(values) => self.ints(values.iter().map(bits)),
                    Attribute::Int(value) => self.ints([*value].into_iter()),
                    Attribute::Ints(values) => self.ints(values.iter().copied()),
                    Attribute::Text(text) => self.text(text),
                    Attribute::Texts(texts) => texts.iter().for_each(|text| self.text(text)),
                    Attribute::Tensor(tensor) => self.tensor(tensor),
                    Attribute::Graph(graph) => self.graph(graph),
                }
            }
        }
        self.names(&graph.outputs);
        self.scopes.pop();
    }
}

/// The ID for `program` with these `learning` layers, and the ID without the graph's `structure`
/// that the first release gave.
pub fn checkpoint_ids(structure: u32, program: &Program, learning: &[usize]) -> [u32; 2] {
    let mut digest = CRC.digest();
    for (id, node) in program.nodes.iter().enumerate() {
        // That release had a node for each row of a dense layer, and none for a bias of zeros. Its
        // PReLU began with a maximum and a minimum against zero.
        let mut frozen: Vec<&Floats> =
            node.op.parameters().filter(|_| !learning.contains(&id)).collect();
        frozen.truncate(frozen.len().saturating_sub(lost_its_bias(&node.op).into()));
        if let Some(cell) = cell_room(&node.op).filter(|_| learning.contains(&id)) {
            frozen.extend(&cell.peepholes);
        }
        let rows = if matches!(node.op, Op::Dense(_)) { node.shape[0] } else { 1 };
        let zeros = if node.op == Op::Zip(Binary::PRelu) { 2 * node.width() } else { 0 };
        let frozen = frozen.repeat(rows).into_iter().flat_map(|values| values.iter().copied());
        let constants = node.args.iter().flatten().filter_map(|lane| lane.value());
        frozen
            .chain(vec![0.0; zeros])
            .chain(constants)
            .for_each(|value| digest.update(&value.to_le_bytes()));
    }
    let former = digest.finalize();
    [
        CRC.checksum(
            [former, structure, learning.len() as u32].map(u32::to_le_bytes).as_flattened(),
        ),
        former,
    ]
}

/// Whether `op` has a bias of zeros, which the first release left out.
pub fn lost_its_bias(op: &Op) -> bool {
    match op {
        Op::Dense(dense) => dense.bias.is_some() && !dense.has_bias(),
        Op::Cell(cell) => {
            cell.spelled && cell.b.as_ref().is_some_and(|b| b.iter().all(|&value| value == 0.0))
        }
        _ => false,
    }
}
