//! Gives the state the form in which a step writes least.
//!
//! A file keeps a convolution's past frames in a cache, and returns it shifted by one frame. Lane by
//! lane that is a set of chains, whether it is written with Slice and Concat or with ScatterND:
//!
//! ```text
//! new -> cache[2] -> cache[1] -> cache[0]
//! ```
//!
//! Chains of one length that start from one node become a ring, in which nothing is moved. Other
//! state is cut and sorted by what is written to it, so that each part is one copy or none.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::read_out::move_to_new_slot;
use crate::error::Result;
use crate::ops::Op;
use crate::program::{Builder, Lane, Program, Slot, Vector, argsort, pick};

/// A cache smaller than this is shifted faster than a ring finds its frames.
const LEAST: usize = 16;

pub fn arrange(old: &Program) -> Result<Program> {
    let (mut builder, mut swaps) = (Builder::resume(old.clone()), HashMap::new());
    for (number, slot) in old.slots.iter().enumerate() {
        let lanes = builder.state(number)?;
        if slot.ring {
            let frames: Vec<Vector> = lanes.chunks(slot.next.len()).map(<[Lane]>::to_vec).collect();
            let latest = builder.latest(number)?;
            let order = frame_order(old, &slot.next, &latest);
            let new = ring(&mut builder, slot, &frames, &order, &mut swaps)?;
            let moved = builder.latest(new)?;
            for (after, before) in latest.into_iter().zip(&lanes) {
                swaps.insert(after, moved[swaps[before].index()]);
            }
        } else if old.updater(number).is_none() {
            cut(old, &mut builder, slot, &lanes, &mut swaps)?;
        }
    }
    builder.replace(&swaps)?;
    Ok(builder.program.compact())
}

/// Cuts the slot that is read as `lanes` into rings and plain slots.
fn cut(
    old: &Program,
    builder: &mut Builder,
    slot: &Slot,
    lanes: &[Lane],
    swaps: &mut HashMap<Lane, Lane>,
) -> Result<()> {
    let is_own = |lane: &Lane| lane.node() == lanes[0].node();
    let mut follower = HashMap::new();
    for (&lane, next) in lanes.iter().zip(&slot.next).filter(|(_, next)| is_own(next)) {
        follower.entry(*next).or_insert(lane);
    }
    let mut chains: BTreeMap<_, Vec<Vector>> = BTreeMap::new();
    for (&head, next) in lanes.iter().zip(&slot.next).filter(|(_, next)| !is_own(next)) {
        let chain: Vector =
            std::iter::successors(Some(head), |lane| follower.get(lane).copied()).collect();
        chains.entry((next.node(), chain.len())).or_default().push(chain);
    }
    let mut taken = HashSet::new();
    for ((_, depth), chains) in chains
        .into_iter()
        .filter(|((_, depth), chains)| *depth > 1 && depth * chains.len() >= LEAST)
    {
        let frames: Vec<Vector> =
            (0..depth).map(|ago| chains.iter().map(|chain| chain[ago]).collect()).collect();
        let next = pick(&slot.next, frames[0].iter().map(|lane| lane.index()));
        ring(builder, slot, &frames, &frame_order(old, &next, &frames.concat()), swaps)?;
        taken.extend(frames.concat());
    }
    let mut rest: Vector = lanes.iter().copied().filter(|lane| !taken.contains(lane)).collect();
    rest.sort_by_key(|lane| slot.next[lane.index()]);
    for group in rest.chunk_by(|a, b| slot.next[a.index()].node() == slot.next[b.index()].node()) {
        move_to_new_slot(builder, group, swaps)?;
    }
    Ok(())
}

/// The order in which a convolution reads a frame of `frames`, or else that in which `next` lies.
fn frame_order(program: &Program, next: &[Lane], frames: &[Lane]) -> Vec<usize> {
    let places: HashMap<Lane, usize> =
        frames.iter().copied().zip((0..next.len()).cycle()).collect();
    let windows =
        program.nodes.iter().filter(|node| matches!(node.op.unpinned(), Op::Conv(_) | Op::Pool(_)));
    let mut orders =
        windows.flat_map(|node| &node.args).filter(|arg| arg.len() == next.len()).filter_map(
            |arg| arg.iter().map(|lane| places.get(lane).copied()).collect::<Option<Vec<usize>>>(),
        );
    let is_whole = |order: &Vec<usize>| order.iter().collect::<HashSet<_>>().len() == next.len();
    orders.find(is_whole).unwrap_or_else(|| argsort(next))
}

/// Makes a ring of `frames`, which are lanes of `old`, with each in `order`. Gives its number.
fn ring(
    builder: &mut Builder,
    old: &Slot,
    frames: &[Vector],
    order: &[usize],
    swaps: &mut HashMap<Lane, Lane>,
) -> Result<usize> {
    let lanes: Vector =
        frames.iter().flat_map(|frame| pick(frame, order.iter().copied())).collect();
    let initial = pick(&old.initial, lanes.iter().map(|lane| lane.index()));
    let next = pick(&old.next, lanes[..order.len()].iter().map(|lane| lane.index()));
    let number = builder.program.slots.len();
    builder.program.slots.push(Slot { initial, next, ring: true, ..*old });
    swaps.extend(lanes.into_iter().zip(builder.state(number)?));
    Ok(number)
}
