"""Jobs that use a known amount of something, and hosts with and without cgroups."""

import contextlib
import os
from pathlib import Path

from harness import REPOSITORY, wait_for

MIB = 1 << 20
CGROUP_TOP = Path("/sys/fs/cgroup")
SUITE = REPOSITORY / "tests/confinement"

# `hold N` keeps N MiB in one dd, whose pid it adds to $held, and returns once that is full or dead.
HOLD = """
hold() {
  local pipe
  exec {pipe}< <(exec dd if=/dev/zero bs=$1M count=1 2>/dev/null)
  held="$held $!"
  head -c 1 <&$pipe >/dev/null
}
"""


def spin(count, seconds):
    spinner = f"(SECONDS=0; while ((SECONDS < {seconds})); do :; done)"
    return f"for _ in $(seq {count}); do {spinner} & done; wait"


def hide_cgroups(sbx):
    """As in a container that has none: only the watchdog is left."""
    sbx.bind(sbx.mkdir("no-cgroups"), CGROUP_TOP)


def groups_below(parents):
    return [Path(folder) for top in parents for folder, _, _ in os.walk(top) if Path(folder) != top]


def samplers(job):
    """The children of sbx-run that have not executed another program."""

    def found():
        pids = []
        for pid in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "sbx-sampler\n":
                    pids.append(int(pid))
        return pids

    return wait_for(found, "the sampler")


def documented(environment):
    """That row of the manual's table of environments, by column."""
    lines = (REPOSITORY / "docs/containers.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    header = next(row for row in rows if row[:2] == ["Environment", "backend"])
    (row,) = (row for row in rows if row[:1] == [environment])
    return dict(zip(header, row, strict=True))


def assert_as_documented(environment, verdict):
    assert verdict["failures"] == [], verdict
    found = {name: claim["status"] for name, claim in verdict["protections"].items()}
    found |= {"Environment": environment, "backend": verdict["backend"]}
    assert found == documented(environment), verdict
