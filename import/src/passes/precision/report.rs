//! The part of the report that tells of a quantised model.

use std::fmt;

use super::{Choice, Form, Summary};
use crate::Model;
use crate::error::quoted;
use crate::program::Bounds;

impl Model {
    /// The form of each layer, the error of each output, and the range of each input.
    pub(crate) fn write_precision(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Summary { layers, score, cause, inputs, .. }) = &self.summary else {
            return Ok(());
        };
        writeln!(f, "\n{:9}{:22}{:15}{:>9}{:>16}", "layer", "", "form", "bytes", "relative error")?;
        for Choice { name, label, form, bytes, error } in layers {
            let form = match form {
                Form::F32 => "f32",
                Form::Weights => "8-bit weights",
                Form::Integer => "integers",
            };
            write!(f, "{name:9}{label:22}{form:15}{bytes:>9}")?;
            error.map_or(Ok(()), |error| write!(f, "{error:>16.2e}"))?;
            writeln!(f)?;
        }

        for (number, port) in self.program.outputs.iter().enumerate() {
            write!(f, "\nerror   of {} against f32: ", quoted(&port.name))?;
            let Some(score) = score.as_ref().filter(|score| score.outputs[number].is_measured())
            else {
                write!(f, "not measured, for want of recordings")?;
                continue;
            };
            let (error, (same, all)) = (&score.outputs[number], score.agreement);
            let basis =
                if score.is_on_noise { "noise within the input's range" } else { "rows held out" };
            write!(f, "largest {:.2e}, rms {:.2e}, on {basis}", error.largest, error.rms())?;
            if number == 0 && all > 0 && super::forms::tail(&self.program, port).0.is_some() {
                write!(f, "\n        the same class as f32 in {same} of {all}")?;
            }
        }

        let mut first = 1;
        for run in inputs.chunk_by(|a, b| a == b) {
            let (Bounds(min, max), last) = (run[0], first + run.len() - 1);
            match run.len() {
                1 => write!(f, "\nrange   of input {first}: {min} to {max}")?,
                _ => write!(f, "\nrange   of inputs {first} to {last}: {min} to {max}")?,
            }
            first = last + 1;
        }
        match cause {
            None => write!(f, "\nfloats  none in `step_integer` and `output_integer`"),
            Some(cause) if self.compiled.program.has_integers() => {
                write!(f, "\nfloats  some activations are f32, because {cause}")
            }
            Some(cause) => write!(f, "\nfloats  the activations are f32, because {cause}"),
        }
    }
}
