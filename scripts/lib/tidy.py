"""Runs clang-tidy for scripts/lint: tidy.py LINTERS_FOLDER JOBS SOURCE...

Parsing other people's headers is much of a source's time, so sources that use the same libraries
share a precompiled header. Those are system headers, in which clang-tidy reports nothing.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

PREFIX = os.environ["URR_PREFIX"]
TOOLCHAIN = [f"--gcc-toolchain={PREFIX}", "--target=x86_64-conda-linux-gnu", "-std=c++20"]
TOOLCHAIN += [f"--sysroot={PREFIX}/x86_64-conda-linux-gnu/sysroot"]
# Sources that icpx builds are not in the compilation database, and are read as host code.
OTHER_FLAGS = ["-I.", "-isystem", f"{PREFIX}/include", "-isystem", "reader/include"]
OTHER_FLAGS += ["-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]

STANDARD = ["algorithm", "array", "atomic", "chrono", "deque", "filesystem", "fstream"]
STANDARD += ["functional", "list", "map", "memory", "mutex", "optional", "ranges", "set", "span"]
STANDARD += ["sstream", "string", "thread", "unordered_map", "unordered_set", "vector"]
# By the start of an included name.
LIBRARIES = {
    "schema/notes_generated.h": ["schema/notes_generated.h", "fmt/base.h"],
    "nlohmann/": ["nlohmann/json.hpp"],
    "catch2/": ["catch2/catch_test_macros.hpp", "catch2/matchers/catch_matchers_string.hpp"],
    "sycl/sycl.hpp": ["sycl/sycl.hpp"],
    "llvm/": ["llvm/IR/IRBuilder.h", "llvm/IR/Module.h"],
    "Q": ["QApplication", "QWidget"],
}
FEWEST_SHARERS = 4


@cache
def libraries_of(file: str) -> frozenset[str]:
    found: set[str] = set()
    for name in re.findall(r'^#include [<"](.*)[>"]', Path(file).read_text(), re.MULTILINE):
        found |= {start for start in LIBRARIES if name.startswith(start)}
        if Path(name).is_file():
            found |= libraries_of(name)
    return frozenset(found)


def read_flags() -> dict[str, list[str]]:
    """Only those that give a source its meaning, so that one precompiled header fits many."""
    flags = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[os.path.relpath(entry["file"])] = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if before == "-isystem" or re.match(r"-(isystem|[IDWm])", word)
        ]
    return flags


def main() -> None:
    linters, jobs, sources = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    known = read_flags()
    flags = {source: TOOLCHAIN + known.get(source, OTHER_FLAGS) for source in sources}
    groups = defaultdict(list)
    for source in sources:
        groups[libraries_of(source)].append(source)

    def precompile(libraries: frozenset[str], header: Path) -> list[str]:
        if len(groups[libraries]) < FEWEST_SHARERS:
            return []
        names = STANDARD + [name for library in sorted(libraries) for name in LIBRARIES[library]]
        header.write_text("".join(f"#include <{name}>\n" for name in names))
        shared = [flag for flag in flags[groups[libraries][0]] if not flag.startswith("-DURR_")]
        command = [str(linters / "clang-22"), *shared, "-x", "c++-header"]
        command += ["-fpch-instantiate-templates", str(header), "-o", f"{header}.pch"]
        subprocess.run(command, check=True)
        return ["-Xclang", "-fno-validate-pch", "-include-pch", f"{header}.pch"]

    def tidy(source: str, precompiled: list[str]) -> bool:
        command = [str(linters / "clang-tidy"), "--quiet", source, "--", *flags[source]]
        done = subprocess.run(command + precompiled, capture_output=True, text=True)
        if done.returncode == 0:
            return True
        # A source may set a macro before it includes one of those headers.
        if precompiled:
            if is_clean := tidy(source, []):
                print(f"lint: {source} was read twice, as its precompiled header does not fit it")
            return is_clean
        print(done.stdout + re.sub(r".*warnings? generated.*\n", "", done.stderr), flush=True)
        return False

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        headers = [Path(folder, f"{number}.hpp") for number in range(len(groups))]
        options = dict(zip(groups, pool.map(precompile, groups, headers), strict=True))
        are_clean = list(pool.map(tidy, sources, [options[libraries_of(s)] for s in sources]))
    sys.exit(0 if all(are_clean) else 1)


if __name__ == "__main__":
    main()
