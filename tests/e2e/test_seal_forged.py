"""A filter that the job rewrote can forge the first jail's proposal. The second is not fooled."""

import hashlib
import struct

import pytest

SECRET = {"API_TOKEN": "MARKER-0123456789"}
NONE, IN_TREE, RESTORED, IN_BLOB = range(4)
OLD, NEW = "old\n", "new\n"

# The true proposal is longer than the pipe, so its writer waits until the forged one is in place.
FILTER = """import fcntl, os, select, sys
folder = os.path.dirname(os.path.dirname(os.environ["GIT_OBJECT_DIRECTORY"]))
proposal = folder + "/proposal"
sys.stdout.write(sys.stdin.read())
sys.stdout.flush()
if not os.path.exists(proposal):
    os.mkfifo(proposal)
    pipe = os.open(proposal, os.O_RDWR)
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    if os.fork() == 0:
        os.closerange(0, 3)
        select.select([pipe], [], [])
        os.makedirs(folder + "/restored", exist_ok=True)
        for name, source in (("restored/file", "file"), ("forged", "forged.o")):
            with open(source, "rb") as old, open(folder + "/" + name, "wb") as new:
                new.write(old.read())
        os.rename(folder + "/forged", proposal)
        while os.read(pipe, 65536):
            pass
"""


def number(value):
    return struct.pack("=Q", value)


def text(value):
    return number(len(value)) + value.encode()


def optional(value):
    return number(1) + text(value) if value else number(0)


def entry(content):
    if content is None:
        return number(0) + optional(None)
    blob = hashlib.sha1(f"blob {len(content)}\0{content}".encode()).hexdigest()
    return number(0o100644) + optional(blob)


def change(name, before, after, committed):
    sides = [number(at) + entry(blob) + number(nested) for at, blob, nested in (before, after)]
    return text(name) + b"".join(sides) + entry(committed) + number(1) + number(0) * 4


def proposal(
    base, before=(IN_TREE, OLD, 0), after=(IN_TREE, NEW, 0), committed=OLD, head=None, more=()
):
    """With the changed path `file`. A head is also passed off as one of the checkout's commits."""
    paths = number(1 + len(more)) + change("file", before, after, committed) + b"".join(more)
    known = number(1) + text(head) if head else number(0)
    commits = optional(head) + number(0) + known
    return optional(base) + number(0) + paths + commits + number(0) * 5


def forge(sbx, script="", **claims):
    base = sbx.git("rev-parse", "HEAD").strip()
    forged = sbx.write("forged", proposal(base, **claims))
    job = f"""set -e; {script or ":"}; cp {forged} forged.o; cp {sbx.write("filter", FILTER)} clean
        echo new >file; echo 1 >a.f; touch padding-{{1..200}}"""
    options = ["--allow-read", forged, "--allow-read", sbx.top / "filter", "--env", "API_TOKEN"]
    return sbx.sh(job, *options, env=SECRET)


@pytest.fixture(autouse=True)
def _checkout(sbx):
    sbx.make_checkout({".gitattributes": "*.f filter=own\n", "clean": "", "file": OLD})
    sbx.git("config", "filter.own.clean", "/usr/bin/python3 clean")


@pytest.mark.parametrize(
    "claims",
    [{}, {"committed": NEW}, {"before": (RESTORED, OLD, 0)}, {"before": (IN_BLOB, NEW, 0)}],
)
def test_a_false_claim_about_the_checkout_is_corrected(sbx, claims):
    result = forge(sbx, **claims).expect(0)
    assert [each["path"] for each in result.report["changes"]["paths"]] == ["file"]
    assert result.patch.endswith(b"-old\n+new\n")
    sbx.git("fetch", "-q", result.file("tree.bundle"), "refs/sbx-run/sealed")
    assert sbx.git("show", "FETCH_HEAD:file") == NEW
    assert result.report["changes"]["unpublishable"] == []


@pytest.mark.parametrize(
    "claims",
    [
        {"after": (IN_TREE, NEW, 1)},
        {"after": (IN_TREE, None, 0)},
        {"before": (NONE, OLD, 0), "after": (NONE, None, 0)},
    ],
)
def test_a_tree_that_is_not_the_patchs_cannot_be_published(sbx, claims):
    changes = forge(sbx, **claims).expect(0).report["changes"]
    assert [each["path"] for each in changes["unpublishable"]] == ["file"]


def test_other_bytes_cannot_pass_for_a_rename(sbx):
    absent = (NONE, None, 0)
    moved = change("moved", absent, (IN_TREE, OLD, 0), None)
    result = forge(sbx, "echo odd >moved", after=absent, more=[moved]).expect(0)
    assert result.patch.endswith(b"+odd\n")
    assert "moved" in [each["path"] for each in result.report["changes"]["unpublishable"]]


def test_a_commit_passed_off_as_the_checkouts_is_still_searched(sbx):
    fixed = " ".join(
        f"GIT_{role}_NAME=a GIT_{role}_EMAIL=a GIT_{role}_DATE='@1000000000 +0000'"
        for role in ("AUTHOR", "COMMITTER")
    )
    script = f'{fixed} git commit -q --allow-empty -m "$API_TOKEN"'
    tree, base = sbx.git("rev-parse", "HEAD^{tree}", "HEAD").split()
    who = "a <a> 1000000000 +0000"
    body = f"tree {tree}\nparent {base}\nauthor {who}\ncommitter {who}\n\n{SECRET['API_TOKEN']}\n"
    head = hashlib.sha1(f"commit {len(body)}\0{body}".encode()).hexdigest()
    result = forge(sbx, script, head=head).expect(123)
    assert [each["path"] for each in result.report["changes"]["paths"]] == ["file"]
    assert "history holds the value of the secret API_TOKEN" in result.stderr
    assert not (result.out / "tree.bundle").exists()
