//! The flags that make a model trainable.

use anyhow::Result;
use clap::Args;
use elman_import::Model;

#[derive(Args, Default)]
pub struct LearningArgs {
    /// Let layers learn: all that have weights, the last N, or those with these names in the report
    #[arg(long, value_name = "N|LAYER,...", num_args = 0..=1, require_equals = true)]
    trainable: Option<Option<String>>,
    /// The most steps in a window to learn from [default: the model's window, or 64]
    #[arg(long, value_name = "STEPS", requires = "trainable")]
    tape: Option<usize>,
}

impl LearningArgs {
    /// `model`, trainable if the flags say so.
    pub fn apply(&self, model: Model) -> Result<Model> {
        let Some(layers) = &self.trainable else { return Ok(model) };
        Ok(match layers.as_deref() {
            None => model.trainable(None, self.tape),
            Some(count) if let Ok(count) = count.parse() => model.trainable(Some(count), self.tape),
            Some(names) => model.trainable_layers(&names.split(',').collect::<Vec<_>>(), self.tape),
        }?)
    }
}
