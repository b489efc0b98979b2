//! The instructions that bring values together, from wherever they lie.

use std::collections::BTreeMap;

use super::Scheduler;
use super::nests::{Nest, nests};
use crate::program::{Action, Home, Lane, Loop, View};

impl Scheduler<'_> {
    /// Copies `lanes` to `target`.
    pub(super) fn gather(&mut self, lanes: &[Lane], target: View) {
        let mut sources: BTreeMap<Home, Vec<[usize; 2]>> = BTreeMap::new();
        let mut values: Vec<(usize, f32)> = Vec::new();
        for (&lane, to) in lanes.iter().zip(target.start..) {
            match self.locate(lane) {
                Some(place) if place == (target.home, to) => {}
                Some((home, from)) => sources.entry(home).or_default().push([to, from]),
                None => values.extend(lane.value().map(|value| (to, value))),
            }
        }
        if let Some(&(_, first)) = values.first() {
            let is_uniform = values.iter().all(|value| value.1.to_bits() == first.to_bits());
            if is_uniform && values.len() == lanes.len() {
                return self.push(Action::Fill(first), Vec::new(), target);
            }
            let table = self.constant(if is_uniform {
                vec![first]
            } else {
                values.iter().map(|value| value.1).collect()
            });
            sources.insert(
                table.home,
                values
                    .iter()
                    .zip((0..table.len).cycle())
                    .map(|(value, from)| [value.0, from])
                    .collect(),
            );
        }
        self.unroll(&mut sources);
        for (home, points) in sources {
            self.copy_points(home, target.home, points);
        }
    }

    /// Replaces the frames of each ring among `sources` with one buffer, if there are many.
    fn unroll(&mut self, sources: &mut BTreeMap<Home, Vec<[usize; 2]>>) {
        let mut rings: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for home in sources.keys() {
            if let &Home::Frame { slot, ago } = home {
                rings.entry(slot).or_default().push(ago);
            }
        }
        for (slot, agos) in rings {
            let (len, newest, oldest) =
                (self.program.slots[slot].next.len(), agos[0], agos[agos.len() - 1]);
            let is_sparse = agos.len() <= 8 && oldest - newest >= agos.len();
            if agos.len() <= 2 || is_sparse {
                continue;
            }
            let buffer = self.buffer((oldest - newest + 1) * len, self.program.slot_format(slot));
            self.push(
                Action::Unroll,
                vec![View::of(Home::Frame { slot, ago: newest }, len)],
                buffer,
            );
            let mut points = Vec::new();
            for ago in agos {
                let frame = sources.remove(&Home::Frame { slot, ago }).unwrap_or_default();
                points
                    .extend(frame.into_iter().map(|[to, from]| [to, (oldest - ago) * len + from]));
            }
            points.sort_unstable();
            sources.insert(buffer.home, points);
        }
    }

    fn copy_points(&mut self, from: Home, to: Home, points: Vec<[usize; 2]>) {
        let extent = |side: usize| points.iter().map(|point| point[side] + 1).max().unwrap_or(0);
        let (source, target, nests) =
            (View::of(from, extent(1)), View::of(to, extent(0)), nests(&points));
        if nests.len() > 4 && 8 * nests.len() > points.len() {
            return self.push(Action::Table(points), vec![source], target);
        }
        for Nest { start: [at, start], loops } in nests {
            match loops {
                [Loop { count: 1, .. }, Loop { count: len, to: 1, from: 1 }] => {
                    self.push(
                        Action::Copy,
                        vec![View { home: from, start, len }],
                        View { home: to, start: at, len },
                    );
                }
                _ => {
                    self.push(Action::Strided { to: at, from: start, loops }, vec![source], target)
                }
            }
        }
    }
}
