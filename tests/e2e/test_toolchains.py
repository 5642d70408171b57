"""Real tools do real work in every mode, whatever an earlier step left and wherever they lie."""

import itertools
import os
import re
from pathlib import Path

import pytest

from harness import REPOSITORY, snapshot
from session_support import BACKENDS, on_every_backend
from toolchain_support import CASES, PATIENCE, STATES, TOOLS, USERS, Registries, sample

SAMPLE = sample(seed=1)
CHOSEN = CASES if os.environ.get("SBX_TEST_MATRIX") else SAMPLE


def give_account_its_home(sbx):
    """As on a real machine. Java takes its home from there."""
    account = rf"^([^:]*:[^:]*:{sbx.user.uid}:[^:]*:[^:]*):[^:]*"
    accounts = Path("/etc/passwd").read_text()
    sbx.supply("/etc/passwd", re.sub(account, rf"\1:{sbx.home}", accounts, flags=re.MULTILINE))


def place_toolchain(sbx, tool, place):
    """A tool cache comes with the tool's folders outside the home, as in the official images."""
    if place == "usr":
        return
    prefix = sbx.home / "tools/toolchain-1"
    if place == "tool-cache":
        sbx.env["RUNNER_TOOL_CACHE"] = str(sbx.mkdir("toolcache"))
        sbx.env |= {name: str(sbx.mkdir(f"folders/{name}")) for name in tool.folders}
        prefix = sbx.top / "toolcache/toolchain/1/x64"
    tool.install(sbx, prefix)
    sbx.env["PATH"] = f"{prefix}/bin:{sbx.env['PATH']}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "case, user", [pytest.param(c, c.user, id="-".join(c)) for c in CHOSEN], indirect=["user"]
)
def test_a_tool_works_as_outside_and_leaves_the_host_alone(sbx, case):
    tool, registries, cold = TOOLS[case.tool], Registries(sbx), case.state == "cold"
    give_account_its_home(sbx)
    place_toolchain(sbx, tool, case.place)
    tool.prepare(sbx, registries)
    script = f"exec 2>&1; {tool.build}"

    def check(result):
        assert "built 42" in result.stdout, repr(result)
        assert tool.missed_cache(registries, result) == cold, repr(result)

    if not cold:
        registries.outside(script)
    if case.state == "warm":
        sbx.git("clean", "-qdffx")
    kept = [sbx.home, sbx.mkdir("folders"), sbx.checkout]
    before = [snapshot(folder, skip=["tools"]) for folder in kept]
    grant = tool.grant if cold or tool.asks_when_warm else ()
    for backend, options in BACKENDS.items():
        registries.downloads.clear()
        result = sbx.sh(script, *grant, *options, timeout=PATIENCE)
        if tool.unmovable and (case.state, backend) == ("built", "landlock"):
            assert tool.unmovable in result.expect(1).stdout
            result = sbx.sh(f"rm -r build; {script}", *grant, *options, timeout=PATIENCE)
        check(result.expect(0))
        assert (result.report["backend"], result.patch) == (backend, b"")
    assert [snapshot(folder, skip=["tools"]) for folder in kept] == before
    check(registries.outside(script))


def test_the_manual_has_a_row_for_each_tool_and_the_sample_a_case():
    page = (
        (REPOSITORY / "docs/compatibility.md").read_text().partition("\n## ")[2].split("\n## ")[0]
    )
    rows = re.findall(r"^\| `(\S+)` \|.*" + r"\| (.*) " * 2 + r"\|$", page, re.MULTILINE)
    assert rows == [
        (name, f"`{' '.join(tool.grant)}`", "yes" if tool.asks_when_warm else "no")
        for name, tool in TOOLS.items()
    ]
    exceptions = re.findall(r"The exception is `(\S+)`", page)
    assert exceptions == [name for name, tool in TOOLS.items() if tool.unmovable]
    assert f"{len(CASES)} cases" in page and f"{len(SAMPLE)} of them" in page
    assert {case.tool for case in SAMPLE} == set(TOOLS)
    assert {(case.state, case.user) for case in SAMPLE} == set(itertools.product(STATES, USERS))


NSS_READER = """
import os, re, sqlite3, ssl
modules = open(os.path.expanduser("~/.pki/nssdb/pkcs11.txt")).read()
folder = re.search("configdir='sql:(.*?)'", modules)[1]
store = sqlite3.connect(f"file:{folder}/cert9.db?mode=ro", uri=True)
assert store.execute("pragma integrity_check").fetchall() == [("ok",)]
(certificate,), (nothing,) = store.execute("select a11 from nssPublic order by id")
assert ssl.DER_cert_to_PEM_cert(certificate) == open(os.environ["NODE_EXTRA_CA_CERTS"]).read()
"""


@on_every_backend
def test_each_stage_finds_its_ca_where_chromium_looks(sbx, backend):
    sbx.make_checkout({"read.py": NSS_READER})
    read = "python3 read.py"
    stages = "--setup", read, "--verify", read, "--allow-domain", "good.test"
    sbx.sh(f"{read} && touch new", *stages, *backend).expect(0)
    assert not (sbx.home / ".pki").exists()
    sbx.sh("test ! -e ~/.pki", *backend).expect(0)
