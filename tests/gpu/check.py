"""Replays traces from the CPU device on a real GPU, and checks and times urr's adapter for it.

    scripts/run python3 tests/gpu/check.py prepare FOLDER --for TARGET   # needs a build, no GPU
    python3 FOLDER/check.py run                                          # needs the GPU's driver

TARGET is cuda:sm_NN, hip:gfxNNN, level_zero or opencl. scripts/check-gpu does both steps at once.
`prepare` records the samples and every case of tests/programs, retargets them, and fills FOLDER
with all that `run` needs. `run` prints a report in Markdown, and exits with 1 if a result is wrong.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from backends import BACKENDS, backend_of
from packing import copy_amd_tools, copy_stripped, libraries_of, pack_compiler

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SAMPLES = ["bare_ur", "pipeline", "reduction", "stencil"]
CASE_PROGRAMS = ["ur_cases", "sycl_cases", "device_global_cases", "aot_cases"]
PATCHED = ["usm", "buffer", "pointers"]
LACKS_FEATURE = 77
LAUNCHES_A_ROUND = 400
ROUNDS = 1000

# Traces whose floats the GPU may round otherwise, with a bound in ulp. The CPU's compiler may
# reorder the stencil's sums, at the cost of an ulp in each of 50 steps, or in one if each is saved.
ROUNDED = {"stencil": 50, "stencil.saved": 4}

Report = dict[str, Any]


class Failure(Exception):
    """A step that the rest of its part depends on has failed."""


def execute(*command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=os.environ | environment, text=True, capture_output=True, timeout=300
    )


def require(*command: str | Path, **environment: str) -> str:
    done = execute(*command, **environment)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def workloads(build: Path) -> dict[str, list[str | Path]]:
    """By the trace's path, whose folder says what replay should make of it."""
    found: dict[str, list[str | Path]] = {
        f"match/{name}": [build / "samples" / name] for name in SAMPLES
    }
    found["match/stencil.saved"] = found["match/stencil"]
    found["other/chain.saved"] = [build / "tests/programs/ur_cases", "chain_of_twelve_kernels"]
    for name in CASE_PROGRAMS:
        program = build / "tests/programs" / name
        for line in require(program, "--list").splitlines():
            case, expectation = line.split("\t")
            if expectation != "special":
                found[f"{expectation}/{name}.{case}"] = [program, case]
    for kind in PATCHED:
        found[f"other/patches.{kind}.saved"] = [build / "tests/patches", kind]
    images = build / "tests/programs/images.spv"
    found["other/image_kernel"] = [build / "tests/gpu_program", "image-kernel", images]
    return found


def record(build: Path, command: list[str | Path], trace: Path) -> None:
    wait = ["--wait", "0.3"] if "kernel_spins" in trace.name else []
    recording = [build / "bin/urr", "record", "--force", *wait, "-o", trace, "--", *command]
    # What oneAPI's adapter cannot run, urr's own mostly can.
    builtin = {"UR_ADAPTERS_FORCE_LOAD": str(build / "lib/urr/libur_adapter_urr_opencl.so")}
    for environment in [{}, builtin]:
        done = execute(*recording, **environment)
        if done.returncode == 0:
            return
        if done.returncode != LACKS_FEATURE:
            sys.exit(f"cannot record {trace.stem}:\n{done.stderr}")
    print(f"left out, as the CPU device cannot run it: {trace.stem}", file=sys.stderr)
    trace.unlink()


def prepare_traces(folder: Path, build: Path, target: str, only: str) -> None:
    for name, command in workloads(build).items():
        trace = folder / f"traces/{name}.urr"
        if not re.search(only, name):
            continue
        trace.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            recorded = Path(scratch, trace.name)
            record(build, command, recorded)
            if not recorded.exists():
                continue
            if trace.stem in SAMPLES:
                (folder / "traces/plain").mkdir(exist_ok=True)
                shutil.copy(recorded, folder / "traces/plain")
            if trace.stem.endswith(".saved"):
                require(build / "bin/urr", "replay", recorded, "--save", recorded, "--force")
            if not backend_of(target).translates:
                shutil.copy(recorded, trace)
                continue
            done = execute(
                build / "bin/urr", "retarget", recorded, "--for", target, "--force", "-o", trace
            )
            if done.returncode not in (0, 3) or not trace.exists():
                sys.exit(done.stderr)


