import re
import shutil

from user import BUILD, URR, UserTest

SHARE = BUILD / "share"
# What is typed before Tab, and the line that it becomes.
COMPLETIONS = {
    "urr reco": "urr record",
    "urr replay --sched": "urr replay --schedule",
    "urr replay --schedule se": "urr replay --schedule serial",
    "urr replay --schedule=se": "urr replay --schedule=serial",
    "urr replay --adapter bu": "urr replay --adapter builtin",
    "urr replay --device openc": "urr replay --device opencl:0",
    "urr replay --device opencl:": "urr replay --device opencl:0",
    "urr replay -d opencl:0 my": "urr replay -d opencl:0 my run.urr",
    "urr diff a.urr my": "urr diff a.urr my run.urr",
    "urr bench a.urr --baseline not": "urr bench a.urr --baseline notes.json",
    "urr record -o a.urr -- urr-transl": "urr record -o a.urr -- urr-translate",
}


class Manuals(UserTest):
    def setUp(self):
        super().setUp()
        self.plain["PATH"] = f"{URR.parent}:{self.plain['PATH']}"
        for name in ["my run.urr", "my notes.txt", "notes.json"]:
            (self.folder / name).touch()

    def options_in_help(self):
        listed = self.start(URR, "--help").stdout.split("SUBCOMMANDS:")[1]
        commands = re.findall(r"^  (\w+) ", listed, re.MULTILINE)
        self.assertLessEqual({"record", "doctor"}, set(commands))
        pattern = re.compile(r"^ {1,10}(?:-\w, +)?(--[\w-]+)", re.MULTILINE)
        return {
            command: set(pattern.findall(self.start(URR, command, "--help").stdout))
            for command in commands
        }

    def test_each_command_has_a_man_page_with_its_options(self):
        first = (SHARE / "man/man1/urr.1").read_text()
        for command, options in self.options_in_help().items():
            self.assertIn(f"urr\\-{command} (1)", first)
            page = (SHARE / f"man/man1/urr-{command}.1").read_text().replace("\\-", "-")
            self.assertEqual(set(re.findall(r"\\fB(--[\w-]+)", page)), options)

    def test_the_pages_typeset_without_a_warning(self):
        if not shutil.which("groff", path=self.plain["PATH"]):
            self.skipTest("groff is not installed")
        for page in SHARE.glob("man/man1/*"):
            done = self.start("groff", "-man", "-ww", "-Tascii", "-P-cbu", page)
            self.assertEqual(done.stderr, "")
            self.assertRegex(done.stdout, r"NAME\s+urr\S* - \w+")

    def check_completions(self, *shell, setup):
        """The function urr shows what it is given, and so stands in for the program."""
        terminal = self.on_terminal(*shell)
        terminal.type(f"{setup}; urr() {{ printf '<%s>\\n' \"urr $*\"; }}; echo RE''ADY\n")
        terminal.read(until="READY")
        for typed, completed in COMPLETIONS.items():
            terminal.written = b""
            terminal.type(f"{typed}\t\necho DO''NE\n")
            self.assertIn(f"<{completed}>", terminal.read(until="DONE"))

    def test_bash_completes(self):
        script = SHARE / "bash-completion/completions/urr"
        self.check_completions("bash", "--norc", "-i", setup=f"source '{script}'")
        offer = 'source "$0"; COMP_WORDS=(urr "$1" --); COMP_CWORD=2; _urr; echo "${COMPREPLY[@]}"'
        for command, options in self.options_in_help().items():
            offered = self.start("bash", "-c", offer, script, command).stdout
            self.assertEqual(set(offered.split()), options)

    def test_zsh_completes(self):
        setup = f"fpath+=('{SHARE}/zsh/site-functions'); autoload compinit; compinit -u -D"
        self.check_completions(self.shell("zsh"), "-f", "-i", setup=setup)

    def test_fish_completes(self):
        def offered(line):
            script = SHARE / "fish/vendor_completions.d/urr.fish"
            source = "source $argv[1]; complete -C $argv[2]"
            done = self.start(self.shell("fish"), "--no-config", "-c", source, script, line)
            self.assertEqual(done.stderr, "")
            return [line.split("\t")[0] for line in done.stdout.splitlines()]

        self.assertEqual(offered("urr reco")[0], "record")
        self.assertEqual(offered("urr replay --schedule se")[0], "serial")
        self.assertEqual(offered("urr replay --device openc"), ["opencl:0"])
        self.assertEqual(offered("urr info my")[0], "my run.urr")
        self.assertEqual(set(offered("urr export --")), self.options_in_help()["export"])
