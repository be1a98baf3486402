"""What the tests of urr-translate start from. URR_BUILD names the build."""

import os
import re
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from images import spirv_modules
from kernels import compile_opencl

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("URR_BUILD", HERE.parent.parent / "build"))
GOOD_KERNEL = "kernel void good(global int* out) { out[get_global_id(0)] = 1; }\n"
# Some of the programs' kernels are meant to be linked with others, and some to be refused.
INTENDED_CAUSES = "which no module defines$|of type spirv.Image$"


class Translating(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spirv(self, source: str) -> Path:
        return compile_opencl(source, self.folder / "module.spv")

    def features(self) -> Path:
        return self.spirv((HERE / "features.cl").read_text())

    def modules_of_programs(self) -> Iterator[Path]:
        """Those of every sample and test program, which URR_PROGRAMS lists."""
        programs = [path for path in os.environ["URR_PROGRAMS"].split(":") if path]
        for module in {m for path in programs for m in spirv_modules(Path(path).read_bytes())}:
            (self.folder / "found.spv").write_bytes(module)
            yield self.folder / "found.spv"

    def start(
        self, *arguments: str | Path, target: str = "cuda:sm_90", **environment: str
    ) -> subprocess.CompletedProcess[str]:
        # The empty environment shows that none needs to be activated.
        command = [BUILD / "bin/urr-translate", "--for", target, *arguments]
        return subprocess.run(
            command, text=True, capture_output=True, env=environment, errors="replace"
        )

    def causes_in(self, done: subprocess.CompletedProcess[str]) -> dict[str, str]:
        """Of the unsupported kernels, in a run that translated the others."""
        causes = dict(re.findall(r'kernel "(.*)": unsupported: (.*)', done.stderr))
        self.assertEqual(done.returncode, 3 if causes else 0, done.stderr)
        return causes
