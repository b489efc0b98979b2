"""Measures what int8 costs the published denoisers, as SI-SDR on a noisy recording of speech.

    python tools/si_sdr.py ELMAN FOLDER

FOLDER has `audio/clean.wav`, `audio/noisy.wav`, and a `model.onnx` in each of `zoo/gtcrn`,
`published/dtln_stage1` and `zoo/dtln_stage2`. Each model is calibrated on the first half of the
recording, and the score is over all of it.
"""

import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GTCRN_SETTINGS = Path(__file__).parent.parent / "examples/audio/gtcrn.toml"
FRAME, HOP = 512, 128


def read(path: Path) -> Floats:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return np.asarray(samples / 32768, np.float32)


def si_sdr(found: Floats, clean: Floats, late: int) -> float:
    found, clean = found[late : len(clean)], clean[: len(clean) - late]
    speech = clean * (found @ clean) / (clean @ clean)
    return float(10 * np.log10((speech @ speech) / ((found - speech) @ (found - speech))))


def run(model: Path, rows: Floats, form: str, *options: str | Path) -> Floats:
    """The model's outputs for `rows`, in `f32`, with `int8` alone, or `calibrated`."""
    with tempfile.TemporaryDirectory() as folder:
        given, half, result = (Path(folder, f"{name}.npy") for name in ["given", "half", "result"])
        np.save(given, rows)
        np.save(half, rows[: len(rows) // 2])
        flags: list[str | Path] = [] if form == "f32" else ["--int8"]
        flags += ["--calibrate", half] if form == "calibrated" else []
        command = [sys.argv[1], "run", model, given, "-o", result, *flags, *options]
        subprocess.run(command, check=True)
        return np.asarray(np.load(result), np.float32)


def dtln(folder: Path, noisy: Floats, form: str) -> Floats:
    padded = np.concatenate([np.zeros(FRAME - HOP, np.float32), noisy])
    bins = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP])
    mask = run(folder / "published/dtln_stage1/model.onnx", np.abs(bins), form)
    masked = np.fft.irfft(bins * mask.reshape(bins.shape)).astype(np.float32)
    frames = run(folder / "zoo/dtln_stage2/model.onnx", masked, form).reshape(-1, FRAME)
    sound = np.zeros(len(padded), np.float32)
    for number, frame in enumerate(frames):
        sound[number * HOP : number * HOP + FRAME] += frame
    return sound


def main() -> None:
    folder = Path(sys.argv[2])
    clean, noisy = (read(folder / f"audio/{name}.wav") for name in ["clean", "noisy"])
    for form in ["f32", "int8", "calibrated"]:
        sound = run(folder / "zoo/gtcrn/model.onnx", noisy, form, "--audio", GTCRN_SETTINGS)
        scores = si_sdr(dtln(folder, noisy, form), clean, 384), si_sdr(sound.ravel(), clean, 256)
        print(f"{form:12}DTLN {scores[0]:.2f} dB   GTCRN {scores[1]:.2f} dB", flush=True)


if __name__ == "__main__":
    main()
