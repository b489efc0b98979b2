//! The fields of LiteRT's `schema.fbs` that the importer reads, with their indices checked.

use super::flatbuffer::{File, Table};
use crate::error::{Result, quoted};
use crate::limits;
use crate::tensor::{shape_from, volume};

/// `BuiltinOperator`, in the order of its values. Those of StableHLO come after these.
const OPERATORS: &str = "\
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE \
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D \
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 \
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS \
    SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER \
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE \
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT \
    LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS \
    NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE \
    TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT \
    REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN \
    FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR \
    LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND \
    COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH \
    IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY \
    SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO \
    RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT \
    HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE \
    BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU \
    DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX \
    UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT";

/// Values of `TensorType`.
pub mod element {
    pub const FLOAT32: i8 = 0;
    pub const FLOAT16: i8 = 1;
    pub const INT32: i8 = 2;
    pub const UINT8: i8 = 3;
    pub const INT64: i8 = 4;
    pub const BOOL: i8 = 6;
    pub const INT16: i8 = 7;
    pub const INT8: i8 = 9;
}

pub struct Subgraph<'a> {
    pub tensors: Vec<Tensor<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'a>>,
}

pub struct Tensor<'a> {
    pub name: &'a str,
    pub element: i8,
    /// An open axis has length 1 here, and -1 in `signature`.
    pub shape: Vec<usize>,
    pub signature: Vec<i32>,
    /// Empty, unless it is a constant.
    pub data: &'a [u8],
    /// One of each, or one for each entry of `channel_axis`. None, unless it is quantised.
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub channel_axis: i64,
    pub is_variable: bool,
}

pub struct Operator<'a> {
    /// Its name in the schema, and its own if that is `CUSTOM`.
    pub kind: &'static str,
    pub custom: &'a str,
    /// `None` stands for an optional input that is left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Table<'a>,
    pub dilated: Option<Dilated>,
}

/// What a convolution has taken over from the operators around it.
#[derive(Clone, Copy)]
pub struct Dilated {
    pub dilations: [i64; 2],
    /// In ONNX's order.
    pub pads: [i64; 4],
    /// The axis that its input and its result lack, if they have only three.
    pub added: Option<usize>,
}

impl Tensor<'_> {
    pub fn is_open(&self, axis: usize) -> bool {
        self.signature.get(axis) == Some(&-1)
    }

    pub fn dimensions<const N: usize>(&self) -> Result<[usize; N]> {
        let shape = self.shape[..].try_into();
        shape.map_err(|_| error!("its tensor {} does not have {N} axes", quoted(self.name)))
    }
}

impl Operator<'_> {
    pub fn input(&self, position: usize) -> Option<usize> {
        self.inputs.get(position).copied().flatten()
    }
}

/// The subgraphs of a file. The first is the model.
pub fn subgraphs<'a>(file: &'a File<'a>) -> Result<Vec<Subgraph<'a>>> {
    let model = file.root();
    let version = model.scalar::<u32>(0)?;
    ensure!(version == 3, "its schema has version {version}, not 3: the file is damaged");
    let names: Vec<&'static str> = OPERATORS.split_whitespace().collect();
    let codes = model.tables(1, |code| {
        // Old files have only the first field, which holds no more than 127.
        let number = code.int(3)?.max(code.scalar::<i8>(0)?.into());
        let name = usize::try_from(number).ok().and_then(|number| names.get(number));
        Ok((name.copied().unwrap_or("STABLEHLO"), code.text(1)?))
    })?;
    let buffers = model.tables(4, |buffer| match (buffer.scalar(1)?, buffer.scalar(2)?) {
        (0u64 | 1, _) => buffer.bytes(0),
        // The data comes after the flatbuffer.
        (start, len) => {
            let data = file.bytes.get(start as usize..start.saturating_add(len) as usize);
            data.ok_or_else(|| error!("this `.tflite` file is cut short: its weights are missing"))
        }
    })?;
    let mut entries = model.tables(7, |signature| signature.scalar::<u32>(4))?;
    entries.retain(|&subgraph| subgraph != 0);
    ensure!(entries.is_empty(), "it has several signatures. Convert only the one to run");

    let subgraphs = model.tables(2, |graph| {
        let tensors = graph.tables(0, |table| tensor(table, &buffers))?;
        let checked = |index: i32| entry(index.into(), tensors.len(), "tensor");
        let indices = |table: Table, field| -> Result<Vec<usize>> {
            table.list::<i32>(field)?.into_iter().map(checked).collect()
        };
        let operators = graph.tables(3, |operator| {
            let code = operator.scalar::<u32>(0)?.into();
            let (kind, custom) = codes[entry(code, codes.len(), "operator code")?];
            let optional = |index| (index != -1).then(|| checked(index)).transpose();
            let inputs = operator.list::<i32>(1)?.into_iter().map(optional);
            let (inputs, outputs) = (inputs.collect::<Result<_>>()?, indices(operator, 2)?);
            let options = operator.table(4)?;
            Ok(Operator { kind, custom, inputs, outputs, options, dilated: None })
        })?;
        Ok(Subgraph { inputs: indices(graph, 1)?, outputs: indices(graph, 2)?, operators, tensors })
    })?;
    ensure!(!subgraphs.is_empty(), "it has no graph: the file is damaged");
    Ok(subgraphs)
}

fn tensor<'a>(table: Table<'a>, buffers: &[&'a [u8]]) -> Result<Tensor<'a>> {
    let (name, quantization) = (table.text(3)?, table.table(4)?);
    let read = || {
        let lengths: Vec<i64> = table.list::<i32>(0)?.into_iter().map(i64::from).collect();
        ensure!(lengths.len() <= limits::RANK, "it has more than {} axes", limits::RANK);
        let shape = shape_from(&lengths)?;
        volume(&shape)?;
        ensure!(!table.table(6)?.is_present(), "it is sparse. Convert the model without sparsity");
        let element = table.scalar(1)?;
        let is_float = matches!(element, element::FLOAT32 | element::FLOAT16);
        let scales = if is_float { Vec::new() } else { quantization.list::<f32>(2)? };
        let zero_points = quantization.list::<i64>(3)?;
        ensure!(
            !quantization.table(5)?.is_present(),
            "it is quantised in blocks, or in a way of its own. Use a scale for each channel"
        );
        ensure!(
            scales.iter().all(|scale| scale.is_finite() && *scale >= 0.0)
                && (scales.is_empty()
                    || zero_points.len() == 1
                    || zero_points.len() == scales.len())
                && zero_points.iter().all(|&point| i32::try_from(point).is_ok()),
            "its scales or zero points are not valid: the file is damaged"
        );
        let data = match table.scalar::<u32>(2)? {
            0 => &[],
            buffer => buffers[entry(buffer.into(), buffers.len(), "buffer")?],
        };
        let (signature, is_variable) = (table.list::<i32>(7)?, table.flag(5)?);
        let channel_axis = quantization.int(6)?;
        Ok(Tensor {
            name,
            element,
            shape,
            signature,
            data,
            scales,
            zero_points,
            channel_axis,
            is_variable,
        })
    };
    read().map_err(|error: crate::Error| error.at(format!("tensor {}", quoted(name))))
}

/// Checks an index into one of the file's lists.
pub fn entry(index: i64, len: usize, what: &str) -> Result<usize> {
    let checked = usize::try_from(index).ok().filter(|&index| index < len);
    checked.ok_or_else(|| error!("it refers to {what} {index} of {len}: the file is damaged"))
}
