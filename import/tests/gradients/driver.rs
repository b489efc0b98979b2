//! Compiled beside the generated models, as the module `driver`.
//!
//! Weights and gradients go in and out as checkpoints, which are the only way to single weights.

use elman::Error;

/// The words before a checkpoint's body.
const HEADER: usize = 5;

/// How far each weight is moved. A long step may cross a kink, and a short one drowns in rounding.
const STEPS: [f32; 7] = [1e-3, 3e-4, 3e-3, 1e-4, 1e-2, 3e-5, 1e-5];

/// Half the squared distance from a fixed target, summed over the calls.
pub struct Loss {
    total: f64,
    calls: usize,
    pub wants_gradient: bool,
}

impl Loss {
    pub fn add(&mut self, y: &[&[f32]], d: &mut [&mut [f32]]) -> f32 {
        let d = d.iter_mut().flat_map(|d| d.iter_mut());
        let mut own = 0.0;
        for (position, (y, d)) in y.concat().into_iter().zip(d).enumerate() {
            let error = f64::from(y) - (position as f64 + 1.0).sin();
            (own, *d) = (own + error * error / 2.0, error as f32);
        }
        (self.total, self.calls) = (self.total + own, self.calls + 1);
        own as f32
    }

    /// The same for the only call. An error saves the way back, when that is not wanted.
    pub fn once(&mut self, y: &[&[f32]], d: &mut [&mut [f32]]) -> Result<f32, Error> {
        let own = self.add(y, d);
        if self.wants_gradient { Ok(own) } else { Err(Error::NotFinite) }
    }
}

/// Learns with the weights of a checkpoint. Gives the result, and the trainer's gradient.
pub type Learn<'a> = &'a mut dyn FnMut(&[u8], &mut Loss) -> (Result<f32, Error>, Vec<u8>);

fn body(checkpoint: &[u8]) -> Vec<f32> {
    let words = checkpoint.as_chunks().0;
    words[HEADER..words.len() - 1].iter().map(|&word| f32::from_le_bytes(word)).collect()
}

fn with_body(checkpoint: &[u8], body: &[f32]) -> Vec<u8> {
    let mut bytes = checkpoint[..4 * HEADER].to_vec();
    body.iter().for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()));
    let shift = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    let table: Vec<u32> = (0..256).map(|byte| (0..8).fold(byte, shift)).collect();
    let crc =
        bytes.iter().fold(!0, |crc: u32, &byte| (crc >> 8) ^ table[usize::from(crc as u8 ^ byte)]);
    [bytes, (!crc).to_le_bytes().to_vec()].concat()
}

/// Which way to move a weight. Equal ones move together, since the phases of a transposed
/// convolution share their bias, and a tap that a phase lacks stays where it is.
fn direction(weight: f32) -> f32 {
    match weight.to_bits() {
        0x8000_0000 => 0.0,
        bits if bits.wrapping_mul(0x9e37_79b9) >> 31 == 0 => 1.0,
        _ => -1.0,
    }
}

/// Prints the loss and the number of its terms. Then for each matrix it prints the weights, their
/// gradient, and the slope in one direction by the gradient and by the nearest central difference.
///
/// In the checkpoint `marked`, the only words that are 1 are those that start a matrix.
pub fn run(factory: &[u8], marked: &[u8], learn: Learn<'_>) {
    let new = |wants_gradient| Loss { total: 0.0, calls: 0, wants_gradient };
    // Twice, since nothing but the gradient may stay in a trainer, and that must add up.
    let mut loss = new(true);
    let (result, once) = learn(factory, &mut loss);
    let (weights, gradient) = (body(factory), body(&once));
    let twice = body(&learn(factory, &mut new(true)).1);
    let largest = gradient.iter().fold(0.0, |most, slope| slope.abs().max(most));
    for (once, twice) in gradient.iter().zip(twice) {
        assert!((2.0 * once - twice).abs() <= 1e-4 * largest + 1e-30, "{once}, and then {twice}");
    }
    let given = f64::from(result.unwrap());
    assert!((given - loss.total).abs() <= 1e-4 * loss.total, "it gives the loss {given}");
    println!("{:?}", [loss.total as f32, loss.calls as f32]);

    let marks = body(marked).into_iter().enumerate().filter(|word| word.1.to_bits() == 1);
    let starts: Vec<usize> = marks.map(|word| word.0).chain([weights.len()]).collect();
    for matrix in starts.windows(2).map(|pair| pair[0] + 1..pair[1]) {
        let (w, g) = (&weights[matrix.clone()], &gradient[matrix.clone()]);
        // Each phase has the gradient of the shared bias.
        let counts = |&at: &usize| at == 0 || (w[at], g[at]) != (w[at - 1], g[at - 1]);
        let slope: f32 = (0..w.len()).filter(counts).map(|at| direction(w[at]) * g[at]).sum();
        let norm = g.iter().map(|g| g * g).sum::<f32>().sqrt();
        let mut loss_at = |step: f32| {
            let (mut moved, mut loss) = (weights.clone(), new(false));
            moved[matrix.clone()].iter_mut().for_each(|w| *w += step * direction(*w));
            _ = learn(&with_body(factory, &moved), &mut loss);
            loss.total
        };
        let mut nearest = f32::INFINITY;
        for step in STEPS {
            let difference = (loss_at(step) - loss_at(-step)) as f32 / (2.0 * step);
            nearest = if (difference - slope).abs() < (nearest - slope).abs() {
                difference
            } else {
                nearest
            };
            if (nearest - slope).abs() <= 1e-3 * norm {
                break;
            }
        }
        println!("{w:?}\n{g:?}\n{:?}", [slope, nearest, norm]);
    }
}
