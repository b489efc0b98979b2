"""Writes `.tflite` files with what Keras's converters seldom do, and LiteRT's numbers for them.

Usage: assemble.py FOLDER
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RELU, RELU6, TANH = 1, 3, 4
INT32 = schema.TensorType.INT32


def table(kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


class File:
    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.model = table(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")]
        )
        self.start_graph()

    def start_graph(self) -> None:
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, *shape: int, **fields: Any) -> int:
        index = len(self.graph.tensors)
        self.graph.tensors.append(table("Tensor", name=f"t{index}", shape=shape, **fields))
        return index

    def input(self, *shape: int) -> int:
        self.graph.inputs.append(self.tensor(*shape))
        return int(self.graph.inputs[-1])

    def constant(self, values: Any, element: str = "FLOAT32") -> int:
        array = np.array(values, element.lower())
        self.model.buffers.append(table("Buffer", data=array.reshape(-1).view(np.uint8)))
        buffer = len(self.model.buffers) - 1
        return self.tensor(*array.shape, buffer=buffer, type=getattr(schema.TensorType, element))

    def ints(self, values: Any) -> int:
        return self.constant(values, "INT32")

    def weights(self, *shape: int) -> int:
        return self.constant(self.random.uniform(-0.7, 0.7, shape))

    def state(self, *shape: int) -> int:
        return self.tensor(*shape, isVariable=True)

    def op(
        self, name: str, inputs: list[int], outputs: list[int], options: str = "", **fields: Any
    ) -> int:
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        operator = table("Operator", opcodeIndex=len(codes), inputs=inputs, outputs=outputs)
        codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = table(f"{options}Options", **fields)
        self.graph.operators.append(operator)
        return outputs[0] if outputs else -1

    def rnn(self, inputs: int, units: int) -> list[int]:
        matrices = [self.weights(units, inputs), self.weights(units, units)]
        return [*matrices, self.weights(units), self.state(1, units)]

    def lstm(self, inputs: int, units: int) -> list[int]:
        """Its gates stay open, so that the cell state grows."""
        matrices = [self.weights(units, n) for n in [inputs] * 4 + [units] * 4]
        biases = [self.constant([bias] * units) for bias in (3, 3, 0.5, 0)]
        return [*matrices, -1, -1, -1, *biases, -1, -1]

    def scales(self, count: int) -> list[int]:
        return [self.constant(self.random.uniform(0.5, 1.5, 5)) for _ in range(count)]

    def quantised(self, element: str, scale: float, *shape: int, **fields: Any) -> int:
        grid = table("QuantizationParameters", scale=[scale], zeroPoint=[0])
        kind = getattr(schema.TensorType, element)
        return self.tensor(*shape, type=kind, quantization=grid, **fields)

    def rounded(self, element: str, scale: float, *shape: int) -> int:
        values = np.round(self.random.uniform(-0.7, 0.7, shape) / scale)
        index = self.constant(values, element)
        grid = table("QuantizationParameters", scale=[scale], zeroPoint=[0])
        self.graph.tensors[index].quantization = grid
        return index

    def handle(self) -> int:
        handle = self.tensor(type=schema.TensorType.RESOURCE)
        return self.op("VAR_HANDLE", [], [handle], "VarHandle", container="", sharedName="total")


def rnn_sequence(f: File) -> int:
    inputs, y = [f.input(1, 9, 3), *f.rnn(3, 4)], [f.tensor(1, 9, 4)]
    kind = "UNIDIRECTIONAL_SEQUENCE_RNN"
    return f.op(kind, inputs, y, "SequenceRNN", fusedActivationFunction=RELU)


def rnn_both_ways(f: File) -> int:
    inputs = [f.input(9, 1, 3), *f.rnn(3, 4), *f.rnn(3, 2), -1, -1, -1]
    fields = {"timeMajor": True, "fusedActivationFunction": TANH, "mergeOutputs": True}
    kind, y = "BIDIRECTIONAL_SEQUENCE_RNN", [f.tensor(9, 1, 6)]
    return f.op(kind, inputs, y, "BidirectionalSequenceRNN", **fields)


def lstm_both_ways(f: File) -> int:
    inputs = [f.input(1, 9, 3), *f.lstm(3, 4), *f.lstm(3, 4)]
    inputs += [f.state(1, 4) for _ in range(4)] + [-1] * 9
    fields = {"timeMajor": False, "fusedActivationFunction": TANH, "mergeOutputs": True}
    kind, y = "BIDIRECTIONAL_SEQUENCE_LSTM", [f.tensor(1, 9, 8)]
    return f.op(kind, inputs, y, "BidirectionalSequenceLSTM", cellClip=1.5, **fields)


def lstm_clipped(f: File) -> int:
    inputs = [f.input(1, 20, 3), *f.lstm(3, 4), f.state(1, 4), f.state(1, 4)]
    kind, y = "UNIDIRECTIONAL_SEQUENCE_LSTM", [f.tensor(1, 20, 4)]
    fields = {"fusedActivationFunction": TANH, "cellClip": 1.5}
    return f.op(kind, inputs, y, "UnidirectionalSequenceLSTM", **fields)


def lstm_both_ways_long(f: File) -> int:
    """Each cell state grows to the converter's clip, and comes back when the input turns."""

    def way() -> list[int]:
        on_x = [f.weights(2, 1), f.weights(2, 1), f.constant([[2.0], [-3.0]]), f.weights(2, 1)]
        on_h = [f.constant(f.random.uniform(-0.2, 0.2, (2, 2))) for _ in range(4)]
        biases = [f.constant([bias] * 2) for bias in (6, 6, 0, 0)]
        return [*on_x, *on_h, -1, -1, -1, *biases, -1, -1]

    turns = f.constant(np.repeat([3.0, -3.0], 20).reshape(1, 40, 1))
    x = f.op("ADD", [f.input(1, 40, 1), turns], [f.tensor(1, 40, 1)], "Add")
    inputs = [x, *way(), *way()] + [f.state(1, 2) for _ in range(4)] + [-1] * 9
    fields = {"timeMajor": False, "fusedActivationFunction": TANH, "mergeOutputs": True}
    kind, y = "BIDIRECTIONAL_SEQUENCE_LSTM", [f.tensor(1, 40, 4)]
    return f.op(kind, inputs, y, "BidirectionalSequenceLSTM", cellClip=10.0, **fields)


