"""Measures what recording and replay cost, and exits 1 if a target is missed.

Each figure is the median of interleaved rounds, with the least and the greatest after it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.costs import recording, replaying
from benchmarks.costs.harness import add_options, run_rows

ROWS = {row.__name__.replace("_", "-"): row for row in recording.ROWS + replaying.ROWS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    add_options(parser, ROWS, rounds=11)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        return run_rows(ROWS, options, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
