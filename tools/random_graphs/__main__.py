"""Holds `elman run` to ONNX Runtime on small random graphs.

The graphs have the seeds SEED to SEED + COUNT - 1, so a count of 1 repeats any one of them. The
importer may refuse some, but it must not crash or hang, and whatever it accepts must give ONNX
Runtime's numbers. If it accepts `--int8` too, those numbers must be near the `f32` ones.

Prints a line for each fault and then a summary. Exits with 1 if there was a fault, or if too few
graphs matched.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from command import Fault, Refusal
from random_graphs.case import Case
from random_graphs.convolutional import Convolutional
from random_graphs.judge import judge, write_vectors
from random_graphs.recurrent import Recurrent

FAMILIES: dict[str, Callable[[int], Case]] = {
    "sequence": lambda seed: Recurrent(seed).case(),
    "step": lambda seed: Recurrent(seed, one_step=True).case(),
    "unrolled": lambda seed: Recurrent(seed, unrolled=True).case(),
    "convolution": lambda seed: Convolutional(seed).case(),
}
MIX = ["sequence", "convolution", "step", "convolution", "sequence", "unrolled"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("elman", type=Path, help="the command")
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--family", choices=FAMILIES, help="the default is a mix")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each graph in DIR/SEED")
    parser.add_argument("--least", type=float, default=0, help="the percentage that must match")
    arguments = parser.parse_args()

    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.seed, arguments.seed + arguments.count):
            family = arguments.family or MIX[seed % len(MIX)]
            folder = (arguments.keep or Path(scratch)) / str(seed)
            folder.mkdir(parents=True, exist_ok=True)
            case, verdict, reason = FAMILIES[family](seed), "matched", ""
            try:
                verdicts["int8"] += judge(arguments.elman, folder, case, seed)
            except Refusal as refusal:
                verdict, reason = "fault" if case.must_import else "refused", str(refusal)
            except Fault as fault:
                verdict, reason = "fault", str(fault)
            if verdict == "matched" and arguments.keep:
                write_vectors(folder, case)
            if verdict == "fault":
                print(f"seed {seed} ({family}): {reason}", flush=True)
            verdicts[verdict] += 1
            (folder / "verdict.txt").write_text(f"{verdict} {family} {reason}\n")
    summary = "{matched} matched ({int8} in int8 too), {refused} refused, {fault} faults"
    print(f"{arguments.count} graphs: {summary.format_map(verdicts)}")
    too_few = 100 * verdicts["matched"] < arguments.least * arguments.count
    return int(verdicts["fault"] > 0 or too_few)


sys.exit(main())