def prepare_programs(folder: Path, build: Path, target: str, over_cuda: bool) -> None:
    sys.path.append(str(ROOT / "tests/translate"))
    from images import spirv_modules

    backend = backend_of(target)
    tools = [
        build / path
        for path in [
            "samples/bare_ur",
            "samples/reduction",
            "tests/gpu_program",
            "tests/patches",
            "tests/liburr_faults.so",
            "tests/adapters/adapter_contract_tests",
            "benchmarks/adapters/adapter_benchmark",
            *(["benchmarks/translate/translate_benchmark"] if backend.name == "cuda" else []),
        ]
    ]
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        copy_stripped(build / "bin/urr", root / "bin")
        for pattern in [f"*urr_{backend.name}.so", "*layer.so"]:
            copy_stripped(next((build / "lib/urr").glob(pattern)), root / "lib/urr")
        # Apart from urr, which must do without them.
        for file in [*tools, *libraries_of(*tools)]:
            copy_stripped(file, root / "tools")
        if backend.translates:
            copy_stripped(build / "bin/urr-translate", root / "tools")
        for pattern in ["*.spv", "foreign.*"]:
            for file in (build / "tests/adapters").glob(pattern):
                shutil.copy(file, root / "tools")
        if backend.name == "cuda":
            shutil.copy(ROOT / "benchmarks/translate/kernels.cu", root / "tools")
            kernels = (build / "benchmarks/translate/translate_kernels").read_bytes()
            (root / "tools/timed.spv").write_bytes(next(spirv_modules(kernels)))
        if backend.name == "hip":
            copy_amd_tools(root / "tools")
        if over_cuda:
            shutil.copytree(build / "tests/hip/over_cuda", root / "over_cuda")
        (root / "target").write_text(target)
        with tarfile.open(folder / "programs.tar.xz", "w:xz", preset=0) as packed:
            packed.add(root, ".")


def prepare(folder: Path, build: Path, target: str, only: str, over_cuda: bool) -> None:
    backend = backend_of(target)
    if not (build / f"lib/urr/libur_adapter_urr_{backend.name}.so").exists():
        sys.exit(f"the build has no adapter for {backend.name}; see {build}/left-out.txt")
    folder.mkdir(parents=True, exist_ok=True)
    for script in HERE.glob("*.py"):
        shutil.copy(script, folder)
    if over_cuda:
        os.environ["URR_TEST_TRANSLATOR"] = str(build / "bin/urr-translate")
        os.environ["URR_TRANSLATOR"] = str(build / "tests/hip/over_cuda/twin_translator")
    prepare_traces(folder, build, target, only)
    prepare_programs(folder, build, target, over_cuda)
    if backend.translates:
        pack_compiler(folder / "compiler.tar.xz")


