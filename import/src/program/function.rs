//! A program laid out in memory: instructions, in the order in which they run.

use elman::generated::Time;

use super::{Clock, End, Format, Program};

/// An array that a function can read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Home {
    Input(usize),
    Output(usize),
    /// A slot. An LSTM's `c` is its part 1.
    State {
        slot: usize,
        part: usize,
    },
    /// The frame that a ring took this many turns ago.
    Frame {
        slot: usize,
        ago: usize,
    },
    /// One of the function's constants.
    Constant(usize),
    /// One of the function's buffers.
    Scratch(usize),
    /// A variable of the code around the function.
    Variable(&'static str),
}

/// Values that lie one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub home: Home,
    pub start: usize,
    pub len: usize,
}

impl View {
    pub fn of(home: Home, len: usize) -> Self {
        Self { home, start: 0, len }
    }
}

/// One loop of a copy: its count, and its strides in the target and in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop {
    pub count: usize,
    pub to: isize,
    pub from: isize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The operation of a node. If it works in place, the output is this operand of it already,
    /// and the inputs are the others.
    Apply {
        node: usize,
        over: Option<usize>,
    },
    Fill(f32),
    /// Copies the input to the output, which is as long.
    Copy,
    /// Copies in two loops, the outer first, from these positions in the output and the input.
    Strided {
        to: usize,
        from: usize,
        loops: [Loop; 2],
    },
    /// Copies single values: each entry is a position in the output, and one in the input.
    Table(Vec<[usize; 2]>),
    /// Copies frames of a ring, the oldest first. The input is the newest of them.
    Unroll,
    /// Pushes each frame of the input to a ring.
    Push,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub action: Action,
    pub inputs: Vec<View>,
    pub output: View,
    /// It runs at the steps of this clock.
    pub clock: Clock,
    /// Instead, it runs at the steps that the clock would have if it had not ended.
    pub after_end: bool,
    /// The node that it is work for, if any.
    pub node: Option<usize>,
}

impl Instruction {
    pub fn runs(&self, time: &Time) -> bool {
        match self.after_end {
            _ if self.clock == Clock::ALWAYS => true,
            true => Clock { end: End::Never, ..self.clock }.fires(time) && !self.clock.fires(time),
            false => self.clock.fires(time),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub len: usize,
    pub format: Format,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub instructions: Vec<Instruction>,
    pub buffers: Vec<Buffer>,
    pub constants: Vec<Vec<f32>>,
    /// Where the values that were asked for are left.
    pub results: Vec<View>,
}

impl Function {
    pub fn scratch_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.len * buffer.format.bytes()).sum()
    }

    /// The format of some value in `home`, which tells the type of them all. A constant has that of
    /// what reads it.
    pub fn format(&self, home: Home, program: &Program) -> Format {
        let of_port =
            |port: &super::Port| program.format(*port.lanes.iter().min().expect("it has values"));
        match home {
            Home::Input(port) => of_port(&program.inputs[port]),
            Home::Output(port) => of_port(&program.outputs[port]),
            Home::State { slot, part: 1 } if program.slot_format(slot) != Format::F32 => {
                Format::I32
            }
            Home::State { slot, .. } | Home::Frame { slot, .. } => program.slot_format(slot),
            Home::Scratch(buffer) => self.buffers[buffer].format,
            Home::Variable(_) => Format::F32,
            Home::Constant(_) => {
                let reader = self
                    .instructions
                    .iter()
                    .find(|it| it.inputs.iter().any(|view| view.home == home));
                reader.map_or(Format::F32, |reader| self.format(reader.output.home, program))
            }
        }
    }

    /// The nodes that it computes, in order, and at which steps.
    pub fn applied(&self) -> impl Iterator<Item = (usize, Clock)> {
        self.instructions.iter().filter_map(|instruction| match instruction.action {
            Action::Apply { node, .. } => Some((node, instruction.clock)),
            _ => None,
        })
    }
}
