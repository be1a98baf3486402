"""Measures recording, replay and checking on an NVIDIA GPU, and exits 1 if a target is missed.

    scripts/run python -m benchmarks.gpu.run prepare FOLDER    # needs a build, and no GPU
    cd FOLDER && python3 -m benchmarks.gpu.run measure         # needs only the GPU's driver

Each figure is the median of interleaved rounds, with the least and the greatest after it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.costs.harness import BUILD, URR, WORKLOADS, add_options, run_rows
from benchmarks.gpu import rows

ROOT = BUILD.parent
ROWS = {row.__name__: row for row in rows.ROWS}
ADAPTER = BUILD / "lib/urr/libur_adapter_urr_cuda.so"
TRANSLATOR = BUILD / "bin/urr-translate"
LIBRARIES = BUILD / "runtime-libraries"


def prepare(folder: Path) -> None:
    """Lays the folder out like the repository, so that the scripts find their programs."""
    from tests.gpu.packing import copy_stripped, libraries_of, pack_compiler

    programs = [WORKLOADS, rows.GPU_WORKLOADS]
    for file in [URR, TRANSLATOR, ADAPTER, BUILD / "lib/urr/liburr_layer.so", *programs]:
        copy_stripped(file, folder / file.parent.relative_to(ROOT))
    for library in libraries_of(*programs):
        copy_stripped(library, folder / LIBRARIES.relative_to(ROOT))
    for script in [ROOT / "benchmarks/costs/harness.py", *Path(__file__).parent.glob("*.py")]:
        copy = folder / script.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(script, copy)
    pack_compiler(folder / "compiler.tar.xz")


def set_up_gpu(scratch: Path) -> None:
    """Makes every program run through urr's CUDA adapter, whether it is recorded or not."""
    if not (ROOT / "compiler.tar.xz").exists():
        sys.exit('measure in a folder that "prepare" has filled, or give --here')
    with tarfile.open(ROOT / "compiler.tar.xz") as packed:
        packed.extractall(scratch, filter="data")
    compiler = scratch / "compiler"

    def wrap(program: Path) -> str:
        """The translator and its reader are started without LD_LIBRARY_PATH."""
        script = scratch / f"{program.name}.sh"
        script.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH="{compiler}" exec "{program}" "$@"\n')
        script.chmod(0o700)
        return str(script)

    libraries = [str(LIBRARIES), os.environ.get("LD_LIBRARY_PATH", "")]
    os.environ.update(
        LD_LIBRARY_PATH=":".join(filter(None, libraries)),
        UR_ADAPTERS_FORCE_LOAD=str(ADAPTER),
        SYCL_DEVICE_ALLOWLIST="BackendName:opencl",
        URR_TRANSLATOR=wrap(TRANSLATOR),
        URR_LLVM_SPIRV=wrap(compiler / "llvm-spirv-19"),
        URR_LIBDEVICE=str(compiler / "libdevice.10.bc"),
        URR_TRANSLATION_CACHE=str(scratch / "cache"),
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("prepare").add_argument("folder", type=Path)
    measuring = verbs.add_parser("measure")
    add_options(measuring, ROWS, rounds=5)
    measuring.add_argument("--here", action="store_true", help="use the environment's own device")
    options = parser.parse_args()
    if options.verb == "prepare":
        prepare(options.folder)
        return 0

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        if not options.here:
            set_up_gpu(Path(folder))
        print(f"{os.cpu_count()} cores, Linux {os.uname().release}", flush=True)
        subprocess.run([URR, "devices"], stderr=subprocess.DEVNULL, check=False)
        return run_rows(ROWS, options, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
