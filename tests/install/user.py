"""What these tests start from: a folder with an awkward name, and a plain environment."""

import contextlib
import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["URR_BUILD"])
RUNTIME = Path(os.environ["URR_RUNTIME"])
URR = BUILD / "bin/urr"
CASES = BUILD / "tests/programs/ur_cases"
# What a user has after oneAPI's setvars.sh.
ONEAPI = {
    "LD_LIBRARY_PATH": str(RUNTIME),
    "OCL_ICD_VENDORS": str(RUNTIME.parent / "etc/OpenCL/vendors"),
}


def with_fault(name):
    """The stand-in driver of tests/faults."""
    return {"LD_PRELOAD": str(BUILD / "tests/liburr_faults.so"), "URR_TEST_FAULT": name}


class Terminal:
    """A command whose controlling terminal is a pseudo-terminal."""

    def __init__(self, command, environment, folder, columns=200, **streams):
        self.keys, line = pty.openpty()
        fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            env=environment,
            cwd=folder,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **{"stdin": line, "stdout": line, "stderr": line} | streams,
        )
        os.close(line)
        self.written = b""

    def type(self, keys):
        os.write(self.keys, keys.encode())

    def read(self, until=None):
        """All that was written so far, once that has the text or the command has ended."""
        with contextlib.suppress(OSError):
            while until is None or until.encode() not in self.written:
                if not select.select([self.keys], [], [], 120)[0]:
                    raise AssertionError(f"nothing more came after {self.written}")
                self.written += os.read(self.keys, 65536)
        return self.written.decode(errors="replace")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keys)


class UserTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="urr été à ")))
        self.plain = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "URR_TRANSLATION_CACHE": "off",
        }

    def start(self, *command, status=0, **environment):
        done = subprocess.run(
            command, cwd=self.folder, env=self.plain | environment, capture_output=True, text=True
        )
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}{done.stderr}")
        return done

    def report(self, *command, **options):
        return json.loads(self.start(*command, "--json", **options).stdout)

    def on_terminal(self, *command, streams=None, columns=200, **environment):
        terminal = Terminal(
            command, self.plain | environment, self.folder, columns, **streams or {}
        )
        self.addCleanup(terminal.close)
        return terminal

    def record(self, case="chain_on_device_memory"):
        self.start(URR, "record", "-o", "run.urr", "--", CASES, case)

    def shell(self, name):
        if "URR_TEST_SHELLS" not in os.environ:
            self.skipTest("URR_TEST_SHELLS must name a prefix with zsh and fish")
        return Path(os.environ["URR_TEST_SHELLS"], "bin", name)
