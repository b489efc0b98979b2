"""ONNX's operators as PyTorch's, as far as the sample models use them."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from onnx import TensorProto, numpy_helper
from torch import Tensor
from torch.nn import functional as f


class Unknown(Exception):
    """An operator, or a form of one, that is not here."""


@dataclass
class Node:
    attributes: dict[str, Any]
    opset: int
    outputs: int

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def ints(self, name: str, operand: Tensor | None) -> Any:
        """An attribute that later opsets made an operand."""
        return self.get(name) if operand is None else operand.reshape(-1).tolist()

    def require(self, name: str, *known: Any) -> None:
        if self.get(name, known[0]) not in known:
            raise Unknown(f"{name} of {self.get(name)}")


def reshape(_: Node, x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([n or x.shape[axis] for axis, n in enumerate(shape.tolist())])


def squeeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    chosen = node.ints("axes", axes)
    return x.squeeze() if chosen is None else x.squeeze(tuple(chosen))


def unsqueeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    chosen = node.ints("axes", axes)
    return functools.reduce(torch.unsqueeze, sorted(a % (x.dim() + len(chosen)) for a in chosen), x)


def gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return x[(slice(None),) * (node.get("axis", 0) % x.dim()) + (indices.long(),)]


def cut(node: Node, x: Tensor, *operands: Tensor | None) -> Tensor:
    given = zip(["starts", "ends", "axes", "steps"], [*operands, *[None] * 4], strict=False)
    starts, ends, axes, steps = (node.ints(name, operand) for name, operand in given)
    for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis = axes[at] if axes else at
        entries = range(x.shape[axis])[start : end : steps[at] if steps else 1]
        x = x.index_select(axis, torch.tensor(entries, dtype=torch.long))
    return x


def split(node: Node, x: Tensor, sizes: Tensor | None = None) -> Any:
    axis = node.get("axis", 0)
    return x.split(node.ints("split", sizes) or math.ceil(x.shape[axis] / node.outputs), axis)


def cast(node: Node, x: Tensor) -> Tensor:
    kinds = {TensorProto.FLOAT: torch.float64, TensorProto.BOOL: torch.bool}
    return x.to(kinds.get(node.get("to"), torch.long))


def filled(node: Node, shape: Tensor) -> Tensor:
    value = numpy_helper.to_array(node.get("value")).item() if node.get("value") else 0.0
    return torch.full(shape.tolist(), value, dtype=torch.float64 if type(value) is float else None)


def pad(node: Node, x: Tensor, pads: Tensor | None = None, value: Any = None, *axes: Any) -> Tensor:
    widths, mode = node.ints("pads", pads), node.get("mode", "constant")
    node.require("mode", "constant", "edge", "reflect")
    chosen = axes[0].tolist() if axes else range(x.dim())
    for axis, before, after in zip(chosen, widths, widths[len(widths) // 2 :], strict=False):
        at, last = torch.arange(-before, x.shape[axis] + after), x.shape[axis] - 1
        if mode == "constant":
            fill = node.get("value", 0) if value is None else value.item()
            x = f.pad(x.movedim(axis, -1), [before, after], value=fill).movedim(-1, axis)
        else:
            mirrored = last - (last - at.abs()).abs()
            x = x.index_select(axis, at.clamp(0, last) if mode == "edge" else mirrored)
    return x


def resize(node: Node, x: Tensor, _: Any, scales: Any = None, sizes: Any = None) -> Tensor:
    node.require("axes", None)
    size = (torch.tensor(x.shape) * scales).long() if sizes is None else sizes
    form = node.get("mode", "nearest"), node.get("coordinate_transformation_mode", "half_pixel")
    if form == ("nearest", "asymmetric") and node.get("nearest_mode") == "floor":
        return f.interpolate(x, size[2:].tolist())
    if form[0] == "linear" and form[1] in ("half_pixel", "align_corners"):
        mode, corners = "linear" if x.dim() == 3 else "bilinear", form[1] == "align_corners"
        return f.interpolate(x, size[2:].tolist(), mode=mode, align_corners=corners)
    raise Unknown(f"Resize {form}")


def reduction(fold: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
        chosen = node.ints("axes", axes) or range(x.dim())
        return fold(x, tuple(axis % x.dim() for axis in chosen), bool(node.get("keepdims", 1)))

    return operator


def product(x: Tensor, axes: tuple[int, ...], keep: bool) -> Tensor:
    return functools.reduce(lambda x, axis: x.prod(axis, keep), sorted(axes, reverse=True), x)


def softmax(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(node: Node, x: Tensor) -> Tensor:
        if node.opset >= 13:
            return function(x, node.get("axis", -1))
        return function(x.flatten(node.get("axis", 1)), -1).reshape(x.shape)

    return operator


def clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    low = node.get("min", -math.inf) if low is None else low.item()
    return x.clamp(low, node.get("max", math.inf) if high is None else high.item())


def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    y = (a.T if node.get("transA") else a) @ (b.T if node.get("transB") else b)
    return node.get("alpha", 1) * y + (0 if c is None else node.get("beta", 1) * c)


def layer_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    y = f.layer_norm(x, x.shape[node.get("axis", -1) :], eps=node.get("epsilon", 1e-5)) * scale
    return y if bias is None else y + bias


def batch_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor, *moments: Tensor) -> Tensor:
    mean, variance = (moment.detach() for moment in moments)
    return f.batch_norm(x, mean, variance, scale, bias, eps=node.get("epsilon", 1e-5))


def window(node: Node, x: Tensor, kernel: Any) -> tuple[list[int], list[int], list[int]]:
    """The strides, the dilations, and the padding in the order of `f.pad`."""
    rank, same = x.dim() - 2, node.get("auto_pad", "NOTSET")
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    pads = node.get("pads", [0] * 2 * rank)
    widths: list[int] = []
    for axis in reversed(range(rank)):
        length, stride = x.shape[2 + axis], strides[axis]
        total = max((kernel[axis] - 1) * dilations[axis] - (length - 1) % stride, 0)
        before = total // 2 if same == "SAME_UPPER" else total - total // 2
        widths += [before, total - before] if "SAME" in same else pads[axis::rank]
    return strides, dilations, widths


def conv(node: Node, x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
    strides, dilations, pads = window(node, x, w.shape[2:])
    function = f.conv1d if x.dim() == 3 else f.conv2d
    return function(f.pad(x, pads), w, b, strides, 0, dilations, node.get("group", 1))


def conv_transpose(node: Node, x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
    node.require("auto_pad", "NOTSET", "VALID")
    node.require("output_shape", None)
    strides, dilations, pads = window(node, x, w.shape[2:])
    function = f.conv_transpose1d if x.dim() == 3 else f.conv_transpose2d
    y = function(x, w, None, strides, 0, 0, node.get("group", 1), dilations)
    for axis, extra in enumerate(reversed(node.get("output_padding", []))):
        pads[2 * axis + 1] -= extra
    y = f.pad(y, [-width for width in pads])
    return y if b is None else y + b.reshape(-1, *[1] * (x.dim() - 2))


def max_pool(node: Node, x: Tensor) -> Tensor:
    strides, dilations, pads = window(node, x, kernel := node.get("kernel_shape"))
    function = f.max_pool1d if x.dim() == 3 else f.max_pool2d
    x = f.pad(x, pads, value=-math.inf)
    return function(x, kernel, strides, 0, dilations, bool(node.get("ceil_mode")))


def average_pool(node: Node, x: Tensor) -> Tensor:
    node.require("dilations", [1], [1, 1])
    strides, _, pads = window(node, x, kernel := node.get("kernel_shape"))
    function = f.avg_pool1d if x.dim() == 3 else f.avg_pool2d
    ceil, ones = bool(node.get("ceil_mode")), torch.ones_like(x)
    y, share = (function(f.pad(it, pads), kernel, strides, 0, ceil) for it in (x, ones))
    return y if node.get("count_include_pad") else y / share


Step = Callable[[Node, Tensor, list[Tensor], Tensor, Tensor], list[Tensor]]


def rnn_step(node: Node, x: Tensor, state: list[Tensor], r: Tensor, b: Tensor) -> list[Tensor]:
    function = torch.relu if b"Relu" in node.get("activations", []) else torch.tanh
    return [function(x + state[0] @ r.T + b)]


def gru_step(node: Node, x: Tensor, state: list[Tensor], r: Tensor, b: Tensor) -> list[Tensor]:
    (h,), (x_z, x_r, x_n) = state, x.chunk(3, -1)
    h_z, h_r, h_n = (h @ r.T + b).chunk(3, -1)
    update, reset = torch.sigmoid(x_z + h_z), torch.sigmoid(x_r + h_r)
    after = node.get("linear_before_reset")
    term = reset * h_n if after else (reset * h) @ r.chunk(3)[2].T + b.chunk(3)[2]
    return [torch.lerp(torch.tanh(x_n + term), h, update)]


def lstm_step(_: Node, x: Tensor, state: list[Tensor], r: Tensor, b: Tensor) -> list[Tensor]:
    i, o, forget, candidate = (x + state[0] @ r.T + b).chunk(4, -1)
    c = forget.sigmoid() * state[1] + i.sigmoid() * candidate.tanh()
    return [o.sigmoid() * c.tanh(), c]


def cell(step: Step, parts: int, *activations: list[bytes]) -> Callable[..., Any]:
    def operator(node: Node, x: Tensor, w: Tensor, r: Tensor, *rest: Any) -> Any:
        b, _, *initial, peepholes = [*rest, *[None] * 5][:5]
        node.require("activations", *activations, *[2 * names for names in activations])
        for name, default in ("clip", None), ("layout", 0), ("input_forget", 0):
            node.require(name, default)
        if peepholes is not None:
            raise Unknown("peepholes")
        outputs, finals = [], []
        for way in range(len(w)):
            b_w, b_r = (w.new_zeros(2 * w.shape[1]) if b is None else b[way]).chunk(2)
            zeros = x.new_zeros(x.shape[1], r.shape[2])
            state = [zeros if part is None else part[way] for part in initial[:parts]]
            backward, each = way == 1 or node.get("direction") == "reverse", []
            for row in x.flip(0) if backward else x:
                state = step(node, row @ w[way].T + b_w, state, r[way], b_r)
                each.append(state[0])
            outputs.append(torch.stack(each[::-1] if backward else each))
            finals.append(state)
        return [torch.stack(outputs, 1), *map(torch.stack, zip(*finals, strict=True))]

    return operator


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *x: function(*x)


def folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *x: functools.reduce(function, x)


SAME_NAME = "Abs Add Erf Exp Greater Less Log MatMul Mul Neg Pow Reciprocal Relu Sigmoid Sqrt Sub"

OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: plain(getattr(torch, name.lower())) for name in SAME_NAME.split()},
    **{name: plain(getattr(f, name.lower())) for name in ["HardSwish", "Mish", "Softsign", "Tanh"]},
    "And": plain(torch.logical_and),
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Cast": cast,
    "Celu": lambda node, x: f.celu(x, node.get("alpha", 1.0)),
    "Clip": clip,
    "Concat": lambda node, *x: torch.cat(x, node.get("axis")),
    "ConstantOfShape": filled,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Div": lambda _, a, b: a.div(b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Elu": lambda node, x: f.elu(x, node.get("alpha", 1.0)),
    "Equal": plain(torch.eq),
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda node, x: x.reshape(math.prod(x.shape[: node.get("axis", 1)]), -1),
    "GRU": cell(gru_step, 1, [b"Sigmoid", b"Tanh"]),
    "Gather": gather,
    "Gelu": lambda node, x: f.gelu(x, approximate=node.get("approximate", "none")),
    "Gemm": gemm,
    "GlobalAveragePool": lambda _, x: x.mean(tuple(range(2, x.dim())), True),
    "GlobalMaxPool": lambda _, x: x.amax(tuple(range(2, x.dim())), True),
    "HardSigmoid": lambda node, x: (node.get("alpha", 0.2) * x + node.get("beta", 0.5)).clamp(0, 1),
    "Identity": lambda _, x: x,
    "InstanceNormalization": lambda node, x, scale, bias: f.group_norm(
        x, x.shape[1], scale, bias, node.get("epsilon", 1e-5)
    ),
    "LSTM": cell(lstm_step, 2, [b"Sigmoid", b"Tanh", b"Tanh"]),
    "LayerNormalization": layer_norm,
    "LeakyRelu": lambda node, x: f.leaky_relu(x, node.get("alpha", 0.01)),
    "LogSoftmax": softmax(torch.log_softmax),
    "Max": folded(torch.maximum),
    "MaxPool": max_pool,
    "Min": folded(torch.minimum),
    "Mod": plain(torch.remainder),
    "Not": plain(torch.logical_not),
    "PRelu": lambda _, x, slope: torch.where(x > 0, x, slope * x),
    "Pad": pad,
    "RNN": cell(rnn_step, 1, [b"Tanh"], [b"Relu"]),
    "ReduceL1": reduction(lambda x, *how: x.abs().sum(*how)),
    "ReduceL2": reduction(lambda x, *how: torch.linalg.vector_norm(x, 2, *how)),
    "ReduceMax": reduction(torch.amax),
    "ReduceMean": reduction(torch.mean),
    "ReduceMin": reduction(torch.amin),
    "ReduceProd": reduction(product),
    "ReduceSum": reduction(torch.sum),
    "ReduceSumSquare": reduction(lambda x, *how: x.square().sum(*how)),
    "Reshape": reshape,
    "Resize": resize,
    "ReverseSequence": lambda node, x, _: x.flip(node.get("time_axis", 0)),
    "Selu": lambda node, x: node.get("gamma", 1.050701) * f.elu(x, node.get("alpha", 1.673263)),
    "Shape": lambda node, x: torch.tensor(x.shape[node.get("start") : node.get("end")]).long(),
    "Size": lambda _, x: torch.tensor(x.numel()),
    "Slice": cut,
    "Softmax": softmax(torch.softmax),
    "Softplus": plain(f.softplus),
    "Split": split,
    "Squeeze": squeeze,
    "Sum": folded(torch.add),
    "ThresholdedRelu": lambda node, x: f.threshold(x, node.get("alpha", 1.0), 0),
    "Tile": lambda _, x, repeats: x.tile(repeats.tolist()),
    "Transpose": lambda node, x: x.permute(node.get("perm", list(range(x.dim()))[::-1])),
    "Unsqueeze": unsqueeze,
    "Where": plain(torch.where),
}
