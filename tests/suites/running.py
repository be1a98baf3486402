"""Runs the built urr as a user would."""

import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ["URR_BUILD_DIR"])


def urr(*arguments, folder=None, fault=None):
    """`fault` is planted beneath the replay; see tests/faults."""
    planted = {"LD_PRELOAD": str(BUILD / "tests/liburr_faults.so"), "URR_TEST_FAULT": fault}
    return subprocess.run(
        [BUILD / "bin/urr", *arguments],
        cwd=folder,
        env=os.environ | (planted if fault else {}),
        capture_output=True,
        text=True,
        check=False,
    )


def record(case, trace):
    done = urr("record", "-o", trace, "--", BUILD / "tests/programs/ur_cases", case)
    assert "urr: recorded" in done.stderr, done.stderr
