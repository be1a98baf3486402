import configparser
import json
import os
import re
import shutil
import struct
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from user import BUILD, ONEAPI, RUNTIME, SOURCE, UserTest

CMAKE = Path(os.environ["URR_CMAKE"])
SAMPLE = BUILD / "samples/stencil"


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Installed(UserTest):
    """What must hold of an install, however it was made."""

    def tool(self, *command, **environment):
        """Runs a developer's tool, in this test's own environment."""
        return self.start(*command, **dict(os.environ) | environment)

    def check_stands_alone(self, prefix, *also_forgotten):
        forgotten = [f"{place}/" for place in [SOURCE, BUILD, RUNTIME.parent, *also_forgotten]]
        for name in files_under(prefix):
            self.assertTrue((prefix / name).resolve().is_relative_to(prefix), name)
            contents = (prefix / name).read_bytes()
            # A checkout such as /src is also the middle of paths that are none of ours.
            for place in map(os.fsencode, forgotten):
                if place in contents:
                    self.assertIsNone(re.search(rb"(?<![\w.-])" + re.escape(place), contents), name)
            # A bundled library is checked as a part of what loads it.
            if contents[:4] != b"\x7fELF" or re.search(r"(viewer|translator)/lib/[^/]*$", name):
                continue
            listing = self.start("ldd", prefix / name).stdout
            for library, path in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", listing, re.MULTILINE):
                is_of_libc = re.match(r"lib(c|m|dl|rt|pthread|resolv|util)\.so", library)
                self.assertTrue(is_of_libc or path.startswith(str(prefix)), f"{name}: {path}")

    def check_records_and_replays(self, prefix):
        urr = prefix / "bin/urr"
        built = {module.name for module in BUILD.glob("lib/urr/*.so")}
        self.assertEqual({module.name for module in prefix.glob("lib/urr/*.so")}, built)
        self.start(urr, "record", "-f", "-o", "où ça.urr", "--", SAMPLE, **ONEAPI)
        for adapter in ["system", "builtin"]:
            report = self.report(urr, "replay", "où ça.urr", "--adapter", adapter, **ONEAPI)
            self.assertEqual(report["verdict"], "match")
            self.assertGreater(report["checked_bytes"], 0)

    def check_views(self, prefix):
        words = ["view", "où ça.urr", "--screenshot", "écran.png", "--size", "900x600"]
        self.start(prefix / "bin/urr", *words)
        picture = (self.folder / "écran.png").read_bytes()
        self.assertEqual(struct.unpack(">2I", picture[16:24]), (900, 600))
        self.assertGreater(len(picture), 20000)  # An empty one takes a tenth of that.

    def build_consumer(self, prefix):
        options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={os.environ['URR_CXX']}"]
        shutil.copytree(Path(__file__).parent / "consumer", self.folder / "consumer")
        self.tool(CMAKE, "-S", "consumer", "-B", "consumer", "-G", "Ninja", *options)
        self.tool(CMAKE, "--build", "consumer")
        return self.folder / "consumer/list_trace"

    def check_reader_agrees(self, prefix, reader, trace):
        rows = [line.split("\t") for line in self.start(reader, trace).stdout.splitlines()]
        info = self.report(prefix / "bin/urr", "info", trace)
        fields = [info[name] for name in ["calls", "launches", "release", "incomplete_because"]]
        expected = [["summary", *fields]]
        dump = self.start(prefix / "bin/urr", "dump", trace, "--json", "--notes").stdout
        for line in map(json.loads, dump.splitlines()):
            for done in line["commands"] if line.get("note") == "completed" else []:
                times = [done.get(name, 0) for name in ["device_ns", "start_ns", "end_ns"]]
                expected.append(["completion", done["call"], *times])
            if "function" in line:
                names = ["call", "thread", "function", "result", "kernel", "entry_ns"]
                spirv = (line["args"].get("pIL") or {}).get("bytes", 0)
                arguments = json.dumps(line["args"], separators=(",", ":"), ensure_ascii=False)
                rest = [line["exit_ns"] or 0, spirv, arguments]
                expected.append(["call", *map(line.get, names), *rest])
        self.assertEqual(rows, [["-" if v is None else str(v) for v in row] for row in expected])
        return rows


