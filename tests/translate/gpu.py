"""Checks translated kernels on a real NVIDIA GPU, and times them against nvcc's.

    scripts/run python3 tests/translate/gpu.py prepare FOLDER    # needs the build, but no GPU
    python3 FOLDER/gpu.py run                                    # needs the driver and nvcc only

`prepare` runs the test kernels on the CPU device, translates them, and fills FOLDER with all that
`run` needs. `run` prints a report in Markdown, and exits with 1 if a result is wrong.
"""

import argparse
import lzma
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalogue import value_modules
from compare import Outcome, compare
from cooperation import cooperation_modules
from images import spirv_modules
from kernels import FLOATS, Module, Range, compile_opencl, inputs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SPEC_CONSTANTS = {1: "f9ffffff", 2: "fe", 3: "01", 4: struct.pack("<d", 9.0).hex()}


def modules() -> list[Module]:
    # Math and conversions treat each component alone, so one vector width stands for all.
    alike = {"math", "conversion"}
    chosen = [module for module in value_modules([1, 3]) if module.name in alike]
    chosen += [module for module in value_modules([1, 2, 3, 4, 16]) if module.name not in alike]
    return chosen + cooperation_modules([4, 8, 16, 32])


def launch(kernel: str, output_bytes: int, each: Range, *values: bytes) -> str:
    sizes = [n for part in (each.size, each.local, each.offset) for n in (*part, 1, 1)[:3]]
    words = ["launch", kernel, output_bytes, len(each.size), *sizes, *(v.hex() for v in values)]
    return " ".join(map(str, words)) + "\n"


def jobs(module: Module) -> str:
    return "".join(launch(k.name, k.offsets()[-1], r) for k in module.kernels for r in k.ranges)


def execute(folder: Path, device: str, code: bytes, work: str) -> tuple[bytes, str, str, int]:
    """Returns the results, stdout, stderr and the exit status."""
    with tempfile.TemporaryDirectory() as scratch:
        module, output = Path(scratch, "module"), Path(scratch, "output")
        module.write_bytes(code)
        output.touch()
        command = [folder / "translate_runner", device, module, folder / "inputs.bin", output]
        done = subprocess.run(command, input=work, text=True, capture_output=True, timeout=600)
        return output.read_bytes(), done.stdout, done.stderr, done.returncode


def pack(path: Path, data: bytes) -> None:
    path.write_bytes(lzma.compress(data, preset=1))


def unpack(path: Path) -> bytes:
    return lzma.decompress(path.read_bytes())


