use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use crate::error::Result;
use crate::passes::differentiate::{self, Choice, Layers, Pinned, Training};
use crate::passes::precision::{Interface, Summary};
use crate::passes::{self, Compiled, Log};
use crate::port::ports;
use crate::program::{Bounds, Program};
use crate::{Error, Options, Port, Stream, emit, files, identity, limits, lower, read, report};

/// An imported model. Its `Display` is the report that `elman import` prints.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// let model = elman_import::Model::open("../data/watch/model.onnx")?;
/// assert_eq!(model.window(), Some(50));
/// model.write(folder.join("model.rs"))?;
/// println!("{model}");
/// # Ok::<(), elman_import::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    /// The program that each form of the model starts from. It has the file's ports.
    pub(crate) program: Program,
    /// The form that runs.
    pub(crate) compiled: Compiled,
    /// What needs the whole window, if anything does.
    pub(crate) buffers: Option<String>,
    /// The CRC of the file's graph.
    pub(crate) structure: u32,
    /// For each ConvTranspose, by its origin, how many outputs its layer has for each of its own.
    pub(crate) phases: HashMap<String, usize>,
    /// The weights of layers that the importer has also applied to constants.
    pub(crate) folded: Vec<crate::ops::Floats>,
    pub(crate) log: Log,
    /// If it computes in integers throughout.
    pub(crate) int8: Option<Interface>,
    /// If it has been quantised, be it in part.
    pub(crate) summary: Option<Summary>,
    /// What it was quantised by, and the warnings that this gave.
    pub(crate) fit: Option<(std::sync::Arc<crate::quantize::Fit>, Vec<String>)>,
    /// What the file itself has quantised.
    pub(crate) stored: read::Stored,
    pub(crate) training: Option<Training>,
    /// Whether an image can stand in for its numbers. Its structure must then not rest on them.
    pub(crate) updatable: bool,
    pub(crate) window: Option<usize>,
    pub(crate) audio: Option<crate::Audio>,
    pub(crate) notes: Vec<String>,
    pub(crate) path: PathBuf,
    /// How it was read.
    pub(crate) options: Options,
    /// All that it was read from.
    pub(crate) files: Vec<PathBuf>,
}

