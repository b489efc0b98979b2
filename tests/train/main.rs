//! `elman::train`. The conformance vectors hold its gradients to PyTorch's too.

mod checkpoint;
mod faults;
mod gradients;
mod graph;
mod optimizers;
mod parameters;
mod replay;
mod slots;
mod tape;

use elman::train::{Parameters, checkpoint::bytes};

/// `len` values, evenly spread between -1 and 1.
fn noise(seed: u32, len: usize) -> Vec<f32> {
    let mut bits = seed.wrapping_mul(0x9e37_79b9);
    let mut next = || {
        bits = bits.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        bits.cast_signed() as f32 / i32::MAX as f32
    };
    (0..len).map(|_| next()).collect()
}

/// Every bit of a model, to compare.
fn snapshot(model: &impl Parameters) -> Vec<u8> {
    bytes(model).collect()
}

fn seeded<M: Parameters>(mut model: M, seed: u64) -> M {
    model.randomize(seed);
    model
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (i, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(close, "element {i} is {found}, not {expected}");
    }
}
