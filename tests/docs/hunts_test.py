"""Runs the commands of docs/hunts.md, and compares what they print with what the page shows.

A line "..." stands for any lines. Times, ratios and call numbers may differ, as they do between
machines.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/hunts.md"
VARYING = [
    r"\d+(\.\d+)? (ns|us|ms|s)\b",
    r"\d+\.\d%",
    r"\d+\.\d\d(?= |$)",
    r"(?<=call )\d+",
    r"(?<=calls )\d+ and \d+",
    r"\d+ calls",
    r"\d+\.\d KiB\)[;,]",
]


def plain(line):
    for pattern in VARYING:
        line = re.sub(pattern, "#", line)
    return " ".join(line.split())


def transcripts():
    for block in re.findall(r"```console\n(.*?)```", PAGE.read_text(), re.DOTALL):
        for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = part.splitlines()
            yield command, shown


def pin_the_timing(baseline):
    """Makes the kernels' verdict independent of this machine's speed, and the totals' too."""
    report = json.loads(baseline.read_text())
    for rows, factor in [(report["kernels"], 1e-3), (report["totals"].values(), 1e3)]:
        for row in rows:
            row["best_ns"] *= factor
            row["samples_ns"] = [row["best_ns"]] * 3
    baseline.write_text(json.dumps(report))


def main():
    build = Path(sys.argv[1])
    environment = os.environ | {
        "PATH": f"{build}/bin:{build}/samples:{os.environ['PATH']}",
        "FAULTS": str(build / "tests/liburr_faults.so"),
        "LD_LIBRARY_PATH": f"{sys.argv[2]}/lib",
        "OCL_ICD_VENDORS": f"{sys.argv[2]}/etc/OpenCL/vendors",
    }
    commands = list(transcripts())
    assert len(commands) >= 9
    with tempfile.TemporaryDirectory() as folder:
        for command, shown in commands:
            printed = subprocess.run(
                ["bash", "-c", command],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ).stdout
            pattern = "".join(
                r"(.*\n)*?" if line == "..." else re.escape(plain(line)) + "\n" for line in shown
            )
            found = "".join(plain(line) + "\n" for line in printed.splitlines())
            assert re.fullmatch(pattern, found), f"$ {command}\n{printed}"
            if command.endswith("> old.json"):
                pin_the_timing(Path(folder, "old.json"))


if __name__ == "__main__":
    main()
