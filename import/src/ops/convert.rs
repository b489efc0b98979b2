//! The way between integers and the floats that they stand for.

use std::sync::Arc;

use super::prelude::*;
use crate::emit::tree::{float, list, range};
use crate::program::{Format, MEMORY_SCALE, period};

#[derive(Clone, Debug, PartialEq)]
pub struct Convert {
    /// The formats of the integers, which repeat as needed. They are all of one type.
    pub formats: Arc<[Format]>,
    pub to_float: bool,
}

impl Convert {
    pub fn new(formats: &[Format], to_float: bool) -> Self {
        Self { formats: formats[..period(formats)].into(), to_float }
    }
}

impl Operator for Convert {
    fn label(&self) -> String {
        if self.to_float { "Dequantize" } else { "Quantize" }.into()
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        ensure!(lens[0].is_multiple_of(self.formats.len()), "its formats do not fit its input");
        Ok([1, lens[0]])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    /// Only `State`'s accessors convert integers of more than 16 bits, and those are never evaluated.
    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        for ((y, &x), format) in y.iter_mut().zip(x[0]).zip(self.formats.iter().cycle()) {
            *y =
                if self.to_float { format.dequantize(x as i64) } else { format.quantize(x) as f32 };
        }
        Ok(())
    }

    fn emit(&self, Site { x, y, layer, .. }: &Site) -> Code {
        let (x, scale) = (x[0].shared(), float(MEMORY_SCALE));
        let each = match (self.formats[0], self.to_float) {
            (Format::I16(_), to_float) => {
                let ranges = list(self.formats.iter().map(|format| range(format.bounds())));
                let function = if to_float { "dequantize" } else { "quantize" };
                // An updatable model has them in a field.
                let ranges =
                    if layer.is_empty() { format!("const {{ {ranges} }}") } else { layer.clone() };
                return code!("integer::{function}({x}, {}, &{ranges});", y.unique());
            }
            (Format::I32, true) => format!("x as f32 / {scale}"),
            (Format::I32, false) => format!("(x * {scale}) as i32"),
            (_, true) => "x as f32".into(),
            (_, false) => "x as i64".into(),
        };
        code!("map({x}, {}, |x| {each});", y.unique())
    }
}
