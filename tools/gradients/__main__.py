"""Writes `gradients.json` beside each sample model in the folders, from PyTorch in `float64`.

`import/tests/models/README.md` describes the file. The graph is run by PyTorch's own operators,
and must first give the outputs that ONNX Runtime gave.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from gradients.graph import Graph, Tensors, Unknown


def tensors(encoded: dict[str, Any]) -> Tensors:
    return {
        name: torch.tensor(x["data"], dtype=torch.float32).double().reshape(x["shape"])
        for name, x in encoded.items()
    }


def run(graph: Graph, vectors: dict[str, Any]) -> Tensors:
    """The logits from a state of zeros. Those of a graph of one step are stacked."""
    given, state = tensors(vectors["inputs"]), vectors.get("state", {})
    fixed = {name: torch.tensor(value) for name, value in vectors.get("bind", {}).items()}
    carried = {name: 0 * given[name] for name in state}
    # A graph that gives only its state has that for its output.
    names = [name for name in graph.names() if name not in state.values()] or graph.names()
    if "stream" not in vectors:
        outputs = graph.run(given | fixed | carried, names)
        return {name: outputs[name] for name in names}
    signals, calls = tensors(vectors["stream"]["inputs"]), []
    for step in range(len(next(iter(signals.values())))):
        inputs = {name: x[step] for name, x in signals.items()} | fixed | carried
        calls.append(graph.run(inputs, names))
        carried = {name: calls[-1][output] for name, output in state.items()}
    return {name: torch.stack([call[name] for call in calls]) for name in names}


def check(graph: Graph, vectors: dict[str, Any]) -> None:
    got = graph.run(tensors(vectors["inputs"]), [])
    for name, want in tensors(vectors["outputs"]).items():
        torch.testing.assert_close(got[name], want, rtol=1e-3, atol=1e-3)


def frames(name: str, y: torch.Tensor, vectors: dict[str, Any]) -> torch.Tensor:
    """An output with a row for each frame."""
    stated = vectors.get("output_time_axes", {}).get(name, vectors.get("output_time_axis", "find"))
    axis = 0 if "stream" in vectors else stated
    if axis == "find":
        first, time = next(iter(vectors["inputs"].values()))["shape"], vectors["time_axis"]
        axis = time if y.dim() == len(first) and y.shape[time] == first[time] else None
    if axis is None:
        return y.reshape(1, -1)
    return y.movedim(axis, 0).reshape(y.shape[axis], -1)


def losses(outputs: list[torch.Tensor]) -> torch.Tensor:
    """For each frame that all `outputs` have, half its squared distance from a fixed target."""
    rows = min(len(y) for y in outputs)
    y = torch.cat([y[-rows:] for y in outputs], 1)
    return 0.5 * ((y - torch.sin(torch.arange(y.shape[1]) + 1.0)) ** 2).sum(1)


def probes(graph: Graph, loss: torch.Tensor, count: int) -> list[dict[str, Any]]:
    """Up to `count` weights of each tensor, with their gradients. Each has a value of its own."""
    weights = graph.weights
    gradients = torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
    values, counts = np.unique(torch.cat([w.detach().ravel() for w in weights]), return_counts=True)
    found = []
    for weight, gradient in zip(weights, gradients, strict=True):
        # An exponent is a constant too, and has no gradient for a negative base.
        if gradient is None or not gradient.isfinite().all():
            continue
        w, g = weight.detach().numpy().ravel(), gradient.numpy().ravel()
        unique = np.flatnonzero(np.isin(w, values[counts == 1]))
        chosen = np.sort(np.random.default_rng(0).permutation(unique)[:count])
        if len(chosen) > 0:
            rms = float(f"{np.sqrt(np.mean(g**2)):.3g}")
            own = [float(str(value)) for value in w[chosen].astype(np.float32)]
            slopes = [float(f"{value:.6g}") for value in g[chosen]]
            found.append({"rms": rms, "weights": own, "gradients": slopes})
    return found


def write(folder: Path, count: int) -> None:
    vectors = json.loads((folder / "vectors.json").read_text())
    if vectors["expect"] != "import":
        return
    graph = Graph(onnx.load(folder / "model.onnx"))
    check(graph, vectors)
    outputs = run(graph, vectors)
    each = losses([frames(name, y, vectors) for name, y in outputs.items()])
    if not each.requires_grad:
        return
    # The importer gives a sequence whole if it cannot stream it.
    streams = "stream" in vectors or vectors.get("streams")
    wanted = {"last": each[-1]} if streams is not False or len(each) == 1 else {}
    if len(each) > 1:
        whole = losses([y.reshape(1, -1) for y in outputs.values()])[0]
        wanted |= {} if streams is False else {"all": each.sum()}
        wanted |= {} if streams else {"whole": whole}
    result = {
        name: {"loss": float(f"{loss.item():.7g}"), "tensors": probes(graph, loss, count)}
        for name, loss in wanted.items()
    }
    text = json.dumps(result, separators=(",", ":"), allow_nan=False)
    (folder / "gradients.json").write_text(text + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--probes", type=int, default=6, help="weights to keep of each tensor")
    arguments = parser.parse_args()
    for parent in arguments.folders:
        for model in sorted(parent.rglob("model.onnx")):
            try:
                write(model.parent, arguments.probes)
            except Unknown as cause:
                print(f"{model.parent}: left out, for its {cause}")


main()