class Check:
    """Each part prints its share of the report, and notes what is wrong."""

    def __init__(self, folder: Path, root: Path) -> None:
        for archive in folder.glob("*.tar.xz"):
            with tarfile.open(archive) as packed:
                packed.extractall(root, filter="data")
        self.root, self.traces, self.tools = root, folder / "traces", root / "tools"
        self.urr = root / "bin/urr"
        self.target = (root / "target").read_text()
        self.backend = backend_of(self.target)
        self.adapter = str(root / f"lib/urr/libur_adapter_urr_{self.backend.name}.so")
        self.on_gpu = ["--device", f"{self.backend.name}:0", "--adapter", "builtin"]
        self.wrong: list[str] = []
        compiler = root / "compiler"
        libraries = [str(self.tools), os.environ.get("LD_LIBRARY_PATH", "")]
        self.with_tools = {
            "LD_LIBRARY_PATH": ":".join(filter(None, libraries)),
            "URR_TRANSLATOR": self.wrap(self.tools / "urr-translate"),
            "URR_TRANSLATION_CACHE": str(root / "cache"),
            "URR_LLVM_SPIRV": self.wrap(compiler / "llvm-spirv-19"),
            "URR_LIBDEVICE": str(compiler / "libdevice.10.bc"),
            "URR_LLD": self.wrap(self.tools / "ld.lld"),
            "URR_OCML": str(self.tools / "ocml.bc"),
        }
        if (stand_in := root / "over_cuda").exists():
            os.environ["ROCM_PATH"] = str(stand_in)
            self.with_tools["URR_TEST_TRANSLATOR"] = self.with_tools["URR_TRANSLATOR"]
            self.with_tools["URR_TRANSLATOR"] = str(stand_in / "twin_translator")

    def wrap(self, program: Path) -> str:
        """The translator and its reader are started without LD_LIBRARY_PATH."""
        script = self.root / f"{program.name}.sh"
        script.write_text(
            f'#!/bin/sh\nLD_LIBRARY_PATH="{self.root}/compiler" exec "{program}" "$@"\n'
        )
        script.chmod(0o700)
        return str(script)

    def record(
        self, trace: Path, *command: str | Path, options: Sequence[str] = (), **environment: str
    ) -> subprocess.CompletedProcess[str]:
        under_loader = (
            self.with_tools
            | environment
            | {
                "UR_ADAPTERS_FORCE_LOAD": self.adapter,
                "SYCL_DEVICE_ALLOWLIST": "BackendName:opencl|BackendName:level_zero",
            }
        )
        return execute(
            self.urr, "record", "-f", "-o", trace, *options, "--", *command, **under_loader
        )

    def replay(self, trace: Path, *options: str, **environment: str) -> Report:
        done = execute(self.urr, "replay", trace, "--json", *options, **environment)
        if not done.stdout:
            raise Failure(f"{trace.name}: {done.stderr}")
        return json.loads(done.stdout)

    def replay_on_gpu(self, trace: Path, **environment: str) -> Report:
        return self.replay(trace, *self.on_gpu, "--timeout", "30", **environment)

    def replay_all(self, traces: list[Path], **environment: str) -> dict[str, Report]:
        with ThreadPoolExecutor(8) as pool:
            reports = pool.map(lambda trace: self.replay_on_gpu(trace, **environment), traces)
            return dict(zip([trace.stem for trace in traces], reports, strict=True))

    def row(self, what: str, result: str, is_right: bool, detail: object = "") -> None:
        print(f"| {what} | {result}{'' if is_right else ' (WRONG)'} |", flush=True)
        if not is_right:
            self.wrong.append(f"{what}: {detail}")

    def judge(self, name: str, report: Report) -> None:
        """For a trace that matches on the CPU."""
        verdict, reason = report["verdict"], (report["stop"] or {}).get("reason", "")
        if verdict == "close":
            sizes = [
                f"{each['elements']} of {each['type']} by at most {each['max_ulp']} ulp"
                for each in report["close"]
            ]
            is_right = all(each["max_ulp"] <= ROUNDED.get(name, 0) for each in report["close"])
            self.row(name, f"close: {', '.join(sizes)}", is_right, report)
            return
        lacks = self.backend.lacks.items()
        lack = next((why for names, why in lacks if re.fullmatch(names, name)), "")
        is_right = verdict == "unsupported" and bool(lack) and lack in reason
        self.row(name, f"{verdict}: {lack if is_right else reason}", is_right, report)

    def device(self) -> bool:
        listing = json.loads(require(self.urr, "devices", "--json"))
        for each in listing["devices"]:
            if each["adapter"] == "builtin" and each["selector"] == self.on_gpu[1]:
                self.row(each["selector"], f"{each['name']}, driver {each['driver']}", True)
                return True
        why = [each["reason"] for each in listing["absent"] if each["backend"] == self.backend.name]
        self.row(self.on_gpu[1], "absent", False, "".join(why))
        return False

    def retargeted_traces(self) -> None:
        """These run with no translator, no cache and none of oneAPI."""
        traces = sorted(self.traces.glob("match/*.urr"))
        reports = self.replay_all(traces)
        counts = Counter(report["verdict"] for report in reports.values())
        matches = [trace for trace in traces if reports[trace.stem]["verdict"] == "match"]
        checked = sum(reports[trace.stem]["checked_bytes"] for trace in matches)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        self.row(f"{len(traces)} traces", f"{tally}; {checked} bytes match", bool(checked))
        for name, report in reports.items():
            if report["verdict"] != "match":
                self.judge(name, report)

        stopped = self.replay_all(sorted(self.traces.glob("unreplayable/*.urr")))
        wrong = {name: each for name, each in stopped.items() if each["verdict"] != "unsupported"}
        self.row(f"{len(stopped)} unreplayable traces", "stop as unsupported", not wrong, wrong)

        faulty = self.replay_all(matches, **self.fault("skip-launch,no-command-buffers"))
        missed = {name: each for name, each in faulty.items() if each["verdict"] != "diverged"}
        caught = f"{len(faulty) - len(missed)} of {len(faulty)} diverge"
        self.row("the matching traces, with launches skipped", caught, not missed, missed)

    def fault(self, name: str) -> dict[str, str]:
        return {"LD_PRELOAD": str(self.tools / "liburr_faults.so"), "URR_TEST_FAULT": name}

    def planted_faults(self) -> None:
        trace = self.traces / "match/ur_cases.blend_on_shared_memory.urr"
        report = self.replay_on_gpu(trace, **self.fault("corrupt-output"))
        found = [(each["kernel"], each["offset"], each["bytes"]) for each in report["differences"]]
        self.row(
            "one bit flipped after a kernel",
            f"{report['verdict']}, with the kernel and the offset",
            found == [("blend", 41, 1)],
            report,
        )
        chain = self.traces / "other/chain.saved.urr"
        for fault in ["skip-launch", "corrupt-output"]:
            reports = [self.replay_on_gpu(chain, **self.fault(f"{fault}:{n}")) for n in (1, 7, 12)]
            named = [(each["culprit"] or {}).get("kernel") for each in reports]
            is_right = named == ["stage1", "stage7", "stage12"]
            self.row(f"{fault} in one of twelve kernels", "that one is named", is_right, reports)

    def hashing(self) -> None:
        """Only an AMD GPU needs the translator for urr's own kernel."""
        tools = self.with_tools if self.backend.name == "hip" else {}
        on, off = ({"URR_FAST_PATHS": f"device-hash={use}"} for use in ["all", "off"])

        def read_back(done: subprocess.CompletedProcess[str]) -> int:
            return sum(map(int, re.findall(r"read back (\d+)", done.stderr)))

        for kind in PATCHED:
            trace = self.traces / f"other/patches.{kind}.saved.urr"
            command = [self.urr, "replay", trace, *self.on_gpu, "--strict"]
            logged = self.fault("log-reads") | tools
            hashed, plain = (execute(*command, **logged, **use) for use in [on, off])
            moved = f"match, from {read_back(hashed)} bytes in place of {read_back(plain)}"
            is_right = hashed.returncode == 0 and read_back(hashed) < read_back(plain) / 10
            self.row(f"{kind}, checked by hash", moved, is_right, hashed.stdout + hashed.stderr)

        trace = self.traces / "other/patches.usm.saved.urr"
        faults = ["flip-far-bit:5", "swap-chunks:5", "skip-launch:5", "hash-stalls,flip-far-bit:5"]
        for fault in faults:
            planted = self.fault(fault) | tools
            found, wanted = (self.replay_on_gpu(trace, **planted, **use) for use in [on, off])
            is_right = (
                found["verdict"] == "diverged" and found["differences"] == wanted["differences"]
            )
            self.row(f"{fault}, checked by hash", "found as by reading back", is_right, found)

        trace = self.root / "hashed.urr"
        program = [self.tools / "patches", "usm"]
        logged = self.fault("log-reads")
        done = self.record(trace, *program, options=["--outputs", "all"], **logged, **on)
        report = self.replay_on_gpu(trace, **self.with_tools, **off)
        result = f"{report['verdict']}: {report['checked_bytes']} bytes, from {read_back(done)}"
        is_right = report["verdict"] == "match" and read_back(done) < report["checked_bytes"] / 5
        self.row("all outputs, recorded by hash", result, is_right, done.stderr)

    def translation_on_demand(self) -> None:
        traces = sorted(self.traces.glob("plain/*.urr"))
        for name, report in self.replay_all(traces, **self.with_tools).items():
            stored = self.replay_on_gpu(self.traces / f"match/{name}.urr")
            same = all(report[key] == stored[key] for key in ["verdict", "differences"])
            self.row(f"{name}, translated on demand", report["verdict"], same, report)
        report = self.replay_on_gpu(traces[0])
        says_how = report["verdict"] == "unsupported" and "retarget" in report["stop"]["reason"]
        self.row("SPIR-V with no translator", report["verdict"], says_how, report)

    def stored_translations(self) -> None:
        report = self.replay_on_gpu(self.traces / "other/image_kernel.urr")
        reason = (report["stop"] or {}).get("reason", "")
        is_named = report["verdict"] == "unsupported" and re.search("shift_left.*Image", reason)
        self.row("an untranslatable kernel", "unsupported, and named", bool(is_named), report)

    def older_architecture(self) -> None:
        plain, older = self.traces / "plain/reduction.urr", self.root / "older.urr"
        require(self.urr, "retarget", plain, "--for", "cuda:sm_70", "-o", older, **self.with_tools)
        report = self.replay_on_gpu(older)
        self.row("reduction, for sm_70", report["verdict"], report["verdict"] == "match", report)

    def kept_addresses(self) -> None:
        trace = self.traces / "match/sycl_cases.tree_uploaded_node_by_node.urr"
        done = execute(self.urr, "replay", trace, *self.on_gpu, "--list-relocations")
        pointers = re.findall(r"relocated (\S+) to (\S+), .* device USM", done.stderr)
        kept = sum(recorded == live for recorded, live in pointers)
        result = f"{kept} of {len(pointers)} keep their recorded value"
        self.row("pointers to device USM in a tree", result, kept > 0, done.stderr)

    def recordings_on_the_gpu(self) -> None:
        self.round_trips({name: [self.tools / name] for name in ["bare_ur", "reduction"]})

    def foreign_binaries(self) -> None:
        ptx, cubin = self.tools / "foreign.ptx", self.root / "foreign.cubin"
        require("ptxas", f"-arch={self.architecture()}", ptx, "-o", cubin)
        binaries = [ptx, cubin, self.tools / "foreign.fatbin"]
        program = [self.tools / "gpu_program", "binary"]
        self.round_trips({f"a program with {each.name}": [*program, each] for each in binaries})

    def round_trips(self, commands: dict[str, list[Any]]) -> None:
        trace = self.root / "recorded.urr"
        for name, command in commands.items():
            done = self.record(trace, *command)
            what = f"{name}, recorded on the GPU"
            if done.returncode != 0:
                self.row(what, "not recorded", False, done.stderr)
                continue
            # Left to choose, replay would take oneAPI's adapter wherever that runs SPIR-V.
            options = [] if self.backend.translates else self.on_gpu
            report = self.replay(trace, *options, **self.with_tools)
            is_right = report["verdict"] == "match" and report["device"].startswith(self.on_gpu[1])
            self.row(what, report["verdict"], is_right, report)

    def adapter_suite(self) -> None:
        suite = self.tools / "adapter_contract_tests"
        chosen = {"URR_TEST_ADAPTER": self.adapter, "URR_TEST_NEEDS_DEVICE": "1"}
        done = execute(suite, **chosen, **self.with_tools)
        summary = re.sub(r"[\s|]+", " ", done.stdout.rpartition("=\n")[2]).strip()
        self.row("the adapter suite", summary, done.returncode == 0, done.stdout + done.stderr)

    def architecture(self) -> str:
        return self.target.partition(":")[2]

    def adapter_cost(self) -> None:
        done = execute(self.tools / "adapter_benchmark", self.adapter, **self.with_tools)
        print(f"\n```\n{done.stdout}{done.stderr}```")

    def launch_cost(self) -> None:
        """Starting the driver takes as long for a short trace as for a long one."""

        def seconds(rounds: int, options: list[str]) -> float:
            start = time.perf_counter()
            trace = self.root / f"{rounds}.urr"
            require(self.urr, "replay", trace, *self.on_gpu, *options, **self.with_tools)
            return time.perf_counter() - start

        for rounds in [1, ROUNDS + 1]:
            program = self.tools / "gpu_program"
            done = self.record(self.root / f"{rounds}.urr", program, "launches", str(rounds))
            if done.returncode != 0:
                self.row("recording the launches", "failed", False, done.stderr)
                return
        seconds(1, [])  # Fills the translator's cache.
        ways = {"replay --no-timing": ["--no-timing"], "replay": []}
        costs: dict[str, list[float]] = {name: [] for name in ["cuLaunchKernel", *ways]}
        for _ in range(5):
            bare = execute(self.tools / "adapter_benchmark", self.adapter, **self.with_tools)
            found = re.search(r"^cuLaunchKernel +\S+ +(\S+)$", bare.stdout, re.MULTILINE)
            if not found:
                raise Failure(bare.stdout + bare.stderr)
            costs["cuLaunchKernel"].append(float(found[1]))
            for name, options in ways.items():
                extra = seconds(ROUNDS + 1, options) - seconds(1, options)
                costs[name].append(extra * 1e6 / (ROUNDS * LAUNCHES_A_ROUND))
        print("\n| a launch | median (us) | range (us) | ratio; the target is 1.3 |")
        print("|---|---|---|---|")
        base = statistics.median(costs["cuLaunchKernel"])
        for name, each in costs.items():
            cost, spread = statistics.median(each), f"{min(each):.2f} to {max(each):.2f}"
            print(f"| {name} | {cost:.2f} | {spread} | {cost / base:.2f} |")
        print(f"\n```\n{bare.stdout}```\n", flush=True)

    def kernel_speed(self) -> None:
        cubin, bundle = self.root / "kernels.cubin", self.root / "kernels.urrk"
        source, architecture = self.tools / "kernels.cu", self.architecture()
        require("nvcc", "-O3", f"-arch={architecture}", "-cubin", source, "-o", cubin)
        translation = [self.tools / "timed.spv", "--for", f"cuda:{architecture}", "-o", bundle]
        require(self.with_tools["URR_TRANSLATOR"], *translation, **self.with_tools)
        print(execute(self.tools / "translate_benchmark", bundle, cubin).stdout)


