import re
import signal
import subprocess

from user import CASES, URR, UserTest, with_fault

COLOUR = r"\x1b\[\d+m"
LONG_WORK = {
    "replaying": ["replay", "run.urr"],
    "timing": ["bench", "run.urr", "--repeat", "1", "--warmup", "0"],
    "checking": ["check", "run.urr"],
    "comparing": ["diff", "run.urr", "run.urr"],
    "extracting": ["extract", "run.urr", "--kernel", "add", "-f", "-o", "cut.urr"],
    "exporting": ["export", "run.urr", "--format", "perfetto", "-f", "-o", "run.json"],
    "retargeting": ["retarget", "run.urr", "--for", "cuda:sm_90", "-f", "-o", "gpu.urr"],
    "finishing": ["record", "-f", "-o", "again.urr", "--", CASES, "chain_on_device_memory"],
}


def screen(written):
    """The lines that a terminal is left showing."""
    lines = []
    for line in re.sub(COLOUR, "", written).split("\r\n"):
        shown = ""
        for part in line.split("\r"):
            column = 0
            for index, text in enumerate(part.split("\x1b[K")):
                kept = shown[:column] if index else shown
                shown = kept[:column] + text + kept[column + len(text) :]
                column += len(text)
        lines.append(shown)
    return lines


class Terminal(UserTest):
    def setUp(self):
        super().setUp()
        self.record()

    def test_long_work_shows_progress_and_leaves_no_trace_of_it(self):
        for activity, words in LONG_WORK.items():
            with self.subTest(activity):
                written = self.on_terminal(URR, *words).read()
                self.assertRegex(written, rf"urr: {activity}[^\n]*\x1b\[K\r")
                piped = self.start(URR, *words)
                self.assertNotRegex(piped.stdout + piped.stderr, rf"\x1b|\r|{activity}|%$")
                # Times and sizes vary, and with them the order of the kernels.
                shapes = [
                    sorted(re.sub(r"[\d.]+( [mun]?s\b)?|\s", "", line) for line in lines)
                    for lines in [screen(written), (piped.stdout + piped.stderr).split("\n")]
                ]
                self.assertEqual(*shapes)

    def test_progress_moves_and_ctrl_c_still_ends_the_work(self):
        terminal = self.on_terminal(URR, "replay", "run.urr", **with_fault("hang:5"))
        while not re.search(r"replaying: [5-9]\d%", terminal.read(until="replaying")):
            terminal.written = b""
        terminal.type("\x03")
        self.assertEqual(terminal.process.wait(), -signal.SIGINT)

    def test_progress_fits_a_narrow_terminal_and_stays_out_of_the_results(self):
        streams = {"stdout": subprocess.PIPE}
        terminal = self.on_terminal(URR, "check", "run.urr", streams=streams, columns=10)
        self.assertEqual(terminal.read(), "urr: chec\x1b[K\r\x1b[K")
        self.assertRegex(terminal.process.communicate()[0], rb"^clean: [^\x1b]*$")

    def test_a_dumb_terminal_and_a_background_job_get_no_progress(self):
        self.assertNotIn("\x1b", self.on_terminal(URR, "check", "run.urr", TERM="dumb").read())
        behind = self.on_terminal("bash", "-mc", '"$0" check run.urr & wait', URR).read()
        self.assertIn("nothing found", behind)
        self.assertNotIn("checking", behind)

    def test_verdicts_and_errors_are_coloured_unless_no_color_is_set(self):
        for words, fault, coloured in [
            (["replay", "run.urr"], {}, "32mmatch"),
            (["replay", "run.urr"], with_fault("skip-launch"), "31mdiverged"),
            (["replay", "run.urr", "--device", "opencl:9"], {}, "33munsupported"),
            (["check", "run.urr"], {}, "32mclean"),
            (["diff", "run.urr", "run.urr"], {}, "32msame"),
            (["info", "absent.urr"], {}, "31murr:"),
            (["rewind"], {}, "31murr:"),
        ]:
            with self.subTest(words):
                written = self.on_terminal(URR, *words, NO_COLOR="", **fault).read()
                self.assertIn(f"\x1b[{coloured}\x1b[0m", written)
                written = self.on_terminal(URR, *words, NO_COLOR="1", **fault).read()
                self.assertIn(coloured[3:], written)
                self.assertNotRegex(written, COLOUR)
        self.assertNotRegex(self.on_terminal(URR, "check", "run.urr", "--json").read(), COLOUR)
