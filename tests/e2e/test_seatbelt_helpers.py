"""The profile of each jail of a real run that takes Linux for a Mac; see tests/tools/posing_mac.c.

Nothing enforces them here. The model judges them, and each file that the jail's programs opened.
"""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, need
from seatbelt_support import Profile, names, on_a_mac, parse, reviewed_rules

pytestmark = pytest.mark.slow

SANDBOX_EXEC = """#!/bin/sh
name={folder}/$(date +%s%N)
printf '%s\\0' "$@" >$name.arguments
while [ "$1" != -- ]; do shift; done
exec {strace} -D -f --seccomp-bpf -z -y -s 4096 -e trace=%file -o $name.calls "$@"
"""
OPENED = re.compile(r"\bopen(?:at2?)?\(.*?(O_RDONLY|O_WRONLY|O_RDWR)(\S*).* = \d+<(/[^>]*)>")
LOOKED_AT = re.compile(r'\b\w*(?:stat|access)\w*\((?:AT_FDCWD<[^>]*>, )?"(/[^"]*)"')
STARTED = re.compile(r'execve\("[^"]*/(sbx-(?!init)\w+)", \["[^"]*"(?:, "(\w+)")?')


class Jail:
    def __init__(self, arguments):
        flag, text, *words = arguments.read_text().split("\0")
        assert flag == "-p"
        parameters = dict(word[2:].split("=", 1) for word in words[: words.index("--")])
        self.profile = Profile(parse(text, parameters))
        self.calls = arguments.with_suffix(".calls").read_text()
        started = STARTED.search(self.calls)
        self.name = " ".join(filter(None, started.groups())) if started else "job"
        self.opened = OPENED.findall(self.calls)
        self.written = {Path(path) for mode, _, path in self.opened if mode != "O_RDONLY"}

    def reads(self, path):
        return self.profile.allows("file-read-data", on_a_mac(path))

    def writes(self, path):
        return self.profile.allows("file-write-data", on_a_mac(path))

    def would_be_refused(self, top):
        """Of what it did below `top`: the system's own files are not a Mac's."""
        uses = {("file-read-metadata", path) for path in LOOKED_AT.findall(self.calls)}
        for mode, flags, path in self.opened:
            operation = "file-read-data" if mode == "O_RDONLY" else "file-write-data"
            uses.add(("file-read-metadata" if "O_PATH" in flags else operation, path))
        return sorted(
            (operation, path)
            for operation, path in uses
            if Path(path).is_relative_to(top) and not self.profile.allows(operation, on_a_mac(path))
        )


@pytest.fixture
def on_mac(sbx):
    """Runs sbx-run, and returns its jails in the order of their start."""
    program = shutil.copy(BUILD / "tests/posing-mac", sbx.mkdir("mac"))
    shutil.copytree(sbx.binary.parent / "libexec", sbx.top / "mac/libexec")

    def run(name, *arguments):
        folder = sbx.mkdir(f"{name}-jails")
        script = SANDBOX_EXEC.format(folder=folder, strace=need("strace"))
        env = {"SANDBOX_EXEC": sbx.write(folder / "sandbox-exec", script, 0o755)}
        sbx.host(program, "--out", sbx.top / name, *arguments, env=env).expect(0)
        return [Jail(file) for file in sorted(folder.glob("*.arguments"))]

    return run


@pytest.mark.parametrize("credentials", ["strict", "standard"])
def test_sealing_and_resuming_get_what_they_use_and_no_more(sbx, on_mac, credentials):
    key = sbx.write(sbx.home / ".ssh/id_ed25519", "key")
    options = "--credentials", credentials, "--allow-domain", "a.test", "--artifact", "*.log"
    script = "touch one a.log; git add one; git commit -qm One"
    first = on_mac("first", *options, "--verify", "test -f one", "-c", script)
    second = on_mac("second", *options, "--resume", sbx.top / "first", "-c", "echo two >one")
    assert b"+two" in (sbx.top / "second/changes.patch").read_bytes()

    known = names(list(reviewed_rules()))
    for jail in first + second:
        assert jail.would_be_refused(sbx.top) == [], jail.name
        assert names(jail.profile.rules) <= known, jail.name
        assert not jail.reads(key), jail.name
        for path in (sbx.checkout / "README", sbx.checkout / ".git/config", sbx.top / "first/new"):
            assert not jail.writes(path), (jail.name, path)
        grants = names([rule for rule in jail.profile.rules if rule[0] == "allow"])
        assert jail.name == "job" or not grants & {"ip", "tcp"}, jail.name
        assert not jail.profile.allows("network-outbound", on_a_mac(sbx.top / "socket"))
    assert any("tcp" in names(jail.profile.rules) for jail in second)

    last = {jail.name: jail for jail in second}
    collect, seal, resume = last["sbx-patch collect"], last["sbx-patch seal"], last["sbx-resume"]
    (work,) = {path for path in last["job"].written if path.name == "one"}
    (patch,) = {path for path in seal.written if path.name == "changes.patch"}
    proposal = {path for path in collect.written if path.is_relative_to(sbx.top)}
    assert collect.reads(work) and not collect.writes(work) and not seal.writes(work)
    assert not collect.reads(patch) and not collect.writes(patch)
    assert proposal and all(seal.reads(path) and not seal.writes(path) for path in proposal)
    assert resume.reads(sbx.top / "first/changes.patch") and resume.writes(work)