def prepare(folder: Path, build: Path, target: str, only: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    benchmarks = ROOT / "benchmarks/translate"
    for path in [*HERE.glob("*.py"), benchmarks / "kernels.cu"]:
        shutil.copy(path, folder)
    for program in ["tests/translate_runner", "benchmarks/translate/translate_benchmark"]:
        shutil.copy(build / program, folder)
    (folder / "inputs.bin").write_bytes(inputs())
    (folder / "target").write_text(target)

    def translate(*arguments: str | Path) -> bytes:
        command = [build / "bin/urr-translate", "--for", target, "-o", "-", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for module in [each for each in modules() if not only or each.name in only]:
            print("preparing", module.name, file=sys.stderr)
            spirv = compile_opencl(module.source(), scratch / "tested.spv")
            reference = spirv
            if module.source(reference=True) != module.source():
                reference = compile_opencl(module.source(reference=True), scratch / "other.spv")
            results, _, log, status = execute(
                folder, "opencl", reference.read_bytes(), jobs(module)
            )
            if status != 0:
                sys.exit(f"the CPU device failed on {module.name}:\n{log}")
            pack(folder / f"{module.name}.expected", results)
            rows = {tuple(line.split()[1:]) for line in log.splitlines() if "sub-group " in line}
            sizes = [f"--sub-group-size={kernel}={size}" for kernel, size in rows]
            pack(folder / f"{module.name}.urrk", translate(spirv, "--sub-groups-by-row", *sizes))

        features = compile_opencl((HERE / "features.cl").read_text(), scratch / "features.spv")
        callee = compile_opencl((HERE / "triple.cl").read_text(), scratch / "callee.spv")
        constants = [f"--spec-constant={key}={value}" for key, value in SPEC_CONSTANTS.items()]
        pack(folder / "features.urrk", translate(features, callee, *constants))

        program = (build / "benchmarks/translate/translate_kernels").read_bytes()
        (scratch / "timed.spv").write_bytes(next(spirv_modules(program)))
        (folder / "benchmark.urrk").write_bytes(translate(scratch / "timed.spv"))


def check_features(folder: Path) -> dict[str, bool]:
    code = unpack(folder / "features.urrk")
    one = Range((1,), (1,))

    def gives(work: str, *expected: int) -> bool:
        results, _, log, _ = execute(folder, "cuda", code, work)
        print(log, end="", file=sys.stderr)
        return results == struct.pack(f"<{len(expected)}q", *expected)

    record = struct.pack("<b7xq16x4d5h22x", -3, 0, 1, 2, 3, 44, 10, 20, 30, 40, 50)
    values = [b"\1", record, struct.pack("<e", 6), struct.pack("<4i", 1, 2, 77, 0)]
    values += [struct.pack("<h", -300), struct.pack("<d", 1e12)]
    count = launch("count", 16, one)
    variable = f"{count}write counter {struct.pack('<q', 40).hex()}\n{count}read counter\n"
    results, printed, _, _ = execute(folder, "cuda", code, launch("print", 8, one))
    many = "0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5"
    text = f"-7%  2.50 text z 0x10000000000 -56\n1,2.5,3,4|1,255|-1,2,3\n{many} {many} {many}\n"
    _, _, failure, _ = execute(folder, "cuda", code, launch("check", 8, one, bytes(4)))
    return {
        "specialisation constants": gives(launch("constants", 40, one), -7, -2, 1, 9, 55),
        "linked modules": gives(launch("linked", 8, one), 42),
        "device globals": gives(variable, 5, 6, 40, 6, 41, 6),
        "by-value arguments": gives(
            launch("values", 56, one, *values), -3, 44, 21, 6, 77, -300, 10**12
        ),
        "62 KiB of local variables": gives(launch("large_local", 16, Range((2,), (2,))), 222, 111),
        "printf": printed == text and results == bytes(8),
        "an assertion that holds": gives(launch("check", 8, one, b"\1\0\0\0"), 1),
        "an assertion that fails": all(
            part in failure for part in ["features.cl:77", "1 == 2", "CUDA_ERROR_ASSERT"]
        ),
    }


def check_module(folder: Path, module: Module) -> list[Outcome]:
    code = unpack(folder / f"{module.name}.urrk")
    results, _, log, status = execute(folder, "cuda", code, jobs(module))
    expected = unpack(folder / f"{module.name}.expected")
    if status != 0:
        print(f"The GPU failed on {module.name}: {log}")
    return list(compare(module, expected, results.ljust(len(expected), b"\xa5")))


def report(outcomes: dict[str, list[Outcome]]) -> bool:
    print("\n| family | kernels | values compared | wrong |\n|---|---|---|---|")
    for family, found in outcomes.items():
        counts = [len({o.kernel for o in found}), sum(o.values for o in found)]
        print(f"| {family} | {counts[0]} | {counts[1]} | {sum(o.failures for o in found)} |")
    everything = [outcome for found in outcomes.values() for outcome in found]
    worst: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(FLOATS, -1))
    for outcome in everything:
        if outcome.slot.type.is_float:
            row, scalar = worst[outcome.slot.label], outcome.slot.type.scalar
            row[scalar] = max(row[scalar], outcome.worst_ulp)
    print("\nLargest difference in ulp, where there is one:\n")
    print("| builtin | half | float | double |\n|---|---|---|---|")
    for label, row in sorted(worst.items()):
        if max(row.values()) > 0:
            print(f"| {label} |", " | ".join("" if n < 0 else str(n) for n in row.values()), "|")
    wrong = [outcome for outcome in everything if outcome.failures]
    for outcome in wrong:
        print(f"WRONG {outcome.kernel} {outcome.slot.label} x{outcome.failures}{outcome.example}")
    return not wrong


def run(folder: Path) -> int:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print("GPU and driver:", subprocess.run(query, text=True, capture_output=True).stdout.strip())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pending = {m.name: pool.submit(check_module, folder, m) for m in modules()}
        features = check_features(folder)
        good = report({name: future.result() for name, future in pending.items()})
    print("\n| feature | result |\n|---|---|")
    for name, works in features.items():
        print(f"| {name} | {'right' if works else 'WRONG'} |")
    print(flush=True)

    architecture = (folder / "target").read_text().removeprefix("cuda:")
    with tempfile.TemporaryDirectory() as scratch:
        cubin = Path(scratch, "kernels.cubin")
        nvcc = ["nvcc", "-O3", f"-arch={architecture}", "-cubin", folder / "kernels.cu"]
        subprocess.run([*nvcc, "-o", cubin], check=True)
        timed = subprocess.run([folder / "translate_benchmark", folder / "benchmark.urrk", cubin])
    return 0 if good and all(features.values()) and timed.returncode == 0 else 1


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    preparing = verbs.add_parser("prepare")
    preparing.add_argument("folder", type=Path)
    preparing.add_argument("--build", type=Path, default=ROOT / "build")
    preparing.add_argument("--for", dest="target", default="cuda:sm_90")
    preparing.add_argument("--only", action="append", default=[], help="redo only this family")
    verbs.add_parser("run").add_argument("folder", type=Path, nargs="?", default=HERE)
    options = parser.parse_args()
    if options.verb == "run":
        return run(options.folder.resolve())
    prepare(options.folder.resolve(), options.build.resolve(), options.target, options.only)
    return 0


if __name__ == "__main__":
    sys.exit(main())
