"""examples/read_trace.py, with only what flatc makes of the schema, reads what urr reads."""

import hashlib
import json
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from running import BUILD, record, urr

SOURCE = Path(__file__).resolve().parents[2]
READER = os.environ.get("URR_TEST_PYTHON_READER")


class Example(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        schema = (BUILD / "generated/schema").glob("*.fbs")
        options = ["--python", "--gen-object-api", "--gen-onefile", "--gen-all", "-o", cls.folder]
        flatc = [os.environ["URR_FLATC"], *options, *schema]
        subprocess.run(flatc, check=True, capture_output=True)

    def read(self, trace):
        done = subprocess.run(
            [Path(READER, "bin/python"), SOURCE / "examples/read_trace.py", trace],
            env={"PYTHONPATH": self.folder, "PYTHONPYCACHEPREFIX": self.folder},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    def compare_arguments(self, dumped, found):
        """Returns how many values it compared. dump gives names to handles and enumerators."""
        if isinstance(dumped, dict) and isinstance(found, dict):
            # flatc changes the case of some names.
            fields = {name.lower().replace("_", ""): value for name, value in found.items()}
            return sum(
                self.compare_arguments(value, fields[name.lower().replace("_", "")])
                for name, value in dumped.items()
                if name != "pPropValue"
            )
        if isinstance(found, list):
            items = dumped if isinstance(dumped, list) else [dumped]
            if isinstance(dumped, str) or dumped is None:
                return 0
            return sum(self.compare_arguments(*pair) for pair in zip(items, found, strict=True))
        if isinstance(dumped, int) or isinstance(found, str):
            self.assertEqual(dumped, found)
            return 1
        return 0

    def compare(self, trace):
        lines, complaints = self.read(trace)
        calls = [line for line in lines if "call" in line]
        process = lines[0]["fields"]
        dumped = [json.loads(line) for line in urr("dump", trace, "--json").stdout.splitlines()]
        compared = 0
        for theirs, ours in zip(dumped, calls, strict=True):
            ours["entry_ns"] = ours["entry"] - process["start"]
            ours["exit_ns"] = ours["exit"] and ours["exit"] - process["start"]
            for field in ["call", "thread", "function", "result", "entry_ns", "exit_ns"]:
                self.assertEqual(theirs[field], ours[field])
            compared += self.compare_arguments(theirs["args"], ours["args"])
        self.assertGreater(compared, 10)

        info = json.loads(urr("info", trace, "--json").stdout)
        self.assertEqual(info["functions"], Counter(call["function"] for call in calls))
        for field in ["command", "release", "pid"]:
            self.assertEqual(info[field], process[field])
        self.assertEqual(
            [device["name"] for device in info["devices"]],
            [line["fields"]["name"] for line in lines if line.get("note") == "Device"],
        )
        return lines, complaints

    def test_calls_notes_and_data(self):
        record("chain_on_device_memory", self.folder / "chain.urr")
        lines, complaints = self.compare(self.folder / "chain.urr")
        self.assertEqual(complaints, "")
        (download,) = (line["fields"] for line in lines if line.get("note") == "Download")
        computed = struct.pack("<256I", *(4 * index + 6 for index in range(256)))
        self.assertEqual(
            download["contents"]["data"]["sha256"], hashlib.sha256(computed).hexdigest()
        )

    def test_threads_and_the_traces_that_the_project_keeps(self):
        record("done_by_wait_in_another_thread", self.folder / "threads.urr")
        self.compare(self.folder / "threads.urr")
        kinds = set()
        for trace in (SOURCE / "tests/fixtures").glob("*.urr"):
            with self.subTest(trace.name):
                kinds |= {line.get("note") for line in self.compare(trace)[0]}
        published = json.loads((SOURCE / "tests/fixtures/published.json").read_text())
        self.assertLessEqual(set(published["union urr.fb.Body"]), kinds, "a kind has no fixture")

    def test_damage_is_named(self):
        trace = self.folder / "damaged.urr"
        record("blend_on_shared_memory", trace)
        content = bytearray(trace.read_bytes())
        content[100] ^= 1
        trace.write_bytes(content)
        self.assertEqual(self.read(trace), ([], "the trace is cut or damaged at byte 24\n"))


if __name__ == "__main__":
    if not READER:
        print("URR_TEST_PYTHON_READER is not set; scripts/test sets it")
        sys.exit(77)
    unittest.main()
