use std::path::Path;

use crate::{Error, Model};

/// How to read a model's file, where the file itself does not say.
///
/// ```
/// let options = elman_import::Options::new().state("h", "h_next");
/// let model = options.open("tests/models/legacy_grucell/model.onnx")?;
/// assert_eq!(model.states()[0].name(), "h");
/// # Ok::<(), elman_import::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) states: Vec<(String, String)>,
    pub(crate) bindings: Vec<(String, f64)>,
    pub(crate) shapes: Vec<(String, Vec<usize>)>,
    pub(crate) time_axis: Option<Option<usize>>,
    pub(crate) dump: bool,
    pub(crate) updatable: bool,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that `output` is the next value of `input`, in a graph that takes one step.
    ///
    /// This is found without help for a cell or a cache, and for names like `m` and `m_next`.
    pub fn state(mut self, input: &str, output: &str) -> Self {
        self.states.push((input.into(), output.into()));
        self
    }

    /// Fixes all the values of the input `name`, such as a sample rate. It is then no input.
    pub fn bind(mut self, name: &str, value: f64) -> Self {
        self.bindings.push((name.into(), value));
        self
    }

    /// Gives the whole shape of the input `name`, which fixes the axes that the file leaves open.
    pub fn shape(mut self, name: &str, shape: &[usize]) -> Self {
        self.shapes.push((name.into(), shape.into()));
        self
    }

    /// Says which axis of the inputs is time, from 0. With `None`, the file takes one step.
    pub fn time_axis(mut self, axis: Option<usize>) -> Self {
        self.time_axis = Some(axis);
        self
    }

    /// Keeps the program after each pass of the compiler, for [`Model::dump`].
    pub fn dump(mut self, keep: bool) -> Self {
        self.dump = keep;
        self
    }

    /// Lets the generated `Model` come from an image, which [`Model::pack`] makes of a retrained
    /// model. `docs/updates.md` in the repository describes such code.
    pub fn updatable(mut self, updatable: bool) -> Self {
        self.updatable = updatable;
        self
    }

    /// Reads the ONNX or `.tflite` file at `path`, and any weights that it keeps beside it.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Model, Error> {
        Model::import(path.as_ref(), self)
    }
}
