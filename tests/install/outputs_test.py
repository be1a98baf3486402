import shlex
import signal
import stat
import time

from user import URR, UserTest, with_fault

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
        # A real file system of two pages, which only these commands see. The old file takes one.
        mount = "mount -t tmpfs -o size=8k none out && printf precious > out/old"
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if self.start(*private, mount, status=None).returncode != 0:
            self.skipTest("this user may not make a mount namespace")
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
