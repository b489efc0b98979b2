//! Stage one: from the bytes of an ONNX or `.tflite` file to a graph with checked tensors.

mod bind;
mod constant;
mod editable;
mod mistaken;
mod node;
mod proto;
mod quantized;
mod tflite;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

pub use editable::Editable;
pub use node::{Attribute, Node};
pub use proto::element;
pub use quantized::Stored;

use crate::error::{Result, quoted};
use crate::tensor::Tensor;
use crate::{Options, limits};

pub struct Onnx {
    pub graph: Graph,
    pub opset: i64,
    /// The shape of each input. `None` is an axis of open length.
    pub shapes: Vec<Vec<Option<usize>>>,
    /// How many values its tensors hold.
    pub values: usize,
    /// The files that it was read from.
    pub files: BTreeSet<PathBuf>,
    /// The inputs and outputs that stand for state inside the file. The user never sees them.
    variables: Vec<(String, String)>,
    pub stored: Stored,
}

impl Onnx {
    /// The user's options, with what the file itself says of its state.
    pub fn options(&self, given: &Options) -> Result<Options> {
        let mut options = given.clone();
        if !self.variables.is_empty() {
            ensure!(
                given.time_axis.flatten().is_none(),
                "it keeps its own state between calls, so a step is one call. Leave out `--time-axis`"
            );
            options.time_axis = Some(None);
            options.states.extend(self.variables.iter().cloned());
        }
        Ok(options)
    }

    pub fn is_variable(&self, input: &str) -> bool {
        self.variables.iter().any(|(name, _)| name == input)
    }
}

pub struct Graph {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub constants: HashMap<String, Tensor>,
    pub nodes: Vec<Node>,
}

pub fn open(path: &Path, options: &Options) -> Result<Onnx> {
    parse(bytes(path)?, path, options).map_err(|error| error.at(path.display()))
}

/// The contents of a file that is within the limit.
pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| error!("cannot read {}: {cause}", path.display());
    let metadata = path.metadata().map_err(unreadable)?;
    ensure!(metadata.is_file(), "cannot read {}: it is not a file", path.display());
    ensure!(
        metadata.len() <= limits::FILE_BYTES,
        "{} is larger than the limit of {} MB",
        path.display(),
        limits::FILE_BYTES / 1_000_000
    );
    fs::read(path).map_err(unreadable)
}

