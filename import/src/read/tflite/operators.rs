//! What each operator is in the source graph, and what is said of those that are nothing.

use super::schema::{Operator, Subgraph, element};
use super::translate::{Call, Translator};
use super::writer::{Value, Writer};
use super::{layers, layout};
use crate::error::{Result, quoted};
use crate::read::Attribute::{Float, Int, Text};
use crate::read::element as onnx;

/// Refuses what no translation could be right for.
pub fn check(operator: &Operator, graph: &Subgraph) -> Result<()> {
    let name = quoted(operator.custom);
    ensure!(
        !operator.custom.starts_with("FlexTensorList"),
        "{name} is a Flex operator, which needs all of TensorFlow. Give the model's `Input` a \
         `batch_size` of 1 and a fixed length, and convert it with \
         `target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]` and \
         `_experimental_lower_tensor_list_ops` left on"
    );
    ensure!(
        !operator.custom.starts_with("Flex"),
        "{name} is a Flex operator, which needs all of TensorFlow. Convert the model with \
         `target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]`, and replace the layers that \
         the converter then names"
    );
    ensure!(
        operator.kind != "CUSTOM",
        "{name} is a custom operator, whose code is not in the file. Convert the model with \
         `allow_custom_ops = False`, and compute that part in firmware"
    );
    // Such bytes are signed, whatever the file calls them.
    if let [Some(x), Some(weights), ..] = operator.inputs[..] {
        let (x, weights) = (&graph.tensors[x], &graph.tensors[weights]);
        ensure!(
            x.element != element::FLOAT32 || weights.element != element::UINT8,
            "it has uint8 weights for float inputs, as TensorFlow 1 wrote them. Convert it again"
        );
    }
    Ok(())
}

/// The operators that ONNX has under another name, with the same inputs.
fn namesake(kind: &str) -> Option<&'static str> {
    const NAMES: &str = "ABS=Abs ADD=Add ADD_N=Sum BROADCAST_TO=Expand CEIL=Ceil COS=Cos DIV=Div \
        ELU=Elu EQUAL=Equal EXP=Exp EXPAND_DIMS=Unsqueeze FLOOR=Floor FLOOR_MOD=Mod \
        GREATER=Greater GREATER_EQUAL=GreaterOrEqual HARD_SWISH=HardSwish LESS=Less \
        LESS_EQUAL=LessOrEqual LOG=Log LOGICAL_AND=And LOGICAL_NOT=Not LOGICAL_OR=Or \
        LOGISTIC=Sigmoid LOG_SOFTMAX=LogSoftmax MAXIMUM=Max MINIMUM=Min MUL=Mul NEG=Neg POW=Pow \
        PRELU=PRelu RANGE=Range ROUND=Round SELECT_V2=Where SHAPE=Shape SIN=Sin SQRT=Sqrt SUB=Sub \
        TANH=Tanh TILE=Tile";
    NAMES.split(' ').find_map(|pair| pair.strip_prefix(kind)?.strip_prefix('='))
}

/// A value of `ActivationFunctionType`.
#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Clamp([f32; 2]),
    Tanh,
}

impl Activation {
    pub const NONE: Self = Self::Clamp([f32::NEG_INFINITY, f32::INFINITY]);

    fn new(code: i8) -> Result<Self> {
        Ok(match code {
            0 => Self::NONE,
            1 => Self::Clamp([0.0, f32::INFINITY]),
            2 => Self::Clamp([-1.0, 1.0]),
            3 => Self::Clamp([0.0, 6.0]),
            4 => Self::Tanh,
            _ => bail!("its fused activation ({code}) is not supported"),
        })
    }

    /// The one in a field of an operator's options.
    pub fn fused(call: &Call, field: u16) -> Result<Self> {
        Self::new(call.options.scalar(field)?)
    }

    pub fn apply(self, writer: &Writer, x: Value) -> Value {
        match self {
            Self::Clamp(bounds) => writer.clamp(x, bounds),
            Self::Tanh => writer.op("Tanh", &[x]),
        }
    }

