//! Runs a compiled program on the host: the instructions that generated code has, through the
//! library's views.

use elman::generated::Time;
use self_cell::{MutBorrow, self_cell};

use crate::Error;
use crate::error::Result;
use crate::ops::{Cell, Kernel, converted};
use crate::passes::Compiled;
use crate::program::{
    Action, Format, Function, Home, Instruction, Node, Program, Timing, View, len,
};

impl From<elman::Error> for Error {
    fn from(error: elman::Error) -> Self {
        Self(error.to_string())
    }
}

/// A model's arithmetic, in one number format.
pub trait Arithmetic {
    type Value: Copy + Default;

    /// What stands for `value` in `format`.
    fn constant(value: f32, format: Format) -> Self::Value;

    fn apply(
        &self,
        id: usize,
        node: &Node,
        x: &[&[Self::Value]],
        y: &mut [Self::Value],
    ) -> Result<()>;
}

pub struct Floats;

impl Arithmetic for Floats {
    type Value = f32;

    fn constant(value: f32, _: Format) -> f32 {
        value
    }

    fn apply(&self, _: usize, node: &Node, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        node.op.operator().expect("only operators are applied").eval(x, y)
    }
}

type Kernels<'a> = Vec<Option<Kernel<'a>>>;

self_cell!(
    /// For a program with integers: a kernel for each operation that has a form of its own in them,
    /// and the quantised weights that those borrow.
    pub struct Integers {
        owner: MutBorrow<Vec<Vec<i32>>>,
        #[not_covariant]
        dependent: Kernels,
    }
);

impl Integers {
    pub fn of(program: &Program) -> Result<Self> {
        let buffer = |node: &Node| {
            let cell = node.op.cell().filter(|_| node.is_integer());
            Ok(vec![0; cell.map_or(Ok(0), Cell::words)?])
        };
        let buffers = MutBorrow::new(program.nodes.iter().map(buffer).collect::<Result<_>>()?);
        Self::try_new(buffers, |buffers| {
            let nodes = program.nodes.iter().zip(buffers.borrow_mut());
            nodes
                .map(|(node, buffer)| node.integer().map(|it| it.kernel(buffer)).transpose())
                .collect()
        })
    }
}

impl Arithmetic for Integers {
    /// It holds any `f32` exactly, and any integer that a model has.
    type Value = f64;

    fn constant(value: f32, format: Format) -> f64 {
        format.stored(value)
    }

    fn apply(&self, id: usize, node: &Node, x: &[&[f64]], y: &mut [f64]) -> Result<()> {
        self.with_dependent(|_, kernels| match &kernels[id] {
            Some(kernel) => converted(x, y, (|it| it as i64, |it| it as f64), kernel),
            None => {
                converted(x, y, (|it| it as f32, f64::from), |x, y| Floats.apply(id, node, x, y))
            }
        })
    }
}

/// One stream through a program.
pub struct Evaluator<'a, A: Arithmetic> {
    compiled: &'a Compiled,
    arithmetic: A,
    timing: Option<Timing>,
    time: Time,
    /// Each slot. A ring is held with its newest frame first.
    state: Vec<Vec<A::Value>>,
    /// The latest result of each operation.
    pub values: Vec<Vec<A::Value>>,
}

/// The arrays of one call of a function.
struct Frame<V> {
    inputs: Vec<Vec<V>>,
    outputs: Vec<Vec<V>>,
    constants: Vec<Vec<V>>,
    buffers: Vec<Vec<V>>,
}

impl<'a, A: Arithmetic> Evaluator<'a, A> {
    pub fn new(compiled: &'a Compiled, arithmetic: A) -> Self {
        let (timing, values) =
            (compiled.program.timing(), vec![Vec::new(); compiled.program.nodes.len()]);
        let mut evaluator =
            Self { compiled, arithmetic, timing, time: Time::new(), state: Vec::new(), values };
        evaluator.reset();
        evaluator
    }

    pub fn reset(&mut self) {
        let program = &self.compiled.program;
        let initial = |slot| {
            program.initial(slot).map(|(value, format)| A::constant(value, format)).collect()
        };
        (self.state, self.time) = ((0..program.slots.len()).map(initial).collect(), Time::new());
    }

    /// `input` is all the inputs, one after another.
    pub fn step(&mut self, input: &[A::Value]) -> Result<()> {
        let Timing { warm_up, period, .. } =
            self.timing.unwrap_or(Timing { warm_up: 1, period: 1, flush: 0 });
        self.time.tick(warm_up as u32, period as u32);
        self.run(&self.compiled.step, input).map(drop)
    }