def lstm_with_all(f: File) -> int:
    """Peepholes, layer normalisation and a projection, and then peepholes with tied gates."""
    kind, options = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    inputs = [f.input(1, 9, 3), *(f.weights(5, n) for n in [3] * 4 + [2] * 4)]
    inputs += [f.weights(5) for _ in range(7)] + [f.weights(2, 5), f.weights(2)]
    inputs += [f.state(1, 2), f.state(1, 5), *f.scales(4)]
    fields = {"fusedActivationFunction": TANH, "cellClip": 0.9, "projClip": 0.6}
    inputs = [f.op(kind, inputs, [f.tensor(1, 9, 2)], options, **fields)]
    for shape, count in [((4, 2), 3), ((4, 4), 3), ((4,), 2), ((4,), 3)]:
        inputs += [-1, *(f.weights(*shape) for _ in range(count))]
    inputs += [-1, -1, f.state(1, 4), f.state(1, 4)]
    return f.op(kind, inputs, [f.tensor(1, 9, 4)], options, fusedActivationFunction=TANH)


def svdf_int8(f: File) -> int:
    x = f.op("QUANTIZE", [f.input(1, 3)], [f.quantised("INT8", 1 / 40, 1, 3)])
    inputs = [x, f.rounded("INT8", 1 / 180, 8, 3), f.rounded("INT16", 2**-12, 8, 5)]
    inputs += [f.rounded("INT32", 2**-23, 4), f.quantised("INT16", 2**-11, 1, 40, isVariable=True)]
    y = [f.quantised("INT8", 1 / 40, 1, 4)]
    x = f.op("SVDF", inputs, y, "SVDF", rank=2, fusedActivationFunction=RELU)
    return f.op("DEQUANTIZE", [x], [f.tensor(1, 4)])


def branches(f: File) -> int:
    """Two IFs on the input's shape, of which each takes another branch."""
    x = f.input(1, 3)
    shape = f.op("SHAPE", [x], [f.tensor(2, type=INT32)], "Shape", outType=INT32)
    width = f.op("GATHER", [shape, f.ints(1)], [f.tensor(type=INT32)], "Gather")
    for bound in (4, 2):
        test = f.op("LESS", [width, f.ints(bound)], [f.tensor(type=schema.TensorType.BOOL)])
        fields = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
        x = f.op("IF", [test, x], [f.tensor(1, 3)], "If", **fields)
    for name in ("ADD", "MUL"):
        f.start_graph()
        inputs = [f.input(1, 3), f.weights(1, 3)]
        f.graph.outputs.append(f.op(name, inputs, [f.tensor(1, 3)], name.title()))
    return x