    /// The one that ends `call`.
    fn after(call: &Call) -> Result<Self> {
        match call.operator.kind {
            "ADD" | "SUB" | "MUL" | "DIV" | "FULLY_CONNECTED" | "L2_NORMALIZATION" => {
                Self::fused(call, 0)
            }
            // The integer kernel has only its range.
            "SVDF" if call.result()?.is_quantized() => Ok(Self::NONE),
            "CONCATENATION" | "SVDF" => Self::fused(call, 1),
            "CONV_2D" | "TRANSPOSE_CONV" => Self::fused(call, 3),
            "DEPTHWISE_CONV_2D" => Self::fused(call, 4),
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => Self::fused(call, 5),
            "RELU" => Self::new(1),
            "RELU_N1_TO_1" => Self::new(2),
            "RELU6" => Self::new(3),
            "RELU_0_TO_1" => Ok(Self::Clamp([0.0, 1.0])),
            _ => Ok(Self::NONE),
        }
    }
}

impl<'a> Translator<'a> {
    pub fn operator(&mut self, call: &Call<'a>) -> Result<Vec<Value>> {
        let y = match call.operator.kind {
            "WHILE" => return self.repeat(call),
            "IF" => return self.branch(call),
            "CALL_ONCE" | "VAR_HANDLE" | "READ_VARIABLE" | "ASSIGN_VARIABLE" => {
                return self.resource(call);
            }
            "SPLIT" | "SPLIT_V" | "UNPACK" => return layout::split(call),
            kind if kind.ends_with("LSTM") || kind.ends_with("RNN") => return self.recurrent(call),
            "SVDF" => self.svdf(call)?,
            _ => plain(call)?,
        };
        let ceiling = call.operator.outputs.first().and_then(|output| self.ceilings.get(output));
        Ok(vec![match ceiling.filter(|_| self.stack == [0]) {
            Some(&ceiling) => {
                let y = Activation::after(call)?.apply(call.writer, y);
                call.writer.clamp(y, [f32::NEG_INFINITY, ceiling])
            }
            None => finish(call, y)?,
        }])
    }
}

/// Applies the fused activation, and the range of a quantised result.
///
/// The converter drops a ReLU or a clip that the range does the work of, and a model that was
/// trained for quantisation relies on all its ranges. So each is kept, unless it cannot bind.
fn finish(call: &Call, y: Value) -> Result<Value> {
    let (writer, result) = (call.writer, call.result()?);
    let [least, most] = result.range()?;
    let inputs = call.operator.inputs.iter().flatten().map(|&index| &call.graph.tensors[index]);
    let is_within = match call.operator.kind {
        "LOGISTIC" | "SOFTMAX" | "TANH" => true,
        kind if layout::only_picks(kind) => inputs
            .filter(|x| x.is_real())
            .all(|x| x.range().is_ok_and(|range| least <= range[0] && range[1] <= most)),
        _ => false,
    };
    Ok(match Activation::after(call)? {
        activation if is_within => activation.apply(writer, y),
        Activation::Clamp([low, high]) => writer.clamp(y, [low.max(least), high.min(most)]),
        Activation::Tanh => writer.clamp(writer.op("Tanh", &[y]), [least, most]),
    })
}

