//! Finds, in a graph of one step, the outputs that are the next values of inputs.
//!
//! The data flow decides. An input is state if a loop or a cell takes it to an output, or if that
//! output is the input moved along with something new put in, as a cache is. Any other recurrence
//! looks just like a signal that is filtered: `mic_out = mic_in * mask`. There the names break the
//! tie. An input that stays an input is always right, as the caller then feeds it.

use std::collections::HashSet;

use super::{Lowering, cells};
use crate::Options;
use crate::error::{Result, quoted};
use crate::ops::{CellKind, Op};
use crate::program::{Lane, Program};
use crate::read::Graph;
use crate::tensor::Tensor;

/// An input and the output that is its next value, by position.
pub type Pair = (usize, usize);

impl Lowering<'_> {
    pub(super) fn pairs(
        &mut self,
        inputs: &[Tensor],
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Pair>> {
        let file = &self.onnx.graph;
        let outputs = file.outputs.len();
        let sizes: Vec<usize> =
            self.builder.program.outputs.iter().map(|port| port.lanes.len()).collect();
        let mut pairs = Vec::new();
        for (input, output) in &options.states {
            let position =
                |names: &[String], name| names.iter().position(|n| n == name).unwrap_or(0);
            let pair = (position(&file.inputs, input), position(&file.outputs, output));
            ensure!(
                inputs[pair.0].len() == sizes[pair.1] && is_free(&pairs, pair),
                "{} and {} cannot be one state: their sizes differ, or one is used twice",
                quoted(input),
                quoted(output)
            );
            pairs.push(pair);
        }
        let given = pairs.len();

        // Later inputs and outputs first: the data comes before the state in both lists.
        let all = (0..inputs.len()).rev().flat_map(|i| (0..outputs).rev().map(move |o| (i, o)));
        let mut candidates: Vec<Pair> =
            all.filter(|&(i, o)| inputs[i].len() == sizes[o] && inputs.len() > 1).collect();
        let named =
            |&(input, output): &Pair| names_match(&file.inputs[input], &file.outputs[output]);
        candidates.sort_by_key(|pair| !named(pair));
        // To a cell's matrices, `x` and `h` look alike.
        for &(input, output) in candidates.iter().filter(|pair| pair.0 > 0 || named(pair)) {
            let lanes = inputs[input].lanes()?;
            cells::recognise(&mut self.builder, lanes, |program| &program.outputs[output].lanes)?;
        }

        let program = &self.builder.program;
        self.builder.budget =
            self.builder.budget.saturating_sub(candidates.len() * program.nodes.len());
        let lanes =
            |(input, output): Pair| (&program.inputs[input].lanes, &program.outputs[output].lanes);
        // Whether another output is computed from this one.
        let is_used = |output: usize| {
            let own: HashSet<Lane> = program.outputs[output].lanes.iter().copied().collect();
            let others = program.outputs.iter().enumerate().filter(|other| other.0 != output);
            let others: Vec<&Lane> = others.flat_map(|(_, port)| &port.lanes).collect();
            let read = program
                .needed(others.iter().copied())
                .into_iter()
                .flat_map(|id| program.nodes[id].args.iter().flatten());
            read.chain(others).any(|lane| own.contains(lane)) || feeds_another(file, output)
        };
        let flows = |pair: Pair| {
            let (before, after) = lanes(pair);
            let is_looped = self.loop_states.iter().any(|[a, b]| a == before && b == after);
            // `tanh(W [a, b])` is a spelled-out RNN on `a`, but it is a dense layer too.
            let is_sure = |is_dense: bool| !is_dense || named(&pair) || is_used(pair.1);
            is_looped
                || through_a_cell(program, before, after).is_some_and(is_sure)
                || is_shifted(before, after)
        };
        for &pair in &candidates {
            if is_free(&pairs, pair) && flows(pair) {
                pairs.push(pair);
                let (before, after) = lanes(pair);
                if through_a_cell(program, before, after) == Some(true) && !named(&pair) {
                    notes.push(format!(
                        "{} is taken as the next value of {}, since it is computed as an RNN's state is",
                        quoted(&file.outputs[pair.1]),
                        quoted(&file.inputs[pair.0])
                    ));
                }
            }
        }
        for &pair in candidates.iter().filter(|pair| named(pair)) {
            let (input, output) = (&file.inputs[pair.0], &file.outputs[pair.1]);
            let depends = program.needed(lanes(pair).1).contains(&pair.0);
            let is_last = pairs.len() + 1 == outputs;
            let sounds_so = sounds_like_state(input) || sounds_like_state(output);
            let is_state = sounds_so || pair.0 > 0 && !is_last && (!depends || is_used(pair.1));
            if is_state && is_free(&pairs, pair) && pairs.len() + 1 < inputs.len() {
                pairs.push(pair);
                if !sounds_so {
                    notes.push(format!(
                        "{} is taken as the next value of {}, since their names match",
                        quoted(output),
                        quoted(input)
                    ));
                }
            }
        }

        // A cell's state is carried whole or not at all.
        for node in program.live().into_iter().map(|id| &program.nodes[id]) {
            let (Op::Cell(_) | Op::Scan(_)) = node.op else { continue };
            let pair_of = |lane: &Lane| pairs.iter().position(|pair| Some(pair.0) == lane.node());
            let is_loose = |lane: &Lane| {
                lane.node().is_some_and(|id| id < inputs.len()) && pair_of(lane).is_none()
            };
            let (Some(loose), Some(half)) = (
                node.args[1].iter().find(|lane| is_loose(lane)),
                node.args[1].iter().find_map(pair_of),
            ) else {
                continue;
            };
            let [carried, loose] =
                [pairs[half].0, loose.node().unwrap_or(0)].map(|input| quoted(&file.inputs[input]));
            ensure!(
                half >= given,
                "{carried} and {loose} are the state of one cell, so both must be state, or neither"
            );
            pairs.remove(half);
            notes.push(format!("no output returns {loose}, so that cell's state is not carried, and {carried} is an input too"));
        }
        for input in 1..inputs.len() {
            let free = |&&pair: &&Pair| pair.0 == input && is_free(&pairs, pair);
            let is_cell =
                |pair: Pair| through_a_cell(program, lanes(pair).0, lanes(pair).1).is_some();
            if let Some(&(_, output)) =
                candidates.iter().find(free).filter(|&&pair| outputs > 1 || is_cell(pair))
            {
                let [input, output] =
                    [&file.inputs[input], &file.outputs[output]].map(|name| quoted(name));
                notes.push(format!(
                    "{input} is taken as an input of every step. If it is state, name the output that \
                     feeds it, as in `--state {}={}`",
                    input.trim_matches('`'),
                    output.trim_matches('`'),
                ));
            }
        }
        let is_scanned =
            |lane: &Lane| lane.node().is_some_and(|id| matches!(program.nodes[id].op, Op::Scan(_)));
        self.seen.scans_state = pairs.iter().all(|&pair| lanes(pair).1.iter().all(is_scanned));
        pairs.sort_unstable();
        Ok(pairs)
    }
}

