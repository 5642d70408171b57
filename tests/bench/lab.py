"""Checkouts, a session and the instruments. Each is made when a row first asks for it."""

import re
import shlex
import socket
import subprocess
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from harness import REPOSITORY, Sandbox, need
from harness.isolation import ORDINARY, Isolation
from model_lab import ModelLab
from network_lab import CURL, NetworkLab
from stress_support import descendants
from tree_lab import TreeLab

Sampler = Callable[[], float]

# Started once for each command, so that a sample holds no cost of the harness.
STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
for _ in sys.stdin:
    start = time.perf_counter()
    pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
    _, status = os.waitpid(pid, 0)
    print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, flush=True)
"""


class Lab:
    def __init__(self, isolation: Isolation, sbx: Sandbox) -> None:
        self.isolation, self.sbx = isolation, sbx
        self.small = self._checkout("small", folders=1, files=10)

    def _checkout(self, name: str, folders: int, files: int) -> Path:
        top = self.sbx.mkdir(name)
        for folder in range(folders):
            (top / str(folder)).mkdir()
            for file in range(files):
                (top / f"{folder}/{file}").write_text(f"{file}\n")
        self.sbx.own(top)
        self.sbx.make_checkout({}, at=top)
        subprocess.run(["sync", "-f", top], check=True)
        return top

    @cached_property
    def ordinary(self) -> "Lab":
        """The lab of an ordinary user, whoever measures the other rows."""
        if self.sbx.user == ORDINARY:
            return self
        sbx = Sandbox(self.isolation, ORDINARY)
        self.sbx.cleanup.callback(sbx.close)
        return Lab(self.isolation, sbx)

    @cached_property
    def tree(self) -> TreeLab:
        return TreeLab(self.sbx)

    @cached_property
    def medium(self) -> Path:
        return self._checkout("medium", folders=50, files=100)

    @cached_property
    def large(self) -> Path:
        return self._checkout("large", folders=1000, files=100)

    @cached_property
    def project(self) -> Path:
        top = self.sbx.top / "project"
        subprocess.run(["git", "clone", "-q", "--no-hardlinks", REPOSITORY, top], check=True)
        self.sbx.own(top)
        return top

    @cached_property
    def session(self) -> str:
        return self.sbx.run("start", cwd=self.small).expect(0).stdout.strip()

    @cached_property
    def network(self) -> NetworkLab:
        return NetworkLab(self.sbx, self.small)

    @cached_property
    def model(self) -> ModelLab:
        return ModelLab(self.network)

    def _need_cgroups(self) -> None:
        if not self.sbx.cgroups:
            self.sbx.delegate_cgroup()

    def timed(
        self,
        program: str,
        *arguments: str,
        cwd: Path | None = None,
        quotas: bool = False,
        status: int = 0,
    ) -> Sampler:
        """Seconds from start to exit."""
        if quotas:
            self._need_cgroups()
        argv = [self.sbx.binary if program == "sbx-run" else need(program), *arguments]
        cwd = cwd or self.small
        ours, theirs = socket.socketpair()
        with ours, theirs:
            stopwatch = ours.makefile("rw")
            command = ["/usr/bin/python3", "-c", STOPWATCH, *argv]
            self.sbx.spawn_host(*command, cwd=cwd, stdin=theirs, stdout=theirs)

        def sample() -> float:
            print(file=stopwatch, flush=True)
            code, seconds = stopwatch.readline().split()
            assert int(code) == status, self.sbx.host(*argv, cwd=cwd)
            return float(seconds)

        return sample

    def largest_process(self, program: str, *arguments: str, cwd: Path) -> Sampler:
        """Its peak bytes. A child of Python would start at Python's size, so GNU time measures."""
        command = [need("time"), "--format=%M", program, *arguments]

        def sample() -> float:
            result = self.sbx.host(*command, cwd=cwd, stdout=subprocess.DEVNULL).expect(0)
            return float(result.stderr.split()[-1]) * 1024

        return sample

    def memory(self, field: str, options: list[str], *urls: str) -> Sampler:
        """MiB in all processes but the job's own, once it has fetched the URLs and is idle."""
        return self._memory_after([*CURL, *urls], field, options, {})

    def model_memory(self, requests: int) -> Sampler:
        """Bytes of PSS, likewise, after that many requests to a model."""
        model = self.model
        sample = self._memory_after(
            [*model.client, "many", str(requests)], "Pss", model.options, model.env
        )
        return lambda: sample() * 2**20

    def _memory_after(
        self, command: list[str], field: str, options: list[str], env: dict[str, str]
    ) -> Sampler:
        script = f"{shlex.join(command)} >/dev/null && echo idle && exec sleep 60"
        options = [*options, *self.network.grants, "--ca-cert", self.network.certificate]
        self._need_cgroups()

        def sample() -> float:
            job = self.sbx.spawn(*options, "-c", script, cwd=self.small, env=env)
            job.wait_for_output("idle")
            kibibytes = sum(
                int(re.search(rf"{field}: +(\d+)", (folder / "smaps_rollup").read_text())[1])
                for folder in (Path(f"/proc/{pid}") for pid in [job.pid, *descendants(job.pid)])
                if (folder / "comm").read_text().strip() not in ("sleep", "bash")
            )
            job.stop()
            return kibibytes / 1024

        return sample
