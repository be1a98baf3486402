"""Records SYCL programs on several oneAPI releases, and replays each trace on each release.

Each trace must match, and must diverge without its kernels. The environment's own release takes
part too. icpx builds the programs against each release's headers and libsycl.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = [f"tests/programs/sycl/{name}.cpp" for name in ("features", "reuse", "usm")]
DEVICE_LACKS_FEATURE = 77


def run(command, environment=None):
    return subprocess.run(
        [str(word) for word in command],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        errors="replace",
    )


def must_run(command, environment=None):
    done = run(command, environment)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Release:
    def __init__(self, prefix, build, folder):
        self.prefix, self.build, self.folder = prefix, build, folder
        folder.mkdir()
        self.environment = {}
        if prefix:
            self.environment = {
                "LD_LIBRARY_PATH": f"{build}/asan:{prefix}/lib",
                "OCL_ICD_VENDORS": f"{prefix}/vendors",
            }
        self.name = None
        self.entry = None
        self.traces = []

    def program(self, built, sources):
        """The build's own program, or the same sources built for this release."""
        if not self.prefix:
            return self.build / built
        lib, include = self.prefix / "lib", self.prefix / "include"
        flags = ["-fsycl", "-std=c++20", "-O1", "-w", "-fsycl-device-code-split=per_kernel"]
        cache = ["ccache"] if shutil.which("ccache") else []
        parts = []
        for source in sources:
            parts.append(self.folder / f"{Path(source).stem}.o")
            includes = [f"-I{include}", f"-I{ROOT}"]
            compiling = ["-MD", "-MF", f"{parts[-1]}.d", "-c", ROOT / source, "-o", parts[-1]]
            must_run([*cache, "icpx", *flags, *includes, *compiling], {"CCACHE_DEPEND": "1"})
        if not (lib / "libsycl.so.8").exists():
            adapter = self.build / "tests/releases/libimage_adapter.a"
            parts.append(f"-Wl,--whole-archive,{adapter},--no-whole-archive")
        program = self.folder / Path(built).name
        libraries = ["-nolibsycl", lib / "libsycl.so", lib / "libOpenCL.so"]
        linking = [f"-Wl,-rpath-link,{lib}", "-Wl,--allow-shlib-undefined", "-o", program]
        must_run(["icpx", *flags, *parts, *libraries, *linking])
        return program

    def urr(self, *arguments, more=None):
        return run([self.build / "bin/urr", *arguments], self.environment | (more or {}))

    def record(self, command, problems):
        label = Path(str(command[-1])).name
        native = run(command, self.environment)
        if native.returncode != 0:
            if native.returncode != DEVICE_LACKS_FEATURE:
                print(f"left out: {label} fails unrecorded in {self.prefix}", file=sys.stderr)
            return
        trace = self.folder / f"{label}.urr"
        recorded = self.urr("record", "--wait", "1", "-o", trace, "--", *command)
        if (recorded.returncode, recorded.stdout) != (0, native.stdout):
            problems.append(f"recording {label} in {self.prefix}: {recorded.stderr}")
            return
        about = json.loads(self.urr("info", trace, "--json").stdout)
        self.name, self.entry = about["release"], about["entry"]
        self.traces.append(trace)

    def replay(self, trace):
        """Returns what is wrong, or nothing."""
        faults = {
            "LD_PRELOAD": str(self.build / "tests/liburr_faults.so"),
            "URR_TEST_FAULT": "skip-launch,no-command-buffers",
        }
        for expected, more in (("match", None), ("diverged", faults)):
            replayed = self.urr("replay", trace, "--adapter", "system", "--json", more=more)
            report = json.loads(replayed.stdout)
            if report["verdict"] != expected or not report["driver"].endswith(self.name):
                return f"{report['verdict']}, not {expected}: {report['driver']} {replayed.stderr}"
        return None


def record_all(release, arguments, problems):
    for sample in arguments.samples.split(","):
        release.record([release.program(f"samples/{sample}", [f"samples/{sample}.cpp"])], problems)
    if arguments.cases:
        program = release.program("tests/programs/sycl_cases", CASES)
        for line in must_run([program, "--list"], release.environment).splitlines():
            name, expectation = line.split()
            if expectation == "match":
                release.record([program, name], problems)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+", type=Path, help="the other releases")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--samples", default="pipeline,reduction,stencil")
    parser.add_argument("--cases", action="store_true", help="add the SYCL test cases")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--expect", help="the releases that must take part, as NAME:ENTRY,...")
    arguments = parser.parse_args()

    problems = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        releases = [
            Release(prefix, arguments.build.resolve(), Path(folder) / str(number))
            for number, prefix in enumerate([None, *arguments.prefixes])
        ]
        list(pool.map(lambda release: record_all(release, arguments, problems), releases))
        if not all(release.traces for release in releases):
            sys.exit("\n".join([*problems, "a release recorded nothing"]))
        releases.sort(key=lambda release: release.name)
        print("| recorded on | entry |", " | ".join(release.name for release in releases), "|")
        print("|---" * (len(releases) + 2) + "|")
        for source in releases:
            cells = []
            for target in releases:
                faults = list(pool.map(target.replay, source.traces))
                cells.append(f"{faults.count(None)} of {len(faults)}")
                problems += [
                    f"{trace.stem} from {source.name} on {target.name}: {fault}"
                    for trace, fault in zip(source.traces, faults, strict=True)
                    if fault
                ]
            print(f"| {source.name} | {source.entry} |", " | ".join(cells), "|", flush=True)
    found = ",".join(f"{release.name}:{release.entry}" for release in releases)
    if arguments.expect and found != arguments.expect:
        problems.append(f"the releases are {found}, not {arguments.expect}")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