fn is_free(pairs: &[Pair], (input, output): Pair) -> bool {
    pairs.iter().all(|pair| pair.0 != input && pair.1 != output)
}

/// Whether the file computes another output from this one, even if folding has since cut that path.
fn feeds_another(file: &Graph, output: usize) -> bool {
    let (mut own, mut needed) = (&file.outputs[output], HashSet::new());
    needed.extend(file.outputs.iter().filter(|&other| other != own));
    for node in file.nodes.iter().rev() {
        if node.outputs.iter().any(|name| needed.contains(name)) {
            needed.extend(node.inputs.iter().filter(|name| !name.is_empty()));
        } else if let ("Identity", [from]) = (node.op.as_str(), &node.inputs[..])
            && node.outputs.contains(own)
        {
            own = from;
        }
    }
    needed.contains(own)
}

/// If a cell takes some of `before` to the same of `after`: whether it could be a dense layer too.
fn through_a_cell(program: &Program, before: &[Lane], after: &[Lane]) -> Option<bool> {
    before.iter().zip(after).find_map(|(before, after)| {
        let node = &program.nodes[after.node()?];
        let cell = match &node.op {
            Op::Cell(cell) => cell,
            Op::Scan(scan) => &scan.cell,
            _ => return None,
        };
        let state = &node.args[1];
        let position = (after.index() + state.len()).checked_sub(node.width())?;
        (state[position] == *before).then_some(cell.spelled && cell.kind == CellKind::Rnn)
    })
}

