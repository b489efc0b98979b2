//! Operands, element by element.

use std::ops::Range;

/// One value of a step: a constant, or an element of a node's result.
///
/// Operands are lists of lanes, so slicing, joining and transposing need no nodes of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lane {
    /// `u32::MAX` for a constant, whose bits are then in `index`. Weights are lanes too, and this
    /// keeps them to eight bytes.
    node: u32,
    index: u32,
}

pub type Vector = Vec<Lane>;

impl Lane {
    pub const ZERO: Self = Self { node: u32::MAX, index: 0 };

    pub const ONE: Self = Self { node: u32::MAX, index: 1f32.to_bits() };

    pub fn new(node: usize, index: usize) -> Self {
        Self { node: node as u32, index: index as u32 }
    }

    pub fn of(node: usize, indices: Range<usize>) -> Vector {
        indices.map(|index| Self::new(node, index)).collect()
    }

    pub fn value(self) -> Option<f32> {
        (self.node == u32::MAX).then_some(f32::from_bits(self.index))
    }

    pub fn node(self) -> Option<usize> {
        (self.node != u32::MAX).then_some(self.node as usize)
    }

    /// The position in the node's result.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

impl From<f32> for Lane {
    fn from(value: f32) -> Self {
        Self { node: u32::MAX, index: value.to_bits() }
    }
}

/// The values of `lanes`, if all are constant.
pub fn constants(lanes: &[Lane]) -> Option<Vec<f32>> {
    lanes.iter().map(|lane| lane.value()).collect()
}

/// The node that all of `lanes` come from, if there is one.
pub fn source(lanes: &[Lane]) -> Option<usize> {
    lanes.first()?.node().filter(|&id| lanes.iter().all(|lane| lane.node() == Some(id)))
}

/// The entries of `values` at `positions`.
pub fn pick<T: Copy>(values: &[T], positions: impl IntoIterator<Item = usize>) -> Vec<T> {
    positions.into_iter().map(|position| values[position]).collect()
}

/// The positions of `values`, in the order that sorts them.
pub fn argsort<T: Ord>(values: &[T]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by_key(|&position| &values[position]);
    order
}

/// The length of the shortest list that `values` repeat.
pub fn period<T: PartialEq>(values: &[T]) -> usize {
    let repeats = |&len: &usize| {
        values.len().is_multiple_of(len) && values[len..] == values[..values.len() - len]
    };
    (1..values.len()).find(repeats).unwrap_or(values.len())
}

/// The permutation that undoes `order`.
pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut back = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &from)| back[from] = position);
    back
}
