//! Makes the clamp on an LSTM's `c` part of its step.
//!
//! TensorFlow Lite's fused LSTM keeps `min(max(c, -10), 10)`. While that clamp is an operation of its
//! own, the state is not just what the cell gave, so it cannot have the library's type, which an int8
//! cell needs.

use std::collections::HashMap;

use super::differentiate::Pinned;
use super::read_out::move_to_new_slot;
use crate::error::Result;
use crate::ops::{Binary, CellKind, Clipped, Op};
use crate::program::{Builder, Lane, Program, constants};

pub fn fold(old: &Program) -> Result<Program> {
    let mut program = old.clone();
    while let Some((id, clipped)) =
        (0..program.nodes.len()).find_map(|id| Some((id, find(&program, id)?)))
    {
        let (state, result) = (program.nodes[id].args[1].clone(), program.result(id));
        let kept: Vec<Lane> = state.iter().filter_map(|&lane| program.next(lane)).collect();
        let mut swaps: HashMap<Lane, Lane> = kept.into_iter().zip(result).collect();
        program.nodes[id].op = Op::Clipped(clipped);
        let mut builder = Builder::resume(program);
        builder.replace(&swaps)?;
        swaps.clear();
        move_to_new_slot(&mut builder, &state, &mut swaps)?;
        builder.replace(&swaps)?;
        program = builder.program.compact();
    }
    Ok(program)
}

/// Node `id` with its clamp, if it is such an LSTM and nothing else reads its `c` unclamped.
fn find(program: &Program, id: usize) -> Option<Clipped> {
    let node = &program.nodes[id];
    let (Op::Cell(cell), [1, _]) = (&node.op, node.shape) else { return None };
    let next: Vec<Lane> =
        node.args[1].iter().map(|&lane| program.next(lane)).collect::<Option<_>>()?;
    let clock = |lane: &Lane| program.slot_of(*lane).map(|slot| program.slots[slot].clock);
    let is_one_state = node.args[1].iter().all(|lane| clock(lane) == clock(&node.args[1][0]));
    if cell.kind != CellKind::Lstm || !is_one_state {
        return None;
    }
    // The node that gives `lanes` as `binary` of its operand and one constant, and that constant.
    let limit = |lanes: &[Lane], binary: Binary| {
        let id = program.whole(lanes).filter(|&id| program.nodes[id].op == Op::Zip(binary))?;
        let values = constants(&program.nodes[id].args[1])?;
        values.iter().all(|&value| value == values[0]).then(|| (id, values[0]))
    };
    let (above, most) = limit(&next[cell.hidden..], Binary::Min)?;
    let (below, least) = limit(&program.nodes[above].args[0], Binary::Max)?;
    let is_kept =
        [&next[..cell.hidden], &program.nodes[below].args[0]].concat() == program.result(id);

    let others =
        program.nodes.iter().enumerate().filter(|&(other, _)| other != below && other != above);
    let reads =
        others.flat_map(|(_, node)| &node.args).chain(program.slots.iter().map(|slot| &slot.next));
    let is_unclamped = |lane: &Lane| {
        lane.node() == Some(below) || lane.node() == Some(id) && lane.index() >= cell.hidden
    };
    // A gradient goes back through the clamp as it is.
    let is_private = !reads.flatten().any(is_unclamped) && !Pinned::reach(program)[id];
    (is_kept && is_private).then(|| Clipped { cell: cell.clone(), limits: [least, most] })
}
