"""Where swap is on and the kernel does not count it, doctor and a run agree about memory."""

import pytest

from machine import shell, shell_json

# Since Linux 6.1 swapaccount=0 is ignored, so the one file that it took away is hidden.
UNCOUNTED = "strace -o /dev/null -P memory.swap.max -e inject=%%stat:error=ENOENT"
HERE = "cd /srv/empty;"
RUN = "sbx-run --memory 32M true"


@pytest.fixture(scope="module", autouse=True)
def _swap():
    shell("mkdir /srv/empty; cd /var/tmp; fallocate -l 8M swap; mkswap swap; swapon swap")
    yield
    shell("swapoff -a")


def test_swap_that_is_counted_is_no_obstacle():
    shell(f"{HERE} {RUN}")


def test_doctor_and_a_run_refuse_swap_that_is_not_counted():
    """From the root group, whose own files do not tell."""
    diagnosis = shell_json(f"{HERE} {UNCOUNTED} sbx-run doctor --json", 1)
    assert diagnosis["protections"]["memory"]["status"] != "enforced"
    (gap,) = diagnosis["gaps"]
    assert "does not count swap" in gap["cause"] and "swapaccount=1" in gap["fix"]
    refusal = shell(f"{HERE} {UNCOUNTED} {RUN}", 125)
    assert gap["cause"] in refusal and gap["fix"] in refusal
