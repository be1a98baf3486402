"""Measures what recording and replay cost, and exits 1 if a target is missed.

Each figure is the median of interleaved rounds, with the least and the greatest after it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.costs import recording, replaying
from benchmarks.costs.harness import Bench

ROWS = {row.__name__.replace("_", "-"): row for row in recording.ROWS + replaying.ROWS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--scale", type=int, default=1, help="multiplies each row's size")
    parser.add_argument("--folder", type=Path, help="on the disk that traces are to be written to")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; there are {', '.join(ROWS)}")
    if options.rounds < 1 or options.scale < 1:
        parser.error("--rounds and --scale must be at least 1")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder), options.rounds, options.scale)
        for name in options.rows or ROWS:
            ROWS[name](bench)
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
