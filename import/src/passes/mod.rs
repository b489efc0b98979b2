//! The passes, in the order in which they run. The program is verified after each.

mod caches;
mod clips;
mod clocks;
pub mod differentiate;
mod fuse;
mod layout;
mod memory;
pub mod precision;
mod prune;
mod read_out;
mod structure;
mod taps;
pub mod views;

use std::fmt::{Display, Write};

use crate::error::Result;
use crate::program::{Function, Program};

type Pass = (&'static str, fn(&Program) -> Result<Program>);

/// What every program goes through. They settle what the state is.
const STATE: [Pass; 3] =
    [("clocks", clocks::trim), ("read_out", read_out::split), ("slots", read_out::regroup)];

/// What makes an `f32` program fast. They change weights, so layers that learn must skip them.
const OPTIMISE: [Pass; 6] = [
    ("fuse", fuse::fuse),
    ("prune", prune::prune),
    ("structure", structure::find),
    ("layout", layout::sort),
    ("caches", caches::arrange),
    ("layout", layout::sort),
];

/// What follows those, for a program that is to be quantised.
const PREPARE: [Pass; 2] = [("clips", clips::fold), ("taps", taps::separate)];

/// A program with its two functions.
#[derive(Clone)]
pub struct Compiled {
    pub program: Program,
    pub step: Function,
    pub output: Function,
}

/// The text of `--dump`, if it is wanted.
#[derive(Clone, Default)]
pub struct Log(pub Option<String>);

impl Log {
    pub fn record(&mut self, pass: &str, result: &dyn Display, verdict: Result<()>) -> Result<()> {
        if let Some(text) = &mut self.0 {
            writeln!(text, "== {pass}\n{result}").expect("a string takes any text");
        }
        verdict.map_err(|error| {
            error!("the importer has a fault, in its pass `{pass}`: {error}. Please report it")
        })
    }

    fn run(&mut self, passes: &[Pass], program: &Program) -> Result<Program> {
        passes.iter().try_fold(program.clone(), |program, (name, pass)| {
            let program = pass(&program)?;
            self.record(name, &program, program.verify()).map(|()| program)
        })
    }
}

/// The program that all forms of a model start from.
pub fn settle(lowered: &Program, log: &mut Log) -> Result<Program> {
    log.record("lower", lowered, lowered.verify())?;
    log.run(&STATE, lowered)
}

pub fn optimise(program: &Program, log: &mut Log) -> Result<Program> {
    log.run(&OPTIMISE, program)
}

/// The program that is quantised. Without `structure`, each layer stays a plain matrix.
pub fn prepare(program: &Program, structure: bool, log: &mut Log) -> Result<Program> {
    let passes = OPTIMISE.into_iter().filter(|pass| structure || pass.0 != "structure");
    log.run(&passes.chain(PREPARE).collect::<Vec<_>>(), program)
}

/// Lays out the step and the output.
pub fn compile(program: Program, log: &mut Log) -> Result<Compiled> {
    let step = lay_out(&program, views::Request::step(&program), "step", log)?;
    let output = lay_out(&program, views::Request::output(&program), "output", log)?;
    Ok(Compiled { program, step, output })
}

/// The function that does what `request` asks.
pub fn lay_out(
    program: &Program,
    request: views::Request,
    name: &str,
    log: &mut Log,
) -> Result<Function> {
    let function = views::schedule(program, request);
    log.record(&format!("views of {name}"), &function, function.verify(program))?;
    let function = memory::plan(program, function);
    log.record(&format!("memory of {name}"), &function, function.verify(program))?;
    Ok(function)
}