/// Whether `after` is `before` with its values moved one way, and new ones in the gaps. A few values
/// may be picked that way by chance, so half must stay, or else several that move as one.
fn is_shifted(before: &[Lane], after: &[Lane]) -> bool {
    let own = after.iter().enumerate().filter(|(_, lane)| lane.node() == before[0].node());
    let moves: Vec<_> =
        own.map(|(position, lane)| position as isize - lane.index() as isize).collect();
    let is_new = |lane: &Lane| lane.node().is_some_and(|id| Some(id) != before[0].node());
    let move_as_one = moves.len() > 1 && moves.iter().all(|&distance| distance == moves[0]);
    after.iter().any(is_new)
        && moves.iter().any(|&distance| distance < 0) != moves.iter().any(|&distance| distance > 0)
        && (2 * moves.len() >= before.len() || move_as_one)
}

#[test]
fn a_cache_is_told_from_values_that_are_picked() {
    // A digit is that value of the input, and a dot is a new one.
    let shifts = |after: &str| {
        let lane = |c: char| c.to_digit(10).map_or(Lane::new(1, 0), |at| Lane::new(0, at as usize));
        is_shifted(&Lane::of(0, 0..after.len()), &after.chars().map(lane).collect::<Vec<_>>())
    };
    assert!(["123.", ".0", "12.45.", "45...."].into_iter().all(shifts));
    assert!(!["1...", "2.5...", "10..", "1234"].into_iter().any(shifts));
}

fn words(name: &str) -> Vec<String> {
    name.trim_end_matches(":0").split(['_', '.', '/', '-']).map(str::to_ascii_lowercase).collect()
}

/// Whether the names are those of one thing before and after: `h` and `h_next`, `c0` and `cn`.
fn names_match(input: &str, output: &str) -> bool {
    const MARKS: [&str; 10] =
        ["in", "input", "prev", "old", "init", "out", "output", "next", "new", "updated"];
    let stem =
        |name| words(name).into_iter().filter(|word| !MARKS.contains(&&**word)).collect::<String>();
    let (before, after) = (stem(input), stem(output));
    let first_and_last = after
        .strip_suffix('n')
        .is_some_and(|stem| before.strip_suffix('0').unwrap_or(&before) == stem);
    before.contains(char::is_alphabetic) && (before == after || first_and_last)
}

/// Whether a name is one that people give to state, and not to a signal.
fn sounds_like_state(name: &str) -> bool {
    const WORDS: &str = "h c hn cn hx cx hidden cell state states cache caches mem memory buffer \
                         history context prev old init next new updated";
    let is_state = |word: &String| {
        WORDS.split(' ').any(|known| known == word.trim_end_matches(|c: char| c.is_ascii_digit()))
    };
    words(name).iter().any(is_state)
}

#[test]
fn names_of_a_state_match_and_others_do_not() {
    for (input, output) in
        [("h", "h_next"), ("c0", "cn"), ("state_in:0", "State_Out"), ("m1", "new_m1")]
    {
        assert!(names_match(input, output), "{input} {output}");
        assert!(sounds_like_state(input) || sounds_like_state(output), "{input} {output}");
    }
    for (input, output) in
        [("input_2", "output_2"), ("h1", "h2_next"), ("far", "mask"), ("h0", "cn")]
    {
        assert!(!names_match(input, output), "{input} {output}");
    }
    assert!(names_match("mic_in", "mic_out") && !sounds_like_state("mic_in"));
}