class Packages(Installed):
    def test_the_packages_work_wherever_they_are_unpacked(self):
        quickly = [f"-DCPACK_{kind}_COMPRESSION_LEVEL=1" for kind in ["ARCHIVE", "DEBIAN"]]
        settings = ["--config", BUILD / "CPackConfig.cmake", "-B", "made", *quickly]
        self.tool(CMAKE.with_name("cpack"), *settings)
        made = self.folder / "made"
        shutil.rmtree(made / "_CPack_Packages")

        def unpack(name):
            (archive,) = made.glob(f"{name}-[0-9]*.tar.gz")
            self.start("tar", "xf", archive)
            return next(self.folder.glob("urr-*-linux-x86_64"))

        prefix = unpack("urr")
        self.check_records_and_replays(prefix)
        self.check_says_what_is_missing(prefix)
        for name in ["urr-viewer", "urr-translator", "urr-dev"]:
            unpack(name)
        prefix = prefix.rename(self.folder / "déplacé ici")
        self.check_stands_alone(prefix)
        self.check_views(prefix)
        self.check_translates(prefix)
        self.check_desktop(prefix)
        self.check_licences(prefix)
        self.check_reader(prefix)
        self.check_debs(made, prefix)

    def check_says_what_is_missing(self, prefix):
        urr = prefix / "bin/urr"
        self.assertIn("urr-viewer", self.start(urr, "view", "où ça.urr", status=3).stderr)
        words = ["retarget", "où ça.urr", "--for", "cuda:sm_90", "-o", "gpu.urr"]
        self.assertIn("package urr-translator", self.start(urr, *words, status=3).stderr)
        self.assertFalse((self.folder / "gpu.urr").exists())
        self.start(urr, "check", "où ça.urr")

    def check_translates(self, prefix):
        for target in ["cuda:sm_90", "hip:gfx90a"]:
            words = ["retarget", "où ça.urr", "--for", target, "-f", "-o", "gpu.urr"]
            self.assertIn("1 program translated", self.start(prefix / "bin/urr", *words).stderr)
        checks = self.report(prefix / "bin/urr", "doctor", **ONEAPI)["checks"]
        self.assertLessEqual({name for name in checks if not checks[name]["ok"]}, {"page_tracking"})

    def check_desktop(self, prefix):
        entry = configparser.ConfigParser(interpolation=None)
        entry.read(prefix / "share/applications/urr-view.desktop")
        entry = entry["Desktop Entry"]
        self.assertTrue((prefix / "bin" / entry["TryExec"]).exists())
        ElementTree.parse(prefix / f"share/icons/hicolor/scalable/apps/{entry['Icon']}.svg")
        kind = ElementTree.parse(prefix / "share/mime/packages/urr.xml").getroot()[0]
        self.assertEqual(entry["MimeType"], kind.get("type") + ";")
        magic = kind.find(".//{*}match").get("value").encode().decode("unicode_escape")
        self.assertTrue((self.folder / "où ça.urr").read_bytes().startswith(magic.encode("latin1")))
        for name in [
            "man/man1/urr.1",
            "bash-completion/completions/urr",
            "zsh/site-functions/_urr",
        ]:
            self.assertTrue((prefix / "share" / name).exists(), name)

    def check_licences(self, prefix):
        licences = prefix / "share/doc/urr/licences"
        for component in ["viewer", "translator"]:
            listed = (licences / component / "index.txt").read_text().split()
            for name in files_under(prefix / "lib/urr" / component):
                self.assertIn(Path(name).name, listed)
        for package, words in {
            "cli/fmt": "Permission is hereby granted",
            "dev/flatbuffers": "Apache License",
            "viewer/qt6-main": "GNU LESSER GENERAL PUBLIC LICENSE",
            "viewer/libstdcxx": "The GNU General Public License is a free, copyleft license",
            "translator/cuda-nvvm-tools": "libdevice.10.bc",
        }.items():
            texts = [text.read_text(errors="replace") for text in (licences / package).iterdir()]
            self.assertIn(words, "".join(texts), package)

    def check_reader(self, prefix):
        reader = self.build_consumer(prefix)
        rows = self.check_reader_agrees(prefix, reader, "où ça.urr")
        self.assertTrue(any(row[0] == "completion" and row[2] != "0" for row in rows))
        self.assertTrue(any(row[0] == "call" and row[8] != "0" for row in rows))

        whole = (self.folder / "où ça.urr").read_bytes()
        (self.folder / "cut.urr").write_bytes(whole[:-20])
        self.assertNotEqual(self.check_reader_agrees(prefix, reader, "cut.urr")[0][-1], "-")
        index = struct.unpack("<Q", whole[-16:-8])[0]
        # A hole makes this file too large to be checked on opening, so the damage shows on the way.
        with (self.folder / "bad.urr").open("wb") as bad:
            bad.write(whole[:24])
            bad.seek(1 << 32)
            bad.write(whole[index:-16] + struct.pack("<Q", 1 << 32) + whole[-8:])
        self.assertIn("bad.urr is damaged", self.start(reader, "bad.urr", status=1).stderr)
        self.assertIn("not a urr trace", self.start(reader, "écran.png", status=1).stderr)

        header = prefix / "include/urr/reader.h"
        self.assertEqual(files_under(prefix / "include"), {"urr/reader.h"})
        as_c = ["-x", "c", "-std=c99", "-Wpedantic", "-Werror", "-fsyntax-only"]
        self.tool(os.environ["URR_CXX"], *as_c, header)
        symbols = self.start("nm", "-D", "--defined-only", prefix / "lib/liburr_reader.so").stdout
        declared = re.findall(r"(urr_\w+)\(", header.read_text())
        self.assertEqual(set(re.findall(r" [^A] (\w+)", symbols)), set(declared))

        schemas = sorted(prefix.glob("share/urr/schema/*.fbs"))
        self.assertLessEqual({"calls", "notes", "container"}, {file.stem for file in schemas})
        self.tool("flatc", "--python", "-o", "python", *schemas)

    def check_debs(self, made, like):
        root = self.folder / "racine été"
        depends = {}
        for package in made.glob("*.deb"):
            name = self.start("dpkg-deb", "--field", package, "Package").stdout.strip()
            depends[name] = self.start("dpkg-deb", "--field", package, "Depends").stdout
            self.start("dpkg-deb", "--extract", package, root)
        self.assertEqual(set(depends), {"urr", "urr-viewer", "urr-translator", "urr-dev"})
        for name, needs in depends.items():
            self.assertIn("libc6", needs)
            self.assertEqual("urr (=" in needs, name in ("urr-viewer", "urr-translator"))
        self.assertEqual(files_under(root), {f"usr/{name}" for name in files_under(like)})
        shutil.rmtree(like)
        self.check_records_and_replays(root / "usr")
        self.check_views(root / "usr")


