"""Runs the generator on copies of schema/, as a contributor who changes it would."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from schema.generator.api import Api

ROOT = Path(__file__).resolve().parents[2]
HEADER = Path(os.environ["UR_HEADER"])
NEW_FUNCTION = """
UR_APIEXPORT ur_result_t UR_APICALL urQueueFrobnicate(
    /// [in] the queue
    ur_queue_handle_t hQueue,
    /// [in] something
    {type} *pThing);
"""


class GeneratorTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.schema = shutil.copytree(ROOT / "schema", self.folder / "schema")

    def run_module(self, name, *arguments):
        command = [sys.executable, "-B", "-m", f"schema.generator.{name}", *arguments]
        return subprocess.run([*command, "--schema", self.schema], capture_output=True, text=True)

    def generate(self):
        return self.run_module("generate", self.folder / "out")

    def add_release(self, name, text):
        prefix = self.folder / name
        for part in ("include", "lib"):
            (prefix / part).mkdir(parents=True)
        (prefix / "include/ur_api.h").write_text(text)
        (prefix / "lib/libur_loader.so.0").symlink_to(os.environ["UR_LOADER"])
        added = self.run_module("add_release", name, prefix)
        self.assertEqual(added.returncode, 0, added.stderr)
        return json.loads((self.schema / "releases" / f"{name}.json").read_text())

    def header(self):
        if not HEADER.exists():
            self.skipTest("ur_api.h is not installed")
        return HEADER.read_text()

    def test_the_committed_model_is_what_the_installed_header_gives(self):
        model = self.add_release("installed", self.header())
        committed = [json.loads(p.read_text()) for p in (ROOT / "schema/releases").iterdir()]
        self.assertIn(model, committed)
        ids = (self.schema / "ids.json").read_text()
        self.assertEqual(ids, (ROOT / "schema/ids.json").read_text())

    def test_a_function_without_a_class_fails_the_build(self):
        self.add_release("2099.1", self.header() + NEW_FUNCTION.format(type="uint32_t"))
        result = self.generate()
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("does not classify urQueueFrobnicate", result.stderr)

    def test_an_unexplained_void_pointer_fails_the_build(self):
        self.add_release("2099.1", self.header() + NEW_FUNCTION.format(type="void"))
        self.assertIn("urQueueFrobnicate.pThing", self.generate().stderr)

    def test_a_new_release_only_appends_ids(self):
        before = json.loads((self.schema / "ids.json").read_text())
        changed = self.header().replace("UR_QUEUE_INFO_CONTEXT = 0", "UR_QUEUE_INFO_COLOUR = 0")
        self.add_release("2099.1", NEW_FUNCTION.format(type="uint32_t") + changed)
        after = json.loads((self.schema / "ids.json").read_text())
        self.assertEqual(list(after["functions"]), [*before["functions"], "urQueueFrobnicate"])
        values = after["enums"]["ur_queue_info_t"]
        self.assertEqual(values["UR_QUEUE_INFO_CONTEXT"], 0)
        self.assertEqual(len(set(values.values())), len(values))

    def test_the_table_in_the_docs_is_current(self):
        self.assertEqual(self.generate().returncode, 0)
        self.assertEqual(
            (self.folder / "out/functions.md").read_text(),
            (ROOT / "docs/functions.md").read_text(),
            "run: scripts/build update-docs",
        )

    def test_stable_functions_are_unreplayable_only_for_native_handles_or_absent_features(self):
        # ur_cases shows that the CPU device lacks virtual memory; host pipes are for FPGAs.
        excuses = ("Exp", "NativeHandle", "urVirtualMem", "urPhysicalMem", "HostPipe")
        tables = Api(ROOT / "schema").functions
        refused = [table.name for table in tables if table.entry["class"] == "unreplayable"]
        self.assertGreater(len(refused), 10)
        self.assertEqual([name for name in refused if not any(e in name for e in excuses)], [])


if __name__ == "__main__":
    unittest.main()
