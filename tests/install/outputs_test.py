import os
import shlex
import signal
import stat
import time

from user import CASES, URR, UserTest, with_fault

SELECTION = ["run.urr", "--kernel", "add"]
# Each takes the output's name last. The first four replay the trace.
WRITERS = {
    "extract": ["extract", *SELECTION, "-o"],
    "save": ["replay", "run.urr", "--save"],
    "cpp": ["export", *SELECTION, "--format", "cpp", "-o"],
    "npy": ["export", *SELECTION, "--format", "npy", "-o"],
    "retarget": ["retarget", "run.urr", "--for", "cuda:sm_90", "-o"],
    "kernels": ["export", "run.urr", "--format", "kernels", "-o"],
    "perfetto": ["export", "run.urr", "--format", "perfetto", "-o"],
}
OF_ONE_FILE = ["extract", "save", "retarget", "perfetto"]


class Outputs(UserTest):
    def setUp(self):
        super().setUp()
        self.record()
        self.out = self.folder / "out"
        self.out.mkdir()

    def contents(self):
        return {
            str(path.relative_to(self.out)): path.is_file() and path.read_bytes()
            for path in self.out.rglob("*")
        }

    def small_disk(self):
        """How to start a script with mounts of its own, and what mounts `out` there."""
        # A real file system of two pages, which only these commands see. The old file takes one.
        mount = "mount -t tmpfs -o size=8k none out && printf precious > out/old"
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if self.start(*private, mount, status=None).returncode != 0:
            self.skipTest("this user may not make a mount namespace")
        return private, mount

    def test_only_force_replaces_a_file_and_only_its_owner_reads_the_new_one(self):
        for name in OF_ONE_FILE:
            with self.subTest(name):
                (self.out / "old").write_text("precious")
                (self.out / "old").chmod(0o666)
                self.assertIn(
                    "--force", self.start(URR, *WRITERS[name], "out/old", status=2).stderr
                )
                self.assertEqual(self.contents(), {"old": b"precious"})
                self.start("sh", "-c", 'umask 0; "$@" out/old --force', "sh", URR, *WRITERS[name])
                self.assertEqual(list(self.contents()), ["old"])
                self.assertNotEqual(self.contents()["old"], b"precious")
                self.assertEqual(stat.S_IMODE((self.out / "old").stat().st_mode), 0o600)

    def test_ctrl_c_leaves_what_was_there(self):
        (self.out / "old").write_text("precious")
        for name in list(WRITERS)[:4]:
            with self.subTest(name):
                words = [*WRITERS[name], "out/old" if name in OF_ONE_FILE else "out/new", "--force"]
                terminal = self.on_terminal(URR, *words, **with_fault("hang:4"))
                terminal.read(until="replaying" if name == "save" else "so it is replayed")
                while not list(self.out.rglob(".urr-*")):
                    self.assertIsNone(terminal.process.poll())
                    time.sleep(0.01)
                terminal.type("\x03")
                terminal.read()
                self.assertEqual(terminal.process.wait(), -signal.SIGINT)
                self.assertEqual(self.contents(), {"old": b"precious"})

    def test_a_full_disk_is_named_and_leaves_what_was_there(self):
        private, mount = self.small_disk()
        for name, words in WRITERS.items():
            with self.subTest(name):
                output = "out/old" if name in OF_ONE_FILE else "out/new"
                command = shlex.join([str(URR), *words, output, "--force"])
                fill = "echo > out/rest" if name in ("kernels", "perfetto") else ": > out/rest"
                script = f"{mount}; {fill}; {command} >&2; echo $? $(ls -A out) $(cat out/old)"
                done = self.start(*private, script)
                self.assertEqual(done.stdout, "2 old rest precious\n", done.stderr)
                self.assertIn("No space left on device", done.stderr)

    def test_a_folder_that_cannot_be_completed_is_put_back(self):
        (self.out / "README.md").write_text("precious")
        (self.out / "data").write_text("in the way of a subfolder")
        before = self.contents()
        done = self.start(URR, *WRITERS["cpp"], "out", "--force", status=2)
        self.assertIn("out/data/", done.stderr)
        self.assertEqual(self.contents(), before)
        # The other way round, so that the order in which files are moved does not matter.
        (self.out / "data").unlink()
        (self.out / "support.cpp").mkdir()
        before = self.contents()
        self.start(URR, *WRITERS["cpp"], "out", "--force", status=2)
        self.assertEqual(self.contents(), before)

    def test_no_message_lands_in_an_output_when_standard_streams_are_closed(self):
        for name in ("extract", "save"):
            with self.subTest(name):
                self.start("sh", "-c", '"$@" 2>&- <&-', "sh", URR, *WRITERS[name], name)
                self.assertTrue(self.report(URR, "info", name, "--verify")["verified"])
        self.start("sh", "-c", '"$@" >&-', "sh", URR, "info", "run.urr", status=2)
        # The recorded program finds them closed too.
        script = f"[ ! -e /proc/self/fd/0 ] && {shlex.quote(str(CASES))} chain_on_device_memory"
        self.start("sh", "-c", '"$@" <&-', "sh", URR, "record", "-o", "b", "--", "sh", "-c", script)

    def test_a_dash_is_not_taken_for_a_name(self):
        others = [["replay", "run.urr", option] for option in ("--times", "--junit")]
        for words in [*WRITERS.values(), *others, ["view", "run.urr", "--screenshot"]]:
            self.assertIn("./-", self.start(URR, *words, "-", status=2).stderr)
        self.start(URR, "record", "-o", "-", "--", "true", status=125)
        self.assertFalse((self.folder / "-").exists())

    def test_no_report_replaces_a_trace_that_the_command_needs(self):
        before = (self.folder / "run.urr").read_bytes()
        for words in (
            ["replay", "run.urr", "--times", "./run.urr"],
            ["replay", "run.urr", "--junit", "out/../run.urr"],
            ["replay", "run.urr", "--save", "out/both", "--times", "./out/both"],
            [*WRITERS["perfetto"], "run.urr"],
        ):
            self.assertIn("would replace", self.start(URR, *words, "--force", status=2).stderr)
        self.assertEqual((self.folder / "run.urr").read_bytes(), before)
        self.assertEqual(self.contents(), {})

    def test_a_file_that_cannot_be_written_costs_no_report_and_hides_no_divergence(self):
        private, mount = self.small_disk()
        words = [*private, f'{mount}; echo > out/rest; "$@"', "sh", URR, "replay", "run.urr"]
        for option in ("--times", "--junit"):
            for fault, status in (({}, 2), (with_fault("skip-launch"), 1)):
                report = self.report(*words, option, "out/new", status=status, **fault)
                self.assertEqual(report["status"], status)
                verdict = report.get("traces", [report])[0]["verdict"]
                self.assertEqual(verdict, "diverged" if fault else "match")

    def test_a_running_recording_is_not_replaced_and_tells_if_it_was_deleted(self):
        terminal = self.on_terminal(
            URR, "record", "-o", "out/live", "--wait", "0.1", "--", CASES, "hang_until_stopped"
        )
        while self.start(URR, "info", "out/live", status=None).returncode != 0:
            self.assertIsNone(terminal.process.poll())
            time.sleep(0.01)
        done = self.start(URR, *WRITERS["perfetto"], "out/live", "--force", status=2)
        self.assertIn("is writing", done.stderr)
        (self.out / "live").unlink()
        (self.folder / "stop").touch()
        self.assertIn("out/live was deleted", terminal.read())
        self.assertEqual(terminal.process.wait(), 125)

    def test_a_pipe_without_a_reader_does_not_hold_up_the_program(self):
        os.mkfifo(self.out / "pipe")
        words = ["record", "--force", "-o", "out/pipe", "--", CASES, "chain_on_device_memory"]
        self.assertIn("no process reads", self.start(URR, *words, status=125).stderr)

    def test_every_conversion_says_that_a_trace_is_cut(self):
        trace = self.folder / "run.urr"
        trace.write_bytes(trace.read_bytes()[:-20])
        for name, words in [*WRITERS.items(), ("view", ["view", "run.urr", "--screenshot"])]:
            if name != "save":
                self.assertIn("ends early", self.start(URR, *words, f"out/{name}").stderr, name)

    def test_two_traces_end_to_end_do_not_pass_for_one(self):
        trace = self.folder / "run.urr"
        trace.write_bytes(2 * trace.read_bytes())
        self.start(URR, "info", "run.urr", "--verify", status=2)

    def test_the_viewer_refuses_a_path_that_it_would_misread(self):
        name = os.fsdecode(b"out/\xe9.png")
        done = self.start(URR, "view", "run.urr", "--screenshot", name, status=2)
        self.assertIn("UTF-8", done.stderr)
        self.assertEqual(self.contents(), {})
