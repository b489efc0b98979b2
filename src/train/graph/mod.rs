//! What the backward pass of a generated `Trainer` is made of.
//!
//! It is not meant for use by hand. Generated code is committed, so it must go on compiling: items
//! here can be added, but never changed.
//!
//! `d_x` is the gradient of `x`. A function adds to the gradient of an operand, unless the operation
//! worked in place: it then changes `d` from the result's gradient into the operand's. Given slices
//! that do not fit each other, it stops at the shortest.

mod cells;
mod copies;
mod elementwise;
mod linear;
mod products;
mod rows;
mod tape;
mod windows;

pub use cells::{Along, Cell, cell_rows, record_scan};
pub use copies::{Ring, drain, drain_gathered, drain_strided, zero};
pub use elementwise::{activation, add, add_each, add_product, at, each, relu};
pub use linear::{add_matmul, add_transposed_matmul, bands, fft};
pub use products::{Held, dense_input, dense_weights, share_biases, tie_phases};
pub use rows::{extreme, factors, log_softmax, normalize, softmax, sum};
pub use tape::{Rewind, Stack, restore, time_at};
pub use windows::{Rows, Slide, Window};
