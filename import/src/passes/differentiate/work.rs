//! The arrays that a trainer works in.

use std::collections::BTreeMap;

use super::Sweep;
use crate::ops::{Cell, Op, Scan};
use crate::program::{Buffer, Format, Home, Program};

/// Up to this many bytes, [`Work`] is on the stack. Above it, it is part of the trainer.
const SMALL: usize = 512;

/// The generated `Work`: all that a pass writes to, but the state and the tape. It starts as zeros.
#[derive(Clone, Default)]
pub struct Work {
    /// By name.
    pub fields: BTreeMap<String, Field>,
}

#[derive(Clone, Copy)]
pub enum Field {
    Array(Buffer),
    /// The gradient of a ring: the values of a frame, and the frames.
    Ring([usize; 2]),
    Held([usize; 2]),
}

impl Work {
    pub fn new(program: &Program, head: &Sweep, step: Option<&Sweep>) -> Self {
        let mut work = Self::default();
        let floats = |len| Buffer { len, format: Format::F32 };
        for sweep in step.into_iter().chain([head]) {
            let gathers = sweep.crossings.iter().map(|crossing| &crossing.gather);
            for function in gathers.chain([&sweep.function]) {
                for (number, &buffer) in function.buffers.iter().enumerate() {
                    work.reserve(Self::buffer(number, buffer), buffer);
                }
            }
            for home in sweep.gradients(program).map(|view| view.home) {
                let name = Self::gradient(home);
                match home {
                    Home::Scratch(number) => work.reserve(name, sweep.function.buffers[number]),
                    Home::State { slot, .. } | Home::Frame { slot, .. } => match &program.slots
                        [slot]
                    {
                        ring if ring.ring => {
                            work.fields.insert(name, Field::Ring([ring.next.len(), ring.depth()]));
                        }
                        slot => work.reserve(name, floats(slot.next.len())),
                    },
                    _ => unreachable!("nothing else depends on a layer"),
                }
            }
            for (id, needs) in sweep.rules() {
                work.reserve("spare".into(), floats(needs.spare));
                work.reserve("rows".into(), floats(needs.rows));
                work.fields.extend(needs.held.map(|sizes| (Self::held(id), Field::Held(sizes))));
            }
        }
        work
    }

    /// The field for a function's buffer. Functions take turns with them.
    pub fn buffer(number: usize, Buffer { format, .. }: Buffer) -> String {
        match format.element() {
            "f32" => format!("x{}", number + 1),
            element => format!("x{}_{element}", number + 1),
        }
    }

    /// The field for the gradient of a buffer or of a slot.
    pub fn gradient(home: Home) -> String {
        match home {
            Home::State { slot, .. } | Home::Frame { slot, .. } => format!("d_slot{}", slot + 1),
            Home::Scratch(number) => format!("d{}", number + 1),
            _ => unreachable!("nothing else depends on a layer"),
        }
    }

    pub fn held(node: usize) -> String {
        format!("held{node}")
    }

    fn reserve(&mut self, name: String, buffer: Buffer) {
        if buffer.len > self.len(&name) {
            self.fields.insert(name, Field::Array(buffer));
        }
    }

    /// The values in an array, or in a frame of a ring.
    pub fn len(&self, name: &str) -> usize {
        match self.fields.get(name) {
            Some(&(Field::Array(Buffer { len, .. }) | Field::Ring([len, _]))) => len,
            _ => 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let bytes = |field: &Field| match *field {
            Field::Array(Buffer { len, format }) => len * format.bytes(),
            Field::Ring([len, depth]) => 4 * (len * depth + 1),
            Field::Held([inputs, outputs]) => 4 * (inputs + outputs + 1),
        };
        self.fields.values().map(bytes).sum::<usize>().next_multiple_of(8)
    }

    pub fn is_on_the_stack(&self) -> bool {
        self.bytes() <= SMALL
    }
}

/// The cell that `op` runs, for which its backward pass has a `back::Cell` on the stack.
pub fn cell_room(op: &Op) -> Option<&Cell> {
    if let Op::Cell(cell) | Op::Scan(Scan { cell, .. }) = op { Some(cell) } else { None }
}