impl Model {
    /// Reads the ONNX or `.tflite` file at `path`, with the default [`Options`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Options::new().open(path)
    }

    pub(crate) fn import(path: &Path, options: &Options) -> Result<Self> {
        let mut onnx = read::open(path, options)?;
        let mut compile = || {
            let given = onnx.options(options)?;
            let mut lowered = lower::lower(&onnx, &given)?;
            if options.updatable {
                lowered = crate::image::nudged(&mut onnx, &given, lowered);
            }
            let lower::Lowered { mut program, window, buffers, mut notes, folded, .. } = lowered;
            program.states.retain(|state| !onnx.is_variable(&state.name));
            let mut log = Log(options.dump.then(String::new));
            let program = passes::settle(&program, &mut log)?;
            let compiled = passes::compile(passes::optimise(&program, &mut log)?, &mut log)?;
            let weights = report::flash(&compiled) / 4;
            if weights > limits::SLOW_WEIGHTS {
                notes.push(format!(
                    "the model has {weights} weights, which are packed at compile time. Expect the \
                     first build to take 20 s or more for each million"
                ));
            }
            let mut model = Self {
                program,
                compiled,
                buffers,
                structure: identity::structure(&onnx.graph),
                folded,
                phases: differentiate::phases(&onnx.graph),
                log,
                int8: None,
                summary: None,
                fit: None,
                stored: onnx.stored,
                training: None,
                updatable: options.updatable,
                audio: None,
                window,
                notes,
                path: path.into(),
                options: options.clone(),
                files: onnx.files.iter().cloned().collect(),
            };
            if model.stored.has_weights {
                model.quantize_as_stored()?;
            }
            Ok(model)
        };
        compile().map_err(|error: Error| error.at(path.display()))
    }

    /// What a step takes.
    pub fn inputs(&self) -> Vec<Port> {
        ports(&self.program.inputs, "input")
    }

    /// What the model gives, apart from its state.
    pub fn outputs(&self) -> Vec<Port> {
        ports(&self.program.outputs, "output")
    }

    /// The inputs of the file that are state.
    pub fn states(&self) -> Vec<Port> {
        ports(&self.program.states, "state")
    }

    /// The length of the file's time axis, if it is fixed.
    pub fn window(&self) -> Option<usize> {
        self.window
    }

    /// The steps from one output to the next.
    pub fn stride(&self) -> usize {
        self.program.ready.map_or(1, |clock| clock.stride)
    }

    /// The step that brings the first output. The first step is 0.
    pub fn delay(&self) -> usize {
        self.program.ready.map_or(0, |clock| clock.start)
    }

    /// Whether the state holds a whole window, because a layer needs all of it.
    pub fn holds_window(&self) -> bool {
        self.buffers.is_some()
    }

    /// The program after each pass of the compiler, if [`Options::dump`] asked for it. The text is
    /// for people, and its form may change.
    pub fn dump(&self) -> String {
        self.log.0.clone().unwrap_or_default()
    }

    /// What the user should know, though it did not stop the import.
    pub fn warnings(&self) -> &[String] {
        &self.notes
    }

    /// The model with a `Trainer`, for its last `layers` layers that have weights, or for all.
    ///
    /// `steps` is the most that a window to learn from may have. The default is the model's
    /// [`window`](Self::window), or else 64.
    ///
    /// If the model is [quantised](Self::quantize), before this or after it, these layers stay in
    /// `f32` with all that follows them.
    ///
    /// ```
    /// let model = elman_import::Model::open("../data/watch/model.onnx")?;
    /// let head_only = model.trainable(Some(1), None)?;
    /// assert!(head_only.to_string().contains("231 weights"));
    /// # Ok::<(), elman_import::Error>(())
    /// ```
    pub fn trainable(self, layers: Option<usize>, steps: Option<usize>) -> Result<Self, Error> {
        self.learning(Layers::Last(layers), steps)
    }

    /// [`trainable`](Self::trainable) for the `layers` that have these names in the report, or whose
    /// nodes have them in the file.
    ///
    /// ```
    /// let model = elman_import::Model::open("../data/watch/model.onnx")?;
    /// let cell_only = model.trainable_layers(&["gru1"], None)?;
    /// assert!(cell_only.to_string().contains("gru1: 3552 weights"));
    /// # Ok::<(), elman_import::Error>(())
    /// ```
    pub fn trainable_layers(
        self,
        layers: &[impl AsRef<str>],
        steps: Option<usize>,
    ) -> Result<Self, Error> {
        let names: Vec<&str> = layers.iter().map(AsRef::as_ref).collect();
        self.learning(Layers::Named(&names), steps)
    }

    fn learning(mut self, layers: Layers, steps: Option<usize>) -> Result<Self> {
        let plan = || -> Result<()> {
            let choice = Choice::new(&self.program, layers, [steps, self.window])?;
            self.notes.extend(choice.warnings(&self.program, &self.folded));
            let program = passes::optimise(&choice.pin(&self.program), &mut self.log)?;
            self.compiled = Pinned::compile(program, &mut self.log)?;
            let holds_window = self.buffers.is_some();
            self.training =
                Some(Training::new(choice, &self.program, &self.compiled, holds_window)?);
            self.fit.clone().map_or(Ok(()), |(fit, _)| self.choose_precision(fit))
        };
        plan().map_err(|error| error.at(self.path.display()))?;
        Ok(self)
    }

    /// A stream through the model on this computer, from its initial state.
    pub fn stream(&self) -> Result<Stream<'_>, Error> {
        Stream::new(self)
    }

    /// Writes the model as Rust to `path`, and its weights beside it, with the extension `weights`.
    /// On an error, neither file is touched.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        files::write_all(&self.rust_files(path.as_ref())?, &self.files.iter().collect::<Vec<_>>())
    }

    /// In a build script, writes the model to the file `name` in `OUT_DIR`. Tells cargo of the
    /// warnings, and to run the script again when the model changes.
    pub fn build(&self, name: impl AsRef<Path>) -> Result<(), Error> {
        let folder = env::var_os("OUT_DIR")
            .ok_or_else(|| error!("OUT_DIR is not set: call this from build.rs"))?;
        for file in &self.files {
            // A line break would start an instruction of the file's choosing.
            let file = file.to_string_lossy().replace(char::is_control, "?");
            println!("cargo::rerun-if-changed={file}");
        }
        self.notes.iter().for_each(|note| println!("cargo::warning={note}"));
        let files = self.rust_files(&Path::new(&folder).join(name))?;
        files::replace_all(&files, &self.files.iter().collect::<Vec<_>>())
    }

    pub(crate) fn rust_files(&self, path: &Path) -> Result<[(PathBuf, Vec<u8>); 2]> {
        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        let weights = path.with_extension("weights");
        let Some(name) = weights.file_name().and_then(|name| name.to_str()).filter(|_| is_rust)
        else {
            bail!("cannot write {}: name a Rust file, such as src/model.rs", path.display());
        };
        let (code, bytes) = emit::rust(self, name)?;
        Ok([(weights, bytes), (path.into(), code.text.into())])
    }

    pub(crate) fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// For each line of the generated Rust that is a layer's work, its number from 1 and that layer.
    #[cfg(feature = "profile")]
    pub(crate) fn layer_lines(&self) -> Result<Vec<(u32, String)>> {
        Ok(emit::rust(self, "model.weights")?.0.labels)
    }

    /// Whether it has a stride or a delay, and so `ready` and `flush`.
    pub(crate) fn is_timed(&self) -> bool {
        self.program.timing().is_some()
    }

    /// The size of the generated `State`, or for integers at most that.
    pub(crate) fn state_bytes(&self) -> usize {
        let program = &self.compiled.program;
        let bytes = |slot: usize| {
            let values: usize = program.initial(slot).map(|(_, format)| format.bytes()).sum();
            // A ring knows where its newest frame is.
            values.next_multiple_of(4) + if program.slots[slot].ring { 4 } else { 0 }
        };
        let bytes = (0..program.slots.len()).map(bytes).sum::<usize>()
            + if self.is_timed() { 8 } else { 0 };
        bytes.next_multiple_of(self.word())
    }

    /// At least the alignment of the generated `State` and `Scratch`.
    pub(crate) fn word(&self) -> usize {
        if self.compiled.program.has_integers() { 8 } else { 4 }
    }

    /// The range of each value of the input, if it has integers that rest on those.
    pub(crate) fn input_ranges(&self) -> &[Bounds] {
        self.summary.as_ref().map_or(&[], |summary| &summary.inputs)
    }

    /// How many values `State::read` gives.
    pub(crate) fn state_values(&self) -> usize {
        self.program.memory.len() + if self.is_timed() { 2 } else { 0 }
    }

    /// The size of the generated `Scratch`.
    pub(crate) fn scratch_bytes(&self) -> usize {
        emit::scratch_bytes(&self.compiled)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("path", &self.path).finish_non_exhaustive()
    }
}
