"""Runs one graph through ONNX Runtime and through the command."""

from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np
import onnx

from command import Fault, Refusal, compare, rows_of, run, write_rows
from random_graphs.case import Case
from vectors import Floats, Runtime, Tensors, stack, write

WINDOWS = 2
TOLERANCE = 2e-4
INT8_TOLERANCE = 0.1


def reference(runtime: Runtime, case: Case, window: Tensors) -> Tensors:
    """The outputs for one window. Those of a graph of one step are stacked, as its inputs are."""
    zeros: Tensors = {name: np.zeros(shape, np.float32) for name, shape in case.states.items()}
    if case.time_axis is not None:
        return runtime.run(window | zeros)
    calls = [{name: x[step] for name, x in window.items()} for step in range(case.steps)]
    return stack(runtime.stream(calls, zeros, case.feedback))


def check(name: str, got: Floats, axis: int | None, want: Floats, nudged: Floats) -> None:
    """Holds the rows of one window to an output."""
    count, rest = divmod(want.size, got.shape[1])
    if rest:
        raise Fault(f"{name} has {got.shape[1]} columns, for the shape {want.shape}")
    want, nudged = rows_of(want, axis, count), rows_of(nudged, axis, count)
    # Where a nudge to the input moves the output far, so may rounding.
    allowed = TOLERANCE * (1 + abs(want)) + abs(nudged - want)
    # An output with no time axis, or one that is given whole, is the last row.
    compare(name, got[-1:] if count == 1 else got, want, allowed)


def judge(elman: Path, folder: Path, case: Case, seed: int) -> bool:
    """Raises a `Refusal` or a `Fault`, or tells whether int8 matched as well as f32."""
    onnx.save(case.model, folder / "model.onnx")
    numbers = np.random.default_rng(seed)
    spread = numbers.choice([1, 1, 1, 20])
    stacked = [case.steps] if case.time_axis is None else []
    windows: list[Tensors] = [
        {
            name: numbers.normal(0, spread, stacked + shape).astype(np.float32)
            for name, shape in case.inputs.items()
        }
        for _ in range(WINDOWS)
    ]
    rows = [[rows_of(x, case.time_axis or 0, case.steps) for x in w.values()] for w in windows]
    write_rows(folder, np.block(rows))

    flags = [f"--reset-every={case.steps}", *case.flags]
    try:
        floats = run(elman, folder, *flags)
    except Fault as fault:
        # A window of single values is as well a step of many.
        single = all(prod(shape) == case.steps for shape in case.inputs.values())
        if single and f"the model takes {case.steps * len(case.inputs)}." in str(fault):
            raise Refusal("its window is taken for one step") from fault
        raise

    runtime = Runtime(folder / "model.onnx")
    for position, window in enumerate(windows):
        want = reference(runtime, case, window)
        nudged = reference(runtime, case, {n: x * np.float32(1.00001) for n, x in window.items()})
        # An output that only returns a state is left out of the CSV.
        for name, got in floats.items():
            if len(got) % WINDOWS:
                raise Fault(f"{WINDOWS} windows give {len(got)} rows")
            axis = 0 if case.time_axis is None else case.output_axes[name]
            check(name, np.split(got, WINDOWS)[position], axis, want[name], nudged[name])

    if spread != 1:
        return False
    try:
        integers = run(elman, folder, *flags, "--int8", "--calibrate=data.csv")
    except Refusal:
        return False
    for name, got in floats.items():
        compare(f"int8 {name}", integers[name], got, INT8_TOLERANCE * (1 + float(abs(got).max())))
    return True


def write_vectors(folder: Path, case: Case) -> None:
    """Makes `folder` a sample for the importer's own tests, unless an output is not finite."""
    # A sample names the output that feeds each state.
    if case.states.keys() != case.feedback.keys():
        return
    flags = {flag.partition("=")[0] for flag in case.flags}
    fields: dict[str, object] = {"time_axis": case.time_axis, "state": case.feedback}
    fields |= {"ambiguous": "--time-axis" in flags}
    fields |= {"streams": False} if "--shape" in flags else {}
    fields |= {"output_time_axes": case.output_axes}
    with suppress(ValueError):
        write(folder, case.inputs | case.states, 1, **fields)
