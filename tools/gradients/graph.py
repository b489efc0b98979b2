"""Runs an ONNX graph in PyTorch, so that autograd can go back through it."""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from gradients.nodes import OPERATORS, Node, Unknown

__all__ = ["Graph", "Tensors", "Unknown"]

Tensors = dict[str, torch.Tensor]

# These only move values, so a softmax or a sigmoid before them is still the last layer.
LAYOUT = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
TAILS = {"LogSoftmax", "Sigmoid", "Softmax"}


class Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        self.opset = next(it.version for it in model.opset_import if it.domain in ("", "ai.onnx"))
        # Every constant of floats. The importer lets only some of them learn.
        self.weights: list[torch.Tensor] = []
        self.constants: dict[str, torch.Tensor] = {}

    def run(self, inputs: Tensors, logits: list[str]) -> Tensors:
        """The outputs. Those named in `logits` are taken before a final softmax or sigmoid."""
        values, producers = dict(inputs), {n.output[0]: n for n in self.graph.node}
        outputs = dict(zip(self.names(), self.block(self.graph, values), strict=True))
        for name in logits:
            path = [producers.get(name)]
            while path[-1] is not None and path[-1].op_type in LAYOUT:
                path.append(producers.get(path[-1].input[0]))
            if path[-1] is not None and path[-1].op_type in TAILS:
                y = values[path[-1].input[0]]
                for node in reversed([node for node in path[:-1] if node is not None]):
                    (y,) = self.apply(node, values | {node.input[0]: y})
                outputs[name] = y
        return outputs

    def names(self) -> list[str]:
        return [output.name for output in self.graph.output]

    def constant(self, name: str, proto: onnx.TensorProto) -> torch.Tensor:
        if name not in self.constants:
            value = torch.from_numpy(np.array(numpy_helper.to_array(proto)))
            if value.is_floating_point():
                value = value.double().requires_grad_()
                self.weights.append(value)
            self.constants[name] = value
        return self.constants[name]

    def block(self, graph: onnx.GraphProto, values: Tensors) -> list[torch.Tensor]:
        values |= {it.name: self.constant(it.name, it) for it in graph.initializer}
        for node in graph.node:
            values |= dict(zip(node.output, self.apply(node, values), strict=False))
        return [values[output.name] for output in graph.output]

    def apply(self, node: onnx.NodeProto, values: Tensors) -> list[torch.Tensor]:
        x: list[Any] = [values[name] if name else None for name in node.input]
        given = {it.name: helper.get_attribute_value(it) for it in node.attribute}
        if node.op_type == "Constant":
            (value,) = given.values()
            is_tensor = isinstance(value, onnx.TensorProto)
            return [self.constant(node.output[0], value) if is_tensor else torch.tensor(value)]
        if node.op_type == "If":
            return self.block(given["then_branch" if x[0] else "else_branch"], dict(values))
        if node.op_type == "Loop":
            return self.loop(given["body"], x, values)
        if node.op_type not in OPERATORS:
            raise Unknown(node.op_type)
        y = OPERATORS[node.op_type](Node(given, self.opset, len(node.output)), *x)
        return [y] if isinstance(y, torch.Tensor) else list(y)

    def loop(self, body: onnx.GraphProto, x: list[Any], values: Tensors) -> list[torch.Tensor]:
        count, goes_on, *carried = x
        goes_on = torch.tensor(True) if goes_on is None else goes_on
        scanned: list[list[torch.Tensor]] = []
        while goes_on and (count is None or len(scanned) < count):
            given = [torch.tensor(len(scanned)), goes_on, *carried]
            inputs = dict(zip((it.name for it in body.input), given, strict=True))
            goes_on, *results = self.block(body, values | inputs)
            carried, rest = results[: len(carried)], results[len(carried) :]
            scanned.append(rest)
        return carried + [torch.stack(each) for each in zip(*scanned, strict=True)]