/// An operator that has one result, and no state.
fn plain(call: &Call) -> Result<Value> {
    let (w, kind, options) = (call.writer, call.operator.kind, call.options);
    if let Some(op) = namesake(kind) {
        return Ok(w.op(op, &call.inputs));
    }
    let x = call.optional(0);
    let square = |x| w.op("Mul", &[x, x]);
    let reduce = |op| {
        let keeps = ("keepdims", Int(options.flag(0)?.into()));
        Ok(w.with(op, &call.inputs, vec![keeps, ("noop_with_empty_axes", Int(1))]))
    };
    Ok(match kind {
        "DEQUANTIZE" | "QUANTIZE" | "RELU" | "RELU6" | "RELU_0_TO_1" | "RELU_N1_TO_1" => {
            call.input(0)?
        }
        "CAST" => {
            let to = match call.result()?.element {
                element::FLOAT32 | element::FLOAT16 => onnx::FLOAT,
                element::INT32 => onnx::INT32,
                element::INT64 => onnx::INT64,
                element::BOOL => onnx::BOOL,
                other => bail!("it casts to element type {other}, which is not supported"),
            };
            ensure!(!call.tensor(0)?.is_quantized(), "it casts a quantised tensor's integers");
            w.with("Cast", &[x], vec![("to", Int(to.into()))])
        }
        "GELU" => {
            let form = if options.flag(0)? { "tanh" } else { "none" };
            w.with("Gelu", &[x], vec![("approximate", Text(form.into()))])
        }
        "LEAKY_RELU" => w.with("LeakyRelu", &[x], vec![("alpha", Float(call.number(0)?))]),
        "SOFTMAX" => match call.number(0)? {
            1.0 => w.op("Softmax", &[x]),
            beta => w.op("Softmax", &[w.op("Mul", &[x, w.float(beta)])]),
        },
        "RSQRT" => w.op("Reciprocal", &[w.op("Sqrt", &[x])]),
        "SQUARE" => square(x),
        "SQUARED_DIFFERENCE" => square(w.op("Sub", &call.inputs)),
        "FLOOR_DIV" if !call.result()?.is_real() => {
            w.op("Div", &[w.op("Sub", &[x, w.op("Mod", &call.inputs)]), call.input(1)?])
        }
        "NOT_EQUAL" => w.op("Not", &[w.op("Equal", &call.inputs)]),
        "SELECT" => {
            // A condition of one axis picks whole rows.
            let rank = call.tensor(1)?.shape.len() as i64;
            let axes: Vec<i64> = (call.tensor(0)?.shape.len() as i64..rank).collect();
            w.op("Where", &[w.op("Unsqueeze", &[x, w.ints(&axes)]), call.input(1)?, call.input(2)?])
        }
        "L2_NORMALIZATION" => {
            let norm = w.op("ReduceL2", &[x, w.ints(&[-1])]);
            w.op("Div", &[x, w.op("Max", &[norm, w.float(1e-6)])])
        }
        "MEAN" => return reduce("ReduceMean"),
        "SUM" => return reduce("ReduceSum"),
        "REDUCE_MAX" => return reduce("ReduceMax"),
        "REDUCE_MIN" => return reduce("ReduceMin"),
        "REDUCE_PROD" => return reduce("ReduceProd"),
        "FULLY_CONNECTED" => layers::fully_connected(call)?,
        "BATCH_MATMUL" => layers::matmul(call)?,
        "CONV_2D" | "DEPTHWISE_CONV_2D" => layers::convolution(call)?,
        "TRANSPOSE_CONV" => layers::transposed(call)?,
        "AVERAGE_POOL_2D" => layers::pool(call, "AveragePool")?,
        "MAX_POOL_2D" => layers::pool(call, "MaxPool")?,
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => layers::resize(call)?,
        _ => match layout::moved(call)? {
            Some(y) => y,
            None => bail!("the importer does not support this operator. {}", advice(kind)),
        },
    })
}

fn advice(kind: &str) -> &'static str {
    match kind {
        "ARG_MAX" | "ARG_MIN" | "TOPK_V2" => "Convert the scores, and pick the class in firmware",
        "FAKE_QUANT" => "Convert the model with `optimizations = [tf.lite.Optimize.DEFAULT]`",
        "STABLEHLO" => "Convert the model to `tf.lite.OpsSet.TFLITE_BUILTINS`",
        "SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND" => {
            "It is read only as part of a dilated convolution, with nothing but that convolution \
             between the two. Give the model's `Input` a `batch_size` of 1 and a fixed length"
        }
        _ => {
            "Build the layer from the operators that docs/tflite.md lists, or leave it out of the \
             model and compute it in firmware"
        }
    }
}
