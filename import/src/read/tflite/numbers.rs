//! The real values that a tensor's bytes stand for.

use super::schema::{self, element};
use crate::error::Result;
use crate::read::quantized::Grid;
use crate::tensor::Tensor;

impl schema::Tensor<'_> {
    pub fn is_quantized(&self) -> bool {
        !self.scales.is_empty()
    }

    /// The bytes of each value, if it is quantised to 8 or 16 bits, and otherwise 0.
    pub fn integer_bytes(&self) -> usize {
        match self.element {
            element::UINT8 | element::INT8 if self.is_quantized() => 1,
            element::INT16 if self.is_quantized() => 2,
            _ => 0,
        }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.element, element::FLOAT32 | element::FLOAT16) || self.is_quantized()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn grid(&self) -> Grid<'_> {
        // Old converters give a bias the channel axis of its weights.
        let axis = if self.shape.len() == 1 { 0 } else { self.channel_axis };
        Grid { scales: &self.scales, zero_points: &self.zero_points, axis }
    }

    /// The least and the greatest value that it can hold.
    pub fn range(&self) -> Result<[f32; 2]> {
        match self.element {
            _ if !self.is_quantized() => Ok([f32::NEG_INFINITY, f32::INFINITY]),
            element::UINT8 => self.grid().range([0, 255]),
            element::INT8 => self.grid().range([-128, 127]),
            element::INT16 => self.grid().range([-32768, 32767]),
            _ => self.grid().range([i32::MIN.into(), i32::MAX.into()]),
        }
    }

    /// The values that `data` stands for in this tensor.
    pub fn decode(&self, data: &[u8]) -> Result<Tensor> {
        let shape = self.shape.clone();
        let ints = match self.element {
            element::FLOAT32 => return floats(shape, self.values(data, f32::from_le_bytes)?),
            element::FLOAT16 => return floats(shape, self.values(data, half)?),
            element::BOOL => self.values(data, |[byte]| i64::from(byte != 0))?,
            element::UINT8 => self.values(data, |[byte]| byte.into())?,
            element::INT8 => self.values(data, |bytes| i8::from_le_bytes(bytes).into())?,
            element::INT16 => self.values(data, |bytes| i16::from_le_bytes(bytes).into())?,
            element::INT32 => self.values(data, |bytes| i32::from_le_bytes(bytes).into())?,
            element::INT64 => self.values(data, i64::from_le_bytes)?,
            other => bail!(
                "its element type ({other}) is not supported. Convert the model with f32, f16 or \
                 8-bit weights"
            ),
        };
        match self.is_quantized() {
            true => self.grid().reals(shape, &ints),
            false => Ok(Tensor::ints(shape, ints)),
        }
    }

    fn values<const N: usize, T>(&self, data: &[u8], read: fn([u8; N]) -> T) -> Result<Vec<T>> {
        ensure!(
            data.len() == self.len() * N,
            "its data does not fit its shape {:?}: the file is damaged",
            self.shape
        );
        Ok(data.as_chunks().0.iter().copied().map(read).collect())
    }
}

fn floats(shape: Vec<usize>, values: Vec<f32>) -> Result<Tensor> {
    ensure!(!values.iter().any(|value| value.is_nan()), "it holds NaN: did training diverge?");
    Ok(Tensor::floats(shape, values))
}

/// An `f16`. With its bits moved to where an `f32` has them, only the exponent's bias differs.
fn half(bytes: [u8; 2]) -> f32 {
    let bits = u32::from(u16::from_le_bytes(bytes));
    let moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    match bits & 0x7c00 {
        0x7c00 => f32::from_bits(moved | 0x7f80_0000),
        _ => f32::from_bits(moved) * (1u128 << 112) as f32,
    }
}

#[test]
fn halves_are_exact() {
    let least = 1.0 / (1 << 24) as f32;
    let cases = [(0x3c00, 1.0), (0xc100, -2.5), (0x7bff, 65504.0), (1, least), (0, 0.0)];
    for (bits, value) in cases.into_iter().chain([(0xfc00, f32::NEG_INFINITY)]) {
        assert_eq!(half(u16::to_le_bytes(bits)), value);
    }
    assert!(half([1, 0x7c]).is_nan());
}
