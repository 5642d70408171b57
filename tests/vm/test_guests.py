"""Boots a guest for each group of tests that needs a machine of its own, and runs pytest in it."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SBX_TEST_BUILD", REPOSITORY / "build")).resolve()

# The two slow ones come first, so that each gets a worker of its own.
GUESTS = {
    "docker": ([], ["tests/vm/guest/containers.py"]),
    "systemd": (["--systemd"], ["tests/vm/guest/delegation.py"]),
    "cgroup v2": (
        [],
        ["tests/e2e/test_quota_cgroups.py", "tests/vm/guest/swap.py", "-k", "not java"],
    ),
}


def can_boot() -> bool:
    if platform.machine() != "x86_64" or not shutil.which("apt-cache"):
        return False
    kernel = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True)
    return bool(shutil.which("qemu-system-x86_64")) and b"Depends" in kernel.stdout


@pytest.mark.slow
@pytest.mark.parametrize("guest", GUESTS)
def test_in_a_guest(guest):
    if not can_boot():
        pytest.skip("needs Debian on x86-64, with qemu")
    options, files = GUESTS[guest]
    settings = [
        f"SBX_TEST_BUILD={BUILD}",
        f"PYTHONPATH={REPOSITORY}/tests/e2e",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
    ]
    command = ["env", *settings, "pytest", "-v", "--tb=short", "--durations=5", *files]
    result = subprocess.run(
        ["tests/vm/run-guest", *options, "--share", BUILD, "--timeout", "900", "--", *command],
        cwd=REPOSITORY,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    print(result.stdout)
    assert result.returncode == 0
    assert re.search(r"^=+ \d+ passed(, \d+ deselected)? in ", result.stdout, re.MULTILINE), (
        "a test was skipped"
    )
