"""Makes an installed program independent of the machine that built it. The install runs this.

What the program needs from outside the system's own folders is copied beside it. Every path to
where such things were found, which conda writes into libraries and compilers into assertions, is
turned into the path to the system's own. Prints the files that it adds, one a line.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from licences import install_licences

SYSTEM_FOLDERS = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/bin", "/usr/share"]


def is_of_system(file: Path) -> bool:
    return any(file.resolve().is_relative_to(folder) for folder in SYSTEM_FOLDERS)


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def libraries_of(program: Path) -> dict[str, Path]:
    """By the names that they are loaded under, as the program finds them with no environment."""
    listing = subprocess.run(
        ["ldd", program], env={"PATH": os.defpath}, stdout=subprocess.PIPE, check=True
    )
    text = os.fsdecode(listing.stdout)
    if missing := re.findall(r"(\S+) => not found", text):
        sys.exit(f"cannot install {program}: it does not find {', '.join(missing)}")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.*) \(0x", text)}


def forget_prefixes(file: Path, prefixes: Iterable[str]) -> None:
    """Slashes pad each new path to the old one's length, so that nothing in the file moves."""
    before = contents = file.read_bytes()
    for prefix in map(os.fsencode, prefixes):
        for folder in [b"/etc", b"/var"]:
            contents = contents.replace(prefix + folder, b"/" * len(prefix) + folder)
        contents = contents.replace(prefix, b"/usr".rjust(len(prefix), b"/"))
    if contents != before:
        file.write_bytes(contents)


def copy(source: Path, target: Path, strip: str) -> None:
    """A program that runs from the earlier install keeps its file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if strip and is_elf(source):
        subprocess.run([strip, "--strip-unneeded", "-o", target, source.resolve()], check=True)
    else:
        shutil.copyfile(source, target)
    target.chmod(0o755 if target.parent.name == "bin" else 0o644)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installed", type=Path, help="the installed program or library")
    parser.add_argument("--prefixes", nargs="*", default=[], help="where the build found things")
    parser.add_argument("--built", type=Path, help="the same program in the build tree")
    parser.add_argument("--bundle", type=Path, help="the folder for what it needs")
    parser.add_argument("--root", type=Path, help="the bundle is laid out as this folder")
    parser.add_argument("--files", nargs="*", default=[], help="patterns of further files in it")
    parser.add_argument("--strip", default="", help="the strip program")
    parser.add_argument("--licences", type=Path, help="the folder for the terms of what it holds")
    options = parser.parse_args()

    needs: dict[Path, Path] = {}
    if options.bundle:
        for pattern in options.files:
            needs |= {file.relative_to(options.root): file for file in options.root.glob(pattern)}
        for program in [options.built, *filter(is_elf, needs.values())]:
            found = libraries_of(program.resolve())
            needs |= {Path("lib", name): file for name, file in found.items()}
    needs = {place: file for place, file in needs.items() if not is_of_system(file)}
    added = []
    for place, file in sorted(needs.items()):
        added.append(options.bundle / place)
        copy(file, added[-1], options.strip)

    # Only an environment's own prefix: a short one such as /opt also begins paths that are right.
    prefixes = [prefix for prefix in options.prefixes if Path(prefix, "conda-meta").is_dir()]
    for file in [options.installed, *added]:
        forget_prefixes(file, [prefix.rstrip("/") for prefix in prefixes])
    if options.licences:
        added += install_licences(needs.values(), prefixes, options.licences)
    sys.stdout.buffer.writelines(os.fsencode(file) + b"\n" for file in added)


if __name__ == "__main__":
    main()