    /// Takes a step after the input's end, if any is left.
    pub fn flush(&mut self) -> Result<bool> {
        let goes_on = self.timing.is_some_and(|timing| {
            self.time.flush(timing.warm_up as u32, timing.period as u32, timing.flush as u32)
        });
        if goes_on {
            self.run(
                &self.compiled.step,
                &vec![A::Value::default(); len(&self.compiled.program.inputs)],
            )?;
        }
        Ok(goes_on)
    }

    /// [`step`](Self::step), or with no input [`flush`](Self::flush).
    pub fn advance(&mut self, input: Option<&[A::Value]>) -> Result<bool> {
        match input {
            Some(input) => self.step(input).map(|()| true),
            None => self.flush(),
        }
    }

    pub fn ready(&self) -> bool {
        self.compiled.program.ready.unwrap_or(crate::program::Clock::INPUT).fires(&self.time)
    }

    /// All the outputs, one after another.
    pub fn output(&mut self) -> Result<Vec<A::Value>> {
        self.run(&self.compiled.output, &[])
    }

    /// Runs one of the program's functions, and gives its outputs.
    pub fn run(&mut self, function: &Function, mut input: &[A::Value]) -> Result<Vec<A::Value>> {
        let program = &self.compiled.program;
        let zeros = |len| vec![A::Value::default(); len];
        let constant = |values: &Vec<f32>| {
            values.iter().map(|&value| A::constant(value, Format::F32)).collect()
        };
        let mut frame = Frame {
            inputs: program
                .inputs
                .iter()
                .map(|port| input.split_off(..port.lanes.len()).unwrap_or_default().to_vec())
                .collect(),
            outputs: program.outputs.iter().map(|port| zeros(port.lanes.len())).collect(),
            constants: function.constants.iter().map(constant).collect(),
            buffers: function.buffers.iter().map(|buffer| zeros(buffer.len)).collect(),
        };
        let time = self.time;
        for instruction in
            function.instructions.iter().filter(|instruction| instruction.runs(&time))
        {
            self.execute(instruction, &mut frame)?;
        }
        Ok(frame.outputs.concat())
    }

    /// All that follows the start of `view`.
    fn memory<'m>(&'m mut self, frame: &'m mut Frame<A::Value>, view: View) -> &'m mut [A::Value] {
        let program = &self.compiled.program;
        let array = match view.home {
            Home::Input(port) => &mut frame.inputs[port][..],
            Home::Output(port) => &mut frame.outputs[port],
            Home::Constant(constant) => &mut frame.constants[constant],
            Home::Scratch(buffer) => &mut frame.buffers[buffer],
            Home::State { slot, part } => {
                &mut self.state[slot][part * program.slots[slot].initial.len() / 2..]
            }
            Home::Frame { slot, ago } => {
                &mut self.state[slot][ago * program.slots[slot].next.len()..]
            }
            Home::Variable(_) => unreachable!("a step and an output have no variables"),
        };
        &mut array[view.start..]
    }

    fn execute(&mut self, instruction: &Instruction, frame: &mut Frame<A::Value>) -> Result<()> {
        let Instruction { action, inputs, output, .. } = instruction;
        let mut x: Vec<Vec<_>> =
            inputs.iter().map(|&view| self.memory(frame, view)[..view.len].to_vec()).collect();
        let mut y = self.memory(frame, *output)[..output.len].to_vec();
        match *action {
            Action::Apply { node: id, over } => {
                let node = &self.compiled.program.nodes[id];
                if let Some(over) = over {
                    x.insert(over.min(x.len()), y.clone());
                    x.resize(node.args.len(), y.clone());
                }
                self.arithmetic.apply(
                    id,
                    node,
                    &x.iter().map(Vec::as_slice).collect::<Vec<_>>(),
                    &mut y,
                )?;
                self.values[id].clone_from(&y);
            }
            Action::Fill(value) => y.fill(A::constant(value, Format::F32)),
            Action::Copy => y = x.remove(0),
            Action::Strided { to, from, loops: [outer, inner] } => {
                for (m, n) in (0..outer.count as isize)
                    .flat_map(|m| (0..inner.count as isize).map(move |n| (m, n)))
                {
                    y[to.wrapping_add_signed(m * outer.to + n * inner.to)] =
                        x[0][from.wrapping_add_signed(m * outer.from + n * inner.from)];
                }
            }
            Action::Table(ref entries) => entries.iter().for_each(|&[to, from]| y[to] = x[0][from]),
            Action::Unroll => {
                y = self.memory(frame, inputs[0])[..output.len]
                    .rchunks(inputs[0].len)
                    .flatten()
                    .copied()
                    .collect()
            }
            Action::Push => self.memory(frame, *output).rotate_right(output.len),
        }
        let y = if *action == Action::Push { &x[0] } else { &y };
        self.memory(frame, *output)[..output.len].copy_from_slice(y);
        Ok(())
    }
}
