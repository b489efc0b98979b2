//! Each layer as the matrices that a checkpoint has for it.

use crate::error::Result;
use crate::ops::{Cell, Floats, Op, Scan};

/// `gates` matrices of `units` rows, one above the other.
pub struct Shape {
    role: Role,
    gates: usize,
    units: usize,
    columns: usize,
}

/// The numbers are part of the checkpoint format.
#[derive(Clone, Copy)]
enum Role {
    Dense = 0,
    Input = 1,
    Recurrent = 2,
    Conv = 3,
    Depthwise = 4,
}

impl Shape {
    fn rows(&self) -> usize {
        self.gates * self.units
    }

    /// In a checkpoint: whether it has a bias, its weights, and a bias for each row.
    pub fn words(&self) -> usize {
        1 + self.rows() * (self.columns + 1)
    }

    pub fn fingerprint(&self) -> [u32; 4] {
        [self.role as usize, self.gates, self.units, self.columns].map(|word| word as u32)
    }
}

pub fn shapes(op: &Op) -> Vec<Shape> {
    let shape = |role, gates, units, columns| Shape { role, gates, units, columns };
    match op {
        Op::Dense(dense) => vec![shape(Role::Dense, 1, dense.outputs(), dense.inputs)],
        Op::Cell(cell) | Op::Scan(Scan { cell, .. }) => {
            let (&Cell { inputs, hidden, .. }, gates) = (cell, cell.kind.gates());
            vec![
                shape(Role::Input, gates, hidden, inputs),
                shape(Role::Recurrent, gates, hidden, hidden),
            ]
        }
        Op::Conv(conv) => {
            let columns = conv.weights.len() / (conv.groups * conv.outputs);
            vec![match conv.is_depthwise() {
                true => shape(Role::Depthwise, 1, conv.groups, columns),
                false => shape(Role::Conv, conv.groups, conv.outputs, columns),
            }]
        }
        _ => Vec::new(),
    }
}

/// The weights of each matrix of a layer, and the biases of all of them.
pub fn parts(op: &mut Op) -> Option<(Vec<&mut Floats>, &mut Option<Floats>)> {
    Some(match op {
        Op::Dense(dense) => (vec![&mut dense.weights], &mut dense.bias),
        Op::Cell(cell) | Op::Scan(Scan { cell, .. }) => {
            (vec![&mut cell.w, &mut cell.r], &mut cell.b)
        }
        Op::Conv(conv) => (vec![&mut conv.weights], &mut conv.bias),
        _ => return None,
    })
}

/// The `layers` with the weights in the `body` of a checkpoint that is theirs.
pub fn read<'a>(layers: impl Iterator<Item = &'a Op>, body: &[u32]) -> Result<Vec<Op>> {
    let mut words = body.iter().copied();
    let layer = |factory: &Op| {
        let mut op = factory.clone();
        let (matrices, old) =
            parts(&mut op).ok_or_else(|| error!("{} cannot learn", factory.label()))?;
        let mut bias = Vec::new();
        for (weights, shape) in matrices.into_iter().zip(shapes(factory)) {
            let has_bias = words.next() != Some(0);
            *weights = words.by_ref().take(weights.len()).map(f32::from_bits).collect();
            let values = words.by_ref().take(shape.rows()).map(f32::from_bits);
            bias.extend(values.map(|value| if has_bias { value } else { 0.0 }));
        }
        if old.is_some() || bias.iter().any(|&value| value != 0.0) {
            *old = Some(bias.into());
        }
        Ok(op)
    };
    layers.map(layer).collect()
}