class FromGit(Installed):
    def test_an_install_from_a_git_url_outlives_its_build(self):
        # A repository of the files as they are now, so that the compiler's cache holds their code.
        git = ["git", "--git-dir", self.folder / "urr.git", "--work-tree", SOURCE]
        self.tool("git", "init", "--quiet", "--bare", "urr.git")
        subprocess.run([*git, "add", "--all"], cwd=SOURCE, check=True)
        self.start(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Snapshot")
        clone = self.folder / "cloné ici"
        self.tool("git", "clone", "--quiet", (self.folder / "urr.git").as_uri(), clone)

        # ccache cannot serve the translator's slowest files, and the packages' test covers it.
        first = self.folder / "installé là"
        self.tool(clone / "scripts/install", first, "cli", "viewer", "dev")
        listed = "\n".join(file.read_text() for file in clone.glob("build/install_manifest_*.txt"))
        self.assertEqual(
            set(listed.splitlines()), {str(first / name) for name in files_under(first)}
        )
        shutil.rmtree(clone)
        prefix = first.rename(self.folder / "déplacé ici")

        self.check_stands_alone(prefix, self.folder)
        self.check_records_and_replays(prefix)
        self.check_views(prefix)
        self.check_reader_agrees(prefix, self.build_consumer(prefix), "où ça.urr")
