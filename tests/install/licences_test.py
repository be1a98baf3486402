"""packaging/licences.py on a made-up conda environment; install_test.py has the real one."""

import json
import sys

from user import SOURCE, UserTest


class Licences(UserTest):
    def install(self, licence, has_text, **options):
        prefix, cache = self.folder / "prefix", self.folder / f"cache of {licence} {has_text}"
        for folder in [prefix / "conda-meta", cache / "info/licenses"]:
            folder.mkdir(parents=True, exist_ok=True)
        (prefix / "data.bin").write_text("data")
        if has_text:
            (cache / "info/licenses/COPYING").write_text("the terms")
        record = {"name": "thing", "version": "1", "license": licence, "files": ["data.bin"]}
        record["extracted_package_dir"] = str(cache)
        (prefix / "conda-meta/thing.json").write_text(json.dumps(record))
        words = ["--prefixes", prefix, "--built", "/bin/true", "--root", prefix, "--files", "*.bin"]
        words += ["--bundle", "bundle", "--licences", "terms"]
        (self.folder / "program").write_text("")
        script = SOURCE / "packaging/relocate.py"
        return self.start(sys.executable, "-B", script, "program", *words, **options)

    def test_a_known_licence_comes_with_its_text(self):
        done = self.install("GPL-2.0-only OR MIT", True, URR_PACKAGING="1")
        self.assertEqual(done.stderr, "")
        self.assertIn("terms/thing/COPYING", done.stdout.splitlines())
        self.assertEqual((self.folder / "terms/thing/COPYING").read_text(), "the terms")

    def test_a_gap_warns_in_an_install_and_fails_a_package(self):
        for licence, has_text, cause in [
            ("MIT", False, "no licence text for thing"),
            ("MIT AND LicenseRef-Secret", True, "may forbid passing it on"),
        ]:
            self.assertIn(cause, self.install(licence, has_text).stderr)
            refused = self.install(licence, has_text, status=1, URR_PACKAGING="1")
            self.assertIn(cause, refused.stderr)