def run(folder: Path, parts: list[str]) -> int:
    os.environ["URR_TRANSLATION_CACHE"] = "off"
    with tempfile.TemporaryDirectory() as root:
        check = Check(folder, Path(root))
        if unknown := set(parts) - set(check.backend.parts):
            sys.exit(f"there is no part {min(unknown)}, only {', '.join(check.backend.parts)}")
        print(f"# {require(check.urr, '--version').strip()} for {check.target}\n")
        print("| check | result |\n|---|---|")
        check.row("Linux", os.uname().release, True)
        if check.backend.name == "cuda" and shutil.which("nvidia-smi"):
            driver = execute("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
            check.row("NVIDIA's driver", driver.stdout.partition("\n")[0], True)
        for part in (parts or check.backend.parts) if check.device() else []:
            try:
                getattr(check, part)()
            except (Failure, OSError, subprocess.TimeoutExpired) as error:
                check.row(part.replace("_", " "), "did not finish", False, error)
    for failure in check.wrong:
        print(f"\nWRONG:\n\n```\n{failure}\n```")
    return 1 if check.wrong else 0


def target_argument(text: str) -> str:
    name, _, architecture = text.partition(":")
    if name not in BACKENDS or BACKENDS[name].translates != bool(architecture):
        raise argparse.ArgumentTypeError("it must be cuda:sm_NN, hip:gfxNNN, level_zero or opencl")
    return text


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    preparing = verbs.add_parser("prepare")
    preparing.add_argument("folder", type=Path)
    preparing.add_argument("--build", type=Path, default=ROOT / "build")
    preparing.add_argument("--for", dest="target", type=target_argument, default="cuda:sm_90")
    preparing.add_argument("--only", default="", help="redo only the traces that match this regex")
    preparing.add_argument(
        "--over-cuda",
        action="store_true",
        help="run hip:gfx1100 on an NVIDIA GPU, over a stand-in for ROCm",
    )
    running = verbs.add_parser("run")
    running.add_argument("--part", action="append", default=[], help="run only this part of Check")
    options = parser.parse_args()
    if options.verb == "run":
        return run(HERE, options.part)
    try:
        prepare(
            options.folder.resolve(),
            options.build.resolve(),
            options.target,
            options.only,
            options.over_cuda,
        )
    except Failure as error:
        sys.exit(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
