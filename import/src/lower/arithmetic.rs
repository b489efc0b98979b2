//! Element-wise arithmetic and logic. A boolean that depends on the input is 0 or 1.

use super::{Call, Lowering};
use crate::error::Result;
use crate::ops::{Binary, Floats, Map};
use crate::tensor::{Tensor, When, broadcast_shape};

/// The values of a tensor that must be a layer's weights.
pub fn weights(tensor: &Tensor) -> Result<Floats> {
    ensure!(
        tensor.when == When::Always,
        "its weights depend on an input; they must be constant. Export the model with its \
         parameters"
    );
    let values = tensor.as_floats()?;
    ensure!(values.iter().all(|value| value.is_finite()), "its weights are not all finite");
    Ok(values.into())
}

impl Lowering<'_> {
    pub(super) fn zip(&mut self, binary: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        if self.reading.is_open && (fixes_length(a, b) || fixes_length(b, a)) {
            // Nor is the axis a batch: left at 1, it would be stretched to that length.
            self.seen.mixes = true;
            bail!(
                "it has a constant of a fixed length on an axis that the file leaves open, as \
                 tracing leaves it. Give that length with `--shape`"
            );
        }
        let shape = broadcast_shape(&a.shape, &b.shape)?;
        let (operands, when) = self.together(&[a, b], shape.len())?;
        self.allocate(&shape, when)?;
        let (a, b) = (operands[0].broadcast(&shape, when)?, operands[1].broadcast(&shape, when)?);
        Ok(Tensor::new(shape, when, self.builder.zip(binary, a.lanes()?, b.lanes()?)?))
    }

    pub(super) fn scalar(&mut self, binary: Binary, a: &Tensor, b: f32) -> Result<Tensor> {
        self.zip(binary, a, &Tensor::floats(vec![], [b]))
    }

    pub(super) fn map(&mut self, function: Map, x: &Tensor) -> Result<Tensor> {
        Ok(Tensor::new(x.shape.clone(), x.when, self.builder.map(function, x.lanes()?)?))
    }

    pub(super) fn elementwise(&mut self, call: &Call) -> Result<Tensor> {
        let mut x = call.input(0)?.clone();
        let binary = match call.node.op.as_str() {
            "Add" | "Sum" => Binary::Add,
            "Sub" => Binary::Sub,
            "Mul" => Binary::Mul,
            "Div" => Binary::Div,
            "Min" => Binary::Min,
            "Max" => Binary::Max,
            "PRelu" => Binary::PRelu,
            "Mod" if call.node.flag("fmod", false)? => Binary::Rem,
            "Mod" => bail!("it takes floats, so its `fmod` must be 1"),
            _ => {
                for (position, name, binary) in [(1, "min", Binary::Max), (2, "max", Binary::Min)] {
                    if let Some(bound) = call.optional(position) {
                        x = self.zip(binary, &x, bound)?;
                    } else if let Some(bound) = call.node.float(name)? {
                        x = self.scalar(binary, &x, bound)?;
                    }
                }
                return Ok(x);
            }
        };
        call.all()?[1..].iter().try_fold(x, |x, operand| self.zip(binary, &x, operand))
    }

    pub(super) fn logic(&mut self, call: &Call) -> Result<Tensor> {
        let operands = call.all()?.into_iter().map(boolean).collect::<Vec<_>>();
        match (call.node.op.as_str(), &operands[..]) {
            ("Greater", [a, b]) | ("Less", [b, a]) => self.zip(Binary::Greater, a, b),
            ("GreaterOrEqual", [a, b]) | ("LessOrEqual", [b, a]) => {
                let (above, equal) =
                    (self.zip(Binary::Greater, a, b)?, self.zip(Binary::Equal, a, b)?);
                self.zip(Binary::Add, &above, &equal)
            }
            ("Equal", [a, b]) => self.zip(Binary::Equal, a, b),
            ("And", [a, b]) => self.zip(Binary::Min, a, b),
            ("Or", [a, b]) => self.zip(Binary::Max, a, b),
            ("Where", [condition, yes, no]) => {
                let otherwise = self.scalar(Binary::Sub, condition, 1.0)?;
                let yes = self.zip(Binary::If, yes, condition)?;
                let no = self.zip(Binary::If, no, &otherwise)?;
                self.zip(Binary::Add, &yes, &no)
            }
            _ => self.scalar(Binary::Equal, &operands[0], 0.0),
        }
    }
}

/// Whether `constant` has several entries on the axis that it shares with the time of `x`.
fn fixes_length(constant: &Tensor, x: &Tensor) -> bool {
    let axis = x.time().and_then(|time| (time.axis + constant.rank()).checked_sub(x.rank()));
    constant.when == When::Always && axis.is_some_and(|axis| constant.shape[axis] > 1)
}

/// `x`, with constant booleans as floats.
fn boolean(x: &Tensor) -> Tensor {
    x.lengths().map_or(x.clone(), |bits| Tensor::reals(x.shape.clone(), bits))
}
