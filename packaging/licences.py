"""Gathers the licence texts of other people's software in an install, from its conda packages."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Compiled into urr's own programs and libraries.
BUILT_IN = ["cli11", "flatbuffers", "fmt", "libstdcxx", "nlohmann_json", "xxhash", "zstd-static"]

# These allow passing a binary on, some under the conditions that docs/install.md names. Of NVIDIA's
# toolkit that holds only for the files in the licence's Attachment A.
REDISTRIBUTABLE = {
    *["AFL-2.1", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "FTL", "HPND", "HPND-sell-variant"],
    *["ISC", "LGPL-2.0-or-later", "LGPL-2.1-only", "LGPL-2.1-or-later", "LGPL-3.0-only"],
    *["LicenseRef-libglvnd", "MIT", "MIT-open-group", "NCSA", "OFL-1.1", "Zlib"],
    *["Apache-2.0 WITH LLVM-exception", "GPL-3.0-only WITH GCC-exception-3.1"],
    "zlib-acknowledgement",
}
REDISTRIBUTABLE_FILES = {"libdevice.10.bc"}

# This package has no text, and for binaries its licence asks only for the credit.
CREDITS = {"libfreetype6": "This software is based in part on the work of the FreeType Team."}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    files: tuple[Path, ...]
    #: In conda's cache of packages, which may have been emptied.
    info: Path

    def texts(self) -> list[Path]:
        installed = re.compile(r"/share/(licenses/|doc/[^/]+/LICEN[CS]E)")
        found = [*(self.info / "licenses").rglob("*")]
        found += [file for file in self.files if installed.search(str(file))]
        return sorted(file for file in found if file.is_file())

    def recipe(self) -> str:
        """It names the sources, and holds the patches and the build scripts."""
        about = self.info / "about.json"
        extra = json.loads(about.read_bytes()).get("extra", {}) if about.exists() else {}
        if not extra.get("remote_url") or not extra.get("sha"):
            return ""
        return f"{extra['remote_url'].removesuffix('.git')}/tree/{extra['sha']}"

    def may_be_passed_on(self) -> bool:
        choices = self.licence.split(" OR ")
        return any(set(choice.split(" AND ")) <= REDISTRIBUTABLE for choice in choices)


def packages_in(prefixes: Iterable[str]) -> dict[str, Package]:
    packages = {}
    for prefix in (Path(prefix).resolve() for prefix in prefixes):
        for file in prefix.glob("conda-meta/*.json"):
            record = json.loads(file.read_bytes())
            packages[record["name"]] = Package(
                record["name"],
                record["version"],
                record.get("license") or "unknown",
                tuple(prefix / name for name in record["files"]),
                Path(record.get("extracted_package_dir") or file, "info"),
            )
    return packages


def texts_of(package: Package, packages: dict[str, Package]) -> list[Path]:
    """Version 3 of the LGPL and GCC's exception add to the GPL, which their packages leave out."""
    texts = package.texts()
    if not texts or "GPL-3.0" not in package.licence:
        return texts
    linker = packages.get("ld_impl_linux-64")
    gpl = [text for text in linker.texts() if text.name == "COPYING3"] if linker else []
    return texts + gpl if gpl else []


def install_licences(bundled: Iterable[Path], prefixes: Iterable[str], folder: Path) -> list[Path]:
    """Returns the files that it writes. A gap is a warning in an install, and fails a package."""
    packages = packages_in(prefixes)
    owners = {file: package for package in packages.values() for file in package.files}
    uses: dict[str, set[str]] = {name: set() for name in BUILT_IN if name in packages}
    gaps = []
    for file in bundled:
        owner = owners.get(file.resolve())
        if owner is None:
            gaps.append(f"{file.name} is from no conda package, so its licence is unknown")
            continue
        uses.setdefault(owner.name, set()).add(file.name)
        if not owner.may_be_passed_on() and file.name not in REDISTRIBUTABLE_FILES:
            gaps.append(f"{file.name} is under {owner.licence}, which may forbid passing it on")

    written = []
    entries = ["Other people's software in this part of urr. The folders here hold its terms."]
    for name, files in sorted(uses.items()):
        package = packages[name]
        texts = texts_of(package, packages)
        if not texts and name not in CREDITS:
            gaps.append(f"conda's cache of packages has no licence text for {name}")
        for text in texts:
            written.append(folder / name / text.name)
            written[-1].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, written[-1])
        lines = [f"{name} {package.version}: {package.licence}", CREDITS.get(name)]
        lines += [" ".join(sorted(files)) or "compiled in", package.recipe()]
        entries.append("\n    ".join(filter(None, lines)))
    if uses:
        written.append(folder / "index.txt")
        folder.mkdir(parents=True, exist_ok=True)
        written[-1].write_text("\n\n".join(entries + gaps) + "\n")
    for file in written:
        file.chmod(0o644)

    if gaps and os.environ.get("URR_PACKAGING"):
        sys.exit("\n".join(f"urr: cannot make a package: {gap}" for gap in gaps))
    for gap in gaps:
        print(f"urr: do not pass this install on: {gap}", file=sys.stderr)
    return sorted(set(written))