/// The model in `bytes`, if they were the file at `path`.
pub fn parse(bytes: Vec<u8>, path: &Path, options: &Options) -> Result<Onnx> {
    match tflite::is_one(&bytes) {
        true => tflite::read(&bytes, path, options),
        false => mistaken::check(&bytes).and_then(|()| read(bytes, path, options)),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn read(bytes: Vec<u8>, path: &Path, options: &Options) -> Result<Onnx> {
    let model = proto::decode(bytes.into())?;
    let opset = model.opsets.iter().find(|opset| is_standard(&opset.domain));
    let (Some(mut graph), Some(&proto::Opset { version: opset, .. })) = (model.graph, opset) else {
        bail!("this is not an ONNX file, or it is cut short: it has no graph or no opset");
    };
    ensure!(opset >= 9, "it uses opset {opset}. Export it with opset 9 or later");

    // Old exporters list the weights among the inputs.
    let weights: BTreeSet<&str> = graph.initializers.iter().map(|t| t.name.as_str()).collect();
    graph.inputs.retain(|input| !weights.contains(input.name.as_str()));
    check_ports(graph.inputs.len(), graph.outputs.len())?;
    let declare =
        |input| declare(input).map_err(|e| e.at(format!("input {}", quoted(&input.name))));
    let declared = graph.inputs.iter().map(declare).collect::<Result<_>>()?;

    let (folder, files) = (folder_of(path), BTreeSet::from([path.into()]));
    let mut reader = Reader { folder, values: 0, files, stored: Default::default() };
    let mut graph = reader.graph(graph)?;
    let shapes = bind::bind(&mut graph, declared, options)?;
    let Reader { values, files, stored, .. } = reader;
    Ok(Onnx { graph, opset, shapes, values, files, variables: Vec::new(), stored })
}

fn check_ports(inputs: usize, outputs: usize) -> Result<()> {
    for (count, what) in [(inputs, "inputs"), (outputs, "outputs")] {
        ensure!(
            (1..=limits::PORTS).contains(&count),
            "it has {count} {what}; a model may have 1 to {}",
            limits::PORTS
        );
    }
    Ok(())
}

/// Checks the length of an input's axis. Both formats have -1 for an open one.
fn input_length(length: i64) -> Result<Option<usize>> {
    let is_valid = length == -1 || (1..=limits::LENGTH as i64).contains(&length);
    ensure!(is_valid, "an axis has length {length}; it may be 1 to {}", limits::LENGTH);
    Ok(usize::try_from(length).ok())
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn declare(input: &proto::Value) -> Result<bind::Declared> {
    use element::{BOOL, FLOAT, INT32, INT64};
    let tensor = input.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
    let Some(tensor) = tensor.filter(|t| matches!(t.element, FLOAT | INT32 | INT64 | BOOL)) else {
        bail!("it is not a float32 tensor. Export the model in float32");
    };
    let is_float = tensor.element == FLOAT;
    let Some(shape) = &tensor.shape else { return Ok(bind::Declared { shape: None, is_float }) };
    ensure!(shape.dims.len() <= limits::RANK, "it has more than {} axes", limits::RANK);
    let length = |dim: &proto::Dimension| input_length(dim.value.unwrap_or(-1));
    let shape = shape.dims.iter().map(length).collect::<Result<_>>()?;
    Ok(bind::Declared { shape: Some(shape), is_float })
}

struct Reader<'a> {
    folder: &'a Path,
    values: usize,
    files: BTreeSet<PathBuf>,
    stored: Stored,
}

impl Reader<'_> {
    fn graph(&mut self, mut graph: proto::Graph) -> Result<Graph> {
        ensure!(graph.sparse_initializers.is_empty(), "it has sparse weights. Export them dense");
        let elements = &mut quantized::widen(&mut graph)?;
        let mut constants = HashMap::new();
        for mut tensor in graph.initializers {
            let name = std::mem::take(&mut tensor.name);
            let tensor = self.constant(tensor);
            let tensor = tensor.map_err(|error| error.at(format!("tensor {}", quoted(&name))))?;
            ensure!(!constants.contains_key(&name), "two tensors are named {}", quoted(&name));
            constants.insert(name, tensor);
        }
        let nodes = graph.nodes.into_iter().map(|node| self.node(node));
        let names = |values: Vec<proto::Value>| values.into_iter().map(|v| v.name).collect();
        let mut graph = Graph {
            nodes: nodes.collect::<Result<_>>()?,
            inputs: names(graph.inputs),
            outputs: names(graph.outputs),
            constants,
        };
        if let Some(elements) = elements {
            let (stored, values) = (&mut self.stored, &mut self.values);
            quantized::Rewrite { graph: &mut graph, elements, stored, values }.run()?;
        }
        Ok(graph)
    }

    fn node(&mut self, proto: proto::Node) -> Result<Node> {
        let proto::Node { inputs, outputs, mut name, mut op, attributes, domain } = proto;
        if name.is_empty() {
            name = outputs.iter().find(|output| !output.is_empty()).cloned().unwrap_or_default();
        }
        if !is_standard(&domain) {
            op = format!("{domain}.{op}");
        }
        let mut node = Node { op, name, inputs, outputs, attributes: Vec::new() };
        for mut attribute in attributes {
            let key = std::mem::take(&mut attribute.name);
            let value = self.attribute(&key, attribute);
            let value = value.map_err(|e| e.at(format!("{node}, attribute {}", quoted(&key))))?;
            node.attributes.push((key, value));
        }
        Ok(node)
    }

    fn attribute(&mut self, key: &str, proto: proto::Attribute) -> Result<Attribute> {
        // Early opsets give Clip's bounds and Pad's value as attributes.
        let is_bound = matches!(key, "min" | "max" | "value") && proto.float.is_infinite();
        let finite = is_bound || proto.floats.iter().chain([&proto.float]).all(|v| v.is_finite());
        ensure!(finite, "it is not a finite number");
        self.values += proto.floats.len();
        Ok(match (proto.kind, proto.tensor, proto.graph) {
            (1, ..) => Attribute::Float(proto.float),
            (2, ..) => Attribute::Int(proto.int),
            (3, ..) => Attribute::Text(proto.text),
            (4, Some(tensor), _) => Attribute::Tensor(self.constant(*tensor)?),
            (5, _, Some(graph)) => Attribute::Graph(self.graph(*graph)?),
            (6, ..) => Attribute::Floats(proto.floats),
            (7, ..) => Attribute::Ints(proto.ints),
            (8, ..) => Attribute::Texts(proto.texts),
            (kind, ..) => bail!("its type ({kind}) is not supported"),
        })
    }
}
