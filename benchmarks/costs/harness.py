"""Runs commands in interleaved rounds, and judges medians of their ratios."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

BUILD = Path(__file__).resolve().parents[2] / "build"
URR = BUILD / "bin/urr"
PROGRAMS = BUILD / "benchmarks/costs"
WORKLOADS = PROGRAMS / "workloads"
MIB = 1 << 20

Command = Sequence[str | Path | int]
Measure = TypeVar("Measure")


@dataclass(frozen=True)
class Run:
    loop: float
    """The seconds that the program printed, or else the whole time."""
    whole: float
    peak: int
    """The peak memory of the largest process, in bytes."""


def spread(values: Sequence[float], digits: int = 2) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


class Bench:
    def __init__(self, folder: Path, rounds: int, scale: int) -> None:
        self.folder = folder
        self.rounds = rounds
        self.scale = scale
        self.trace = folder / "run.urr"
        self.log = folder / "output"
        self.misses: list[str] = []

    def run(self, command: Command, variables: Mapping[str, str] | None = None) -> Run:
        environment = {**os.environ, **(variables or {})}
        words = [str(word) for word in command]
        with self.log.open("wb") as log:
            start = time.monotonic()
            child = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            whole = time.monotonic() - start
        if child.returncode != 0:
            sys.exit(f"{command} failed: {self.log.read_text(errors='replace')[-2000:]}")
        # Line by line, as a peer's log is large, and this process's peak passes to its children.
        with self.log.open("rb") as lines:
            loop = next(filter(None, map(re.compile(rb"seconds (\d+\.\d+)").search, lines)), None)
        return Run(float(loop[1]) if loop else whole, whole, usage.ru_maxrss << 10)

    def recording(self, program: Command, *options: str) -> Command:
        """The command that records to self.trace, which is removed first."""
        self.trace.unlink(missing_ok=True)
        return [URR, "record", "-o", self.trace, *options, "--", *program]

    def record(self, program: Command, *options: str) -> Run:
        return self.run(self.recording(program, *options))

    def interleave(self, variants: Mapping[str, Callable[[], Measure]]) -> dict[str, list[Measure]]:
        """Each round runs every variant once, so that drift in the machine's speed hits all."""
        runs: dict[str, list[Measure]] = {name: [] for name in variants}
        for _ in range(self.rounds):
            for name, variant in variants.items():
                runs[name].append(variant())
        return runs

    def show(self, label: str, values: Sequence[float], digits: int = 2, verdict: str = "") -> None:
        figure = spread(values, digits) if len(values) > 1 else f"{values[0]:.{digits}f}"
        print(f"  {label:52}{figure:28}{verdict}".rstrip(), flush=True)

    def at_most(self, label: str, values: Sequence[float], limit: float, digits: int = 2) -> None:
        self._judge(label, values, digits, f"at most {limit:g}", statistics.median(values) <= limit)

    def at_least(self, label: str, values: Sequence[float], limit: float, digits: int = 2) -> None:
        self._judge(
            label, values, digits, f"at least {limit:g}", statistics.median(values) >= limit
        )

    def _judge(self, label: str, values: Sequence[float], digits: int, aim: str, met: bool) -> None:
        self.show(label, values, digits, f"{aim}: {'met' if met else 'MISSED'}")
        if not met:
            self.misses.append(label)


def loop_ratios(runs: Sequence[Run], base: Sequence[Run]) -> list[float]:
    return [run.loop / other.loop for run, other in zip(runs, base, strict=True)]


Rows = Mapping[str, Callable[[Bench], None]]


def add_options(parser: argparse.ArgumentParser, rows: Rows, rounds: int) -> None:
    def row(name: str) -> str:
        if name not in rows:
            raise argparse.ArgumentTypeError(f"no row is named {name}; there are {', '.join(rows)}")
        return name

    def count(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("it must be at least 1")
        return int(text)

    parser.add_argument("rows", nargs="*", type=row, metavar="ROW", help=f"of: {', '.join(rows)}")
    parser.add_argument("--rounds", type=count, default=rounds)
    parser.add_argument("--scale", type=count, default=1, help="multiplies each row's size")
    parser.add_argument("--folder", type=Path, help="on the disk that traces are written to")


def run_rows(rows: Rows, options: argparse.Namespace, folder: Path) -> int:
    """Runs the rows that the options name. The status is 1 if a target was missed."""
    bench = Bench(folder, options.rounds, options.scale)
    for name in options.rows or rows:
        rows[name](bench)
    return 1 if bench.misses else 0
