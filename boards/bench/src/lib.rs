//! The Cortex-M benchmark cases, for any board that can time them.
//!
//! Each case calls elman as a user would, on data that the optimiser cannot see, and panics if its
//! result is wrong. A board implements [`Meter`] and calls [`run`].
//!
//! To build only some cases, set `ELMAN_BENCH_CASES` to a part of their names, such as `gru f32`.
//! A `,` separates alternatives, and `^` and `$` stand for the start and end of a name. The name of
//! a file, such as `conv.rs`, stands for its cases. A leading `!` builds the other cases instead.

#![no_std]
// Which helpers are used depends on which cases are selected.
#![allow(dead_code, unused_imports, unused_macros, unused_variables)]
#![allow(long_running_const_eval)]

use core::hint::black_box;

use elman::Cell;

/// Defines a family's `run` from lines of `"name" => closure;`. Keep each name and its `=>` at
/// the start of a line, where `build.rs` finds them.
///
/// Mark a case `#[cfg(fpu)]` to leave it out on the M0.
macro_rules! cases {
    ($($(#[$only:meta])* $name:literal => $case:expr;)*) => {
        pub fn run(meter: &mut impl $crate::Meter) {
            $(
                #[cfg(case = $name)]
                $(#[$only])*
                $crate::Case { name: $name, meter: &mut *meter }.run($case);
            )*
        }
    };
}

mod audio;
mod cells;
mod conv;
mod exercises;
mod int8;
mod int8_layers;
mod losses;

/// `NORMAL` holds 1,024 standard normal values, and `UNIFORM` 33,792 between -1 and 1. That takes
/// half of the M0's flash, unless only constants read it.
///
/// Each cell and size that a case names has a module such as `gru_16x32`, with the sizes `I` and
/// `H`, the weights `W`, `R` and `B` in ONNX order, a few `INPUTS`, and the hidden state that f64
/// gives after them, `EXPECTED`.
mod data {
    include!(concat!(env!("OUT_DIR"), "/data.rs"));
}

/// A way to measure a case, such as a cycle counter.
pub trait Meter {
    /// Calls `work` exactly once, and reports what it cost.
    fn measure(&mut self, name: &'static str, work: impl FnMut());
}

/// Measures and checks every case.
pub fn run(meter: &mut impl Meter) {
    cells::run(meter);
    losses::run(meter);
    int8::run(meter);
    conv::run(meter);
    int8_layers::run(meter);
    audio::run(meter);
    exercises::run(meter);
}

/// What the closure of a case is given.
struct Case<'a, M> {
    name: &'static str,
    meter: &'a mut M,
}

impl<M: Meter> Case<'_, M> {
    /// Not inlined, so that the cases' locals are not all on the stack at once.
    #[inline(never)]
    fn run(mut self, case: impl FnOnce(&mut Self)) {
        case(&mut self);
    }

    /// Measures `work`. The optimiser cannot see what it captures, but can see a static that it
    /// names.
    fn measure(&mut self, work: impl FnMut()) {
        self.meter.measure(self.name, black_box(work));
    }

    /// Steps `cell` through `inputs`, measures the last step, and returns the state.
    fn last_step<C: Cell>(&mut self, cell: &C, inputs: &[C::Input]) -> C::State {
        let (last, earlier) = black_box(inputs).split_last().unwrap();
        let mut state = cell.initial_state();
        for x in earlier {
            black_box(cell).step(x, &mut state);
        }
        self.measure(|| cell.step(last, &mut state));
        state
    }

    /// Panics unless each value is within `tolerance` of what is expected.
    fn check(&self, found: &[f32], expected: &[f32], tolerance: f32) {
        assert_eq!(found.len(), expected.len(), "{}", self.name);
        for (found, expected) in found.iter().zip(expected) {
            assert!((found - expected).abs() <= tolerance, "{}: {found} for {expected}", self.name);
        }
    }
}