def steps(f: File) -> int:
    inputs = [f.input(1, 3), f.weights(8, 3), f.weights(8, 5), f.weights(4), f.state(1, 40)]
    x = f.op("SVDF", inputs, [f.tensor(1, 4)], "SVDF", rank=2, fusedActivationFunction=RELU6)
    x = f.op("RNN", [x, *f.rnn(4, 3)], [f.tensor(1, 3)], "RNN", fusedActivationFunction=TANH)
    inputs = [x, *f.lstm(3, 2), f.state(1, 2), f.state(1, 2)]
    return f.op("LSTM", inputs, [f.tensor(1, 2)], "LSTM", fusedActivationFunction=TANH)


def resource(f: File) -> int:
    x = f.input(1, 3)
    f.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    handle = f.handle()
    before = f.op("READ_VARIABLE", [handle], [f.tensor(1, 3)])
    after = f.op("ADD", [before, x], [f.tensor(1, 3)], "Add")
    f.op("ASSIGN_VARIABLE", [handle, after], [])
    y = f.op("MUL", [before, after], [f.tensor(1, 3)], "Mul")
    f.start_graph()
    f.op("ASSIGN_VARIABLE", [f.handle(), f.weights(1, 3)], [])
    return y


def slices(f: File) -> int:
    def cut(x: int, shape: list[int], bounds: list[list[int]], **masks: int) -> int:
        inputs = [x, *map(f.ints, bounds)]
        return f.op("STRIDED_SLICE", inputs, [f.tensor(*shape)], "StridedSlice", **masks)

    x = f.op("RESHAPE", [f.input(1, 60), f.ints([3, 4, 5])], [f.tensor(3, 4, 5)])
    # x[..., None, ::-2], then x[-2, 1:, ..., None]
    bounds = [[0, 0, 0], [0, 0, 0], [1, 1, -2]]
    x = cut(x, [3, 4, 1, 3], bounds, ellipsisMask=1, newAxisMask=2, beginMask=4, endMask=4)
    bounds = [[-2, 1, 0, 0], [-1, 0, 0, 0], [1, 1, 1, 1]]
    x = cut(x, [3, 1, 3, 1], bounds, shrinkAxisMask=1, endMask=2, ellipsisMask=4, newAxisMask=8)
    x = f.op("REVERSE_V2", [x, f.ints([2])], [f.tensor(3, 1, 3, 1)])
    pads = f.ints([[1, 0], [0, 0], [2, 1], [0, 0]])
    x = f.op("MIRROR_PAD", [x, pads], [f.tensor(4, 1, 6, 1)], "MirrorPad")
    x = f.op("SLICE", [x, f.ints([0, 0, 1, 0]), f.ints([3, 1, -1, 1])], [f.tensor(3, 1, 5, 1)])
    inputs, y = [x, f.ints([2, 7])], [f.tensor(3, 2, 7, 1)]
    return f.op(
        "RESIZE_NEAREST_NEIGHBOR", inputs, y, "ResizeNearestNeighbor", halfPixelCenters=True
    )


def tensor(values: Any) -> dict[str, Any]:
    return {"shape": values.shape, "data": [float(f"{v:.7g}") for v in values.flat]}


def write(folder: Path, make: Callable[[File], int], time_axis: int | None) -> None:
    file, builder = File(), flatbuffers.Builder()
    file.model.subgraphs[0].outputs.append(make(file))
    builder.Finish(file.model.Pack(builder), b"TFL3")
    content = bytes(builder.Output())
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    lite = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    lite.allocate_tensors()
    (given,), (taken,) = lite.get_input_details(), lite.get_output_details()
    xs, ys = file.random.normal(size=(8, *given["shape"])).astype(np.float32), []
    for x in xs:
        lite.set_tensor(given["index"], x)
        lite.invoke()
        ys.append(lite.get_tensor(taken["index"]))

    def run(x: Any, y: Any) -> dict[str, Any]:
        return {"inputs": {given["name"]: tensor(x)}, "outputs": {taken["name"]: tensor(y)}}

    vectors = {"source": "LiteRT", "expect": "import", "time_axis": time_axis} | run(xs[0], ys[0])
    if make is svdf_int8:
        # LiteRT rounds the input and the output, each to a fortieth.
        vectors["tolerance"] = 0.04
    if time_axis is None:
        vectors["stream"] = run(xs, np.array(ys))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(content)
    (folder / "vectors.json").write_text(json.dumps(vectors))


if __name__ == "__main__":
    sequences = {rnn_sequence: 1, rnn_both_ways: 0, lstm_both_ways: 1, lstm_clipped: 1}
    sequences |= {lstm_both_ways_long: 1, lstm_with_all: 1}
    for model in [*sequences, steps, resource, slices, svdf_int8, branches]:
        write(Path(sys.argv[1], f"assembled_{model.__name__}"), model, sequences.get(model))
