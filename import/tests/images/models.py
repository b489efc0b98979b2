"""Writes models that have each kind of layer that an image can hold, with two sets of weights.

Run it in this folder, with `onnx` and NumPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

STEPS = 6


class Graph:
    """Takes `x`, of [STEPS, 1, inputs]."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def fixed(self, values: ArrayLike, kind: type = np.float32) -> str:
        name = f"w{len(self.tensors)}"
        self.tensors.append(numpy_helper.from_array(np.asarray(values, kind), name))
        return name

    def weights(self, *shape: int, scale: float = 0.4) -> str:
        return self.fixed(self.random.uniform(-scale, scale, shape))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.fixed(shape, np.int64))

    def cell(self, kind: str, x: str, sizes: tuple[int, int], *rest: str, **attributes: Any) -> str:
        inputs, hidden = sizes
        rows = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * hidden
        w, r = self.weights(1, rows, inputs), self.weights(1, rows, hidden, scale=0.25)
        b = self.weights(1, 2 * rows)
        y = self.op(kind, x, w, r, b, *rest, hidden_size=hidden, **attributes)
        return self.reshape(y, STEPS, 1, hidden)

    def convolutions(self, x: str, positions: int, channels: int) -> str:
        """Over time and the features, padded along both. Gives twice as many features."""
        x = self.op("Transpose", self.reshape(x, STEPS, 1, 1, positions), perm=[1, 2, 0, 3])
        w, b = self.weights(channels, 1, 2, 3), self.weights(channels)
        x = self.op("Relu", self.op("Conv", x, w, b, pads=[1, 1, 0, 1], strides=[1, 2]))
        w, b = self.weights(channels, 1, 3, 3), self.weights(channels)
        y = self.op("Conv", x, w, b, pads=[2, 1, 0, 1], group=channels)
        y = self.op("Add", self.op("PRelu", y, self.weights(channels, 1, 1)), x)
        y = self.op("Conv", y, self.weights(4, channels, 2, 3), pads=[1, 1, 0, 1])
        return self.reshape(self.op("Transpose", y, perm=[2, 0, 3, 1]), STEPS, 1, 2 * positions)

    def save(self, y: str, inputs: int, outputs: int, path: str) -> None:
        self.nodes.append(helper.make_node("Identity", [y], ["y"]))
        ports = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [STEPS, 1, width])]
            for name, width in [("x", inputs), ("y", outputs)]
        ]
        graph = helper.make_graph(self.nodes, "model", ports[0], ports[1], self.tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, path)


def floats(graph: Graph, path: str) -> None:
    """An FFT, bands, convolutions, a norm, a learned first state, and an LSTM with every option."""
    turns = 2 * np.pi * np.outer(np.arange(32), np.arange(17)) / 32
    x = graph.op("MatMul", "x", graph.fixed(np.hstack([np.cos(turns), -np.sin(turns)])))
    bands = np.zeros((34, 8))
    for band in range(8):
        bands[4 * band : 4 * band + 5, band] = graph.random.uniform(0.02, 0.1, 5)
    x = graph.convolutions(graph.op("MatMul", x, graph.fixed(bands)), 8, 9)
    x = graph.op("LayerNormalization", x, graph.weights(16, scale=2), graph.weights(16))
    # This is just large enough to get 8-bit weights.
    x = graph.op("Tanh", graph.op("MatMul", x, graph.weights(16, 36)))
    x = graph.cell("GRU", x, (36, 9), "", graph.weights(1, 1, 9), linear_before_reset=1)
    options = {"activations": ["HardSigmoid", "Tanh", "Softsign"], "clip": 3.0}
    x = graph.cell("LSTM", x, (9, 5), "", "", "", graph.weights(1, 15), **options)
    graph.save(graph.op("MatMul", x, graph.weights(5, 3, scale=2)), 32, 3, path)


def integers(graph: Graph, path: str) -> None:
    """What has a form in integers: convolutions, a sum of two values, a table and each cell."""
    x = graph.convolutions(graph.op("Sub", "x", graph.weights(8)), 8, 9)
    x = graph.cell("RNN", graph.op("Softsign", x), (16, 9), activations=["Relu"])
    x = graph.cell("GRU", x, (9, 9), "", graph.weights(1, 1, 9), linear_before_reset=1)
    x = graph.cell("LSTM", x, (9, 17))
    graph.save(graph.op("MatMul", x, graph.weights(17, 3, scale=2)), 8, 3, path)


if __name__ == "__main__":
    makers: list[Callable[[Graph, str], None]] = [floats, integers]
    for make in makers:
        make(Graph(1), f"{make.__name__}.onnx")
        make(Graph(2), f"{make.__name__}_retrained.onnx")
