"""urr replay on many traces: the summary, the exit status, known failures and JUnit XML."""

import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from running import record, urr

# Faults hit the second launch, which "one" lacks.
CASES = {
    "one": "blend_on_shared_memory",
    "chain": "chain_on_device_memory",
    "unread": "nothing_read_back",
}


class Suites(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.recorded = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for name, case in CASES.items():
            record(case, cls.recorded / name)
        cls.device = json.loads(urr("info", cls.recorded / "one", "--json").stdout)["devices"][0]

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="urr é ")))

    def add(self, name, path):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.recorded / name, self.folder / path)

    def replay(self, *arguments, **settings):
        return urr("replay", *arguments, folder=self.folder, **settings)

    def judge(self, *arguments, known=None, **settings):
        if known is not None:
            (self.folder / "known").write_bytes(known.encode() if isinstance(known, str) else known)
            arguments += ("--expectations", "known")
        done = self.replay(*arguments, "--json", **settings)
        self.assertTrue(done.stdout, done.stderr)
        report = json.loads(done.stdout)
        self.assertEqual(report["status"], done.returncode)
        return report

    def assert_outcomes(self, report, status, *outcomes):
        found = [f"{trace['outcome']} {trace['verdict']}" for trace in report["traces"]]
        self.assertEqual((report["status"], found), (status, list(outcomes)))

    def junit(self):
        """The cases, each as its name and the element that says how it went."""
        root = ElementTree.parse(self.folder / "out/junit.xml").getroot()
        suite = root.find("testsuite")
        for counter, tag in [
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ]:
            self.assertEqual(int(suite.get(counter)), len(list(suite.iter(tag))))
            self.assertEqual(root.get(counter), suite.get(counter))
        return [(case.get("name"), case[0]) for case in suite.iter("testcase")]

    def test_a_folder_is_searched_in_order_and_each_trace_runs_once(self):
        for path in ["t/b.URR", "t/a/deep.urr", "t/.hidden.urr", "t/notes.txt"]:
            self.add("one", path)
        (self.folder / "t/loop").symlink_to(".")
        done = self.replay("t", "./t/b.URR")
        lines = done.stdout.splitlines()
        self.assertEqual(done.returncode, 0)
        self.assertEqual(
            [line.split()[:3] for line in lines[:2]],
            [["pass", "match", "t/a/deep.urr:"], ["pass", "match", "t/b.URR:"]],
        )
        self.assertIn(self.device["name"], lines[-2])
        self.assertEqual(lines[-1], "2 traces: 2 passed")

    def test_one_trace_keeps_its_own_report(self):
        self.add("one", "a.urr")
        alone = json.loads(self.replay("a.urr", "--json", "--no-timing").stdout)
        in_suite = self.judge(".", "--no-timing")["traces"][0]["report"]
        for report in (alone, in_suite):
            self.assertGreater(report.pop("wall_ns"), report.pop("compile_ns"))
        self.assertEqual(alone, in_suite)

    def test_a_trace_that_fails_in_any_way_does_not_stop_the_rest(self):
        self.add("chain", "a.urr")
        (self.folder / "b.urr").write_text("no trace")
        os.mkfifo(self.folder / "c.urr")
        self.add("one", "d.urr")
        for fault, verdict, status in [
            ("skip-launch:2", "diverged", 1),
            ("crash:2", "crashed", 4),
            ("hang:2", "hung", 4),
        ]:
            timeout = ["--timeout", "2"] if verdict == "hung" else []
            report = self.judge(".", "--junit", "out/junit.xml", *timeout, fault=fault)
            errors = ["failed error"] * 2
            self.assert_outcomes(report, status, f"failed {verdict}", *errors, "passed match")
            cases = self.junit()
            self.assertEqual(
                [(part.tag, part.get("type")) for _, part in cases],
                [("failure", verdict), *[("error", "error")] * 2, ("system-out", None)],
            )
            self.assertIn('kernel "add"', cases[0][1].text)

    def test_a_missing_file_outranks_a_missing_verdict(self):
        self.add("unread", "a.urr")
        self.assert_outcomes(self.judge("."), 3, "failed unchecked")
        self.assert_outcomes(self.judge(".", "gone.urr"), 2, "failed unchecked", "failed error")

    def test_wrong_usage_is_refused_before_anything_runs(self):
        (self.folder / "empty").mkdir()
        self.add("one", "a.urr")
        for arguments, message in [
            (["empty"], "holds no .urr file"),
            ([".", "--save", "b.urr"], "for one trace"),
            ([".", "--expectations", "gone"], "cannot read gone"),
            ([".", "--expectations", "empty"], "cannot read empty"),
            ([".", "--expectations", "a.urr"], "is not text"),
            ([".", "--junit", "empty"], "must name a regular file"),
            (["--junit", "a.urr", "."], "would replace"),
            (["--junit", "a.urr", "gone.urr"], "pass --force"),
        ]:
            done = self.replay(*arguments)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(message, done.stderr)
        self.assertEqual((self.folder / "a.urr").read_bytes(), (self.recorded / "one").read_bytes())

    def test_a_known_failure_passes_and_an_unexpected_pass_fails(self):
        self.add("chain", "t/chain.urr")
        known = f'chain, opencl, "{self.device["name"][2:9]}", diverged, bug 7\nold.urr, *, *\n'
        junit = ("t", "--junit", "out/junit.xml")
        report = self.judge(*junit, known=known, fault="skip-launch:2")
        self.assert_outcomes(report, 0, "known_failure diverged")
        self.assertEqual([entry["line"] for entry in report["unused_expectations"]], [2])
        self.assertIn("bug 7 (known:1)", self.junit()[0][1].get("message"))

        done = self.replay(*junit, "--expectations", "known")
        self.assertEqual(done.returncode, 1)
        self.assertIn("t/chain.urr: an unexpected pass, as known:1 lists it", done.stdout)
        self.assertIn('known:2: "old.urr" names no trace', done.stdout)
        self.assertEqual(self.junit()[0][1].get("type"), "unexpected_pass")

    def test_an_entry_holds_only_for_its_trace_backend_device_and_verdict(self):
        names = ["a", "b", "c", "d", "e/f", "g[1]"]
        for name in names:
            self.add("unread", f"t/{name}.urr")
        self.add("one", "t/h.urr")
        (self.folder / "t/i.urr").write_text("")
        known = """
            a, cuda, *
            b, opencl, no such device
            c, *, *, diverged|crashed
            other/d, *, *
            t\\e\\*.urr, *, *
            g[1], opencl,
            h, *, *, diverged|match, flaky
            i, *, *
        """
        self.assert_outcomes(
            self.judge("t", known=known),
            2,
            *["failed unchecked"] * 4,
            *["known_failure unchecked"] * 2,
            "passed match",
            "failed error",
        )

    def test_the_file_reads_the_same_however_it_was_saved(self):
        self.add("unread", "Été 1.urr")
        entry = f'Été 1.urr, opencl, "{self.device["name"]}", unchecked\n'
        text = f"trace, backend, device, verdicts\n# a comment\n{entry}"
        for saved in [
            text,
            "\ufeff" + entry,
            text.replace("\n", "\r\n"),
            text.replace("\n", "\n\n \t\n,,,\n"),
            text.upper(),
            text.replace(", ", ";").rstrip(),
            text.replace(", ", "\t").encode("utf-16"),
        ]:
            with self.subTest(saved):
                self.assert_outcomes(self.judge(".", known=saved), 0, "known_failure unchecked")

    def test_each_bad_line_is_named(self):
        self.add("one", "a.urr")
        lines = [
            "a, *, *",
            "",
            "a opencl *",
            "a, vulkan, *",
            "a, *, *, wrong",
            '"a, *, *',
            ", *, *",
        ]
        (self.folder / "known").write_text("\r\n".join(lines))
        done = self.replay(".", "--expectations", "known")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        for message in [
            'known:3: "a opencl *" has 1 field',
            'known:4: "vulkan" is no backend',
            'known:5: "wrong" is no verdict',
            "known:6: a quote is not closed",
            "known:7: it names no trace",
            "5 bad lines",
        ]:
            self.assertIn(message, done.stderr)

    def test_names_stay_text(self):
        names = {
            b"a <b> & \"c\" 'd' ]]> \xc3\xa9": "a <b> & \"c\" 'd' ]]> é",
            b"b\x01\n\x1b[2J": r"b\x01\x0a\x1b[2J",
            b"c\xff\xc3": r"c\xff\xc3",
            b"d\xed\xa0\x80\xe0\x80\x80": r"d\xed\xa0\x80\xe0\x80\x80",
            b"e\xef\xbf\xbf\xf4\x90\x80\x80": r"e\xef\xbf\xbf\xf4\x90\x80\x80",
        }
        for name in names:
            (self.folder / os.fsdecode(name + b".urr")).write_text("no trace")
        known = b"a*, *, *, error, <\x02\xfe&\n<\x03, *, *"
        self.judge(".", "--junit", "out/junit.xml", known=known)
        cases = self.junit()
        self.assertEqual([name for name, _ in cases], [f"./{name}.urr" for name in names.values()])
        self.assertIn(r"<\x02\xfe&", cases[0][1].get("message"))
        self.assertNotIn("\x1b", self.replay(".").stdout)


if __name__ == "__main__":
    unittest.main()
