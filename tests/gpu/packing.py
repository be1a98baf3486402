"""Gathers programs with the libraries that they need, to run on a machine without the build."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path


def copy_stripped(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "-o", folder / file.name, file], check=True)


def libraries_of(*programs: Path) -> set[Path]:
    """Those from the project's environment. The C library is the other machine's."""
    listing = subprocess.run(["ldd", *programs], check=True, text=True, capture_output=True).stdout
    found = {Path(os.path.normpath(path)) for path in re.findall(r"=> (/\S+)", listing)}
    return {path for path in found if path.is_relative_to(os.environ["URR_PREFIX"])}


def copy_amd_tools(folder: Path) -> None:
    """What urr-translate needs for AMD's GPUs, beyond pack_compiler's libraries."""
    prefix = Path(os.environ["URR_PREFIX"])
    copy_stripped(prefix / "bin/ld.lld", folder)
    for library in ["ocml.bc", "ockl.bc"]:
        shutil.copy(prefix / "lib/amdgcn/bitcode" / library, folder)


def pack_compiler(archive: Path) -> None:
    """Packs what urr-translate needs. That takes a minute, so an archive that exists is kept."""
    if archive.exists():
        return
    prefix = Path(os.environ["URR_PREFIX"])
    reader = prefix / "bin/llvm-spirv-19"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name, "compiler")
        for file in [reader, *libraries_of(reader)]:
            copy_stripped(file, scratch)
        shutil.copy(prefix / "nvvm/libdevice/libdevice.10.bc", scratch)
        with tarfile.open(Path(name, "archive"), "w:xz", preset=3) as packed:
            packed.add(scratch, "compiler")
        shutil.move(Path(name, "archive"), archive)
