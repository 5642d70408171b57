"""A run succeeds only if its result holds all of the job's work, and never a known secret."""

from pathlib import Path

import pytest

from harness import wait_for
from patch_support import changed, each_mode, twin, withheld

SECRET = {"API_TOKEN": "MARKER-0123456789"}
PASSED = ["--env", "API_TOKEN"]


def bundled(sbx, bundle):
    """Every object that a bundle brings, and its refs' names."""
    copy = twin(sbx)
    names = sbx.git("bundle", "unbundle", bundle, cwd=copy)
    dump = sbx.host("git", "cat-file", "--batch-all-objects", "--batch", cwd=copy).expect(0)
    return names.encode() + dump.stdout_bytes


@each_mode
@pytest.mark.parametrize(
    ("command", "named", "finish"),
    [
        ("git merge side", "a merge", "git commit -qam Merged"),
        ("git rebase side", "a rebase", "git add -A; GIT_EDITOR=true git rebase --continue"),
        ("git cherry-pick side", "a cherry-pick", "git commit -qam Picked"),
        (
            "git checkout -q side~ .; git stash -q; git checkout side; git stash pop",
            "a merge of README",
            "git add -A",
        ),
    ],
)
def test_a_job_that_ends_in_a_conflict_is_rejected(sbx, mode, command, named, finish):
    for branch in ("side", "main"):
        sbx.git("checkout", "-qB", branch, "main")
        sbx.write(sbx.checkout / "README", f"{branch}\n")
        sbx.git("commit", "-qam", branch)
    result = sbx.sh(f"{command} || true", *mode).expect(123)
    assert f"the job ended in the middle of {named}" in result.stderr
    assert b"+<<<<<<<" in result.patch
    sbx.sh(f"{command}; echo both >README; {finish}", *mode).expect(0)


def test_a_job_that_ends_with_commits_left_to_pick_is_rejected(sbx):
    for branch, name in (("side", "README"), ("side", "second"), ("main", "README")):
        sbx.git("checkout", "-qB", branch, "main" if name == "README" else "side")
        sbx.write(sbx.checkout / name, f"{branch}\n")
        sbx.git("add", name)
        sbx.git("commit", "-qm", branch)
    script = "git cherry-pick main..side; echo both >README; git commit -qam Picked"
    assert "in the middle of a series of cherry-picks" in sbx.sh(script).expect(123).stderr
    assert "second" in changed(sbx.sh(f"{script}; git cherry-pick --continue").expect(0))


@each_mode
def test_work_that_no_rule_of_the_callers_withholds_rejects_the_run(sbx, mode):
    sbx.make_checkout({".npmrc": "//r.test/:_authToken=made-up-0123456789\n", "README": "1\n"})
    edit = "echo 2 >README; echo legacy-peer-deps=true >>.npmrc"
    result = sbx.sh(edit, *mode).expect(123)
    assert "the patch lacks the job's change to .npmrc" in result.stderr
    assert changed(result) == {"README"}
    assert changed(sbx.sh(edit, *mode, "--allow-read", ".npmrc").expect(0)) == {".npmrc", "README"}
    sbx.sh(f"{edit} || true", *mode, "--deny-write", ".npmrc").expect(0)
    sbx.sh("echo 2 >README; touch .npmrc; git add -A; git commit -qm All", *mode).expect(0)

    assert "larger than 1 GiB" in sbx.sh("truncate -s 1100M model", *mode).expect(123).stderr
    assert "a repository that the job made" in sbx.sh("git init -q inner", *mode).expect(123).stderr
    assert withheld(sbx.sh("mkfifo pipe", *mode).expect(0)) == {"pipe": "it is a FIFO"}


WORK = "echo WORK >>README"
PLACES = {
    "the stash": f"{WORK}; git stash -q",
    "the stash (entry 1)": f"{WORK}; git stash -q; echo later >README; git stash -q",
    "the branch side": f"git switch -qc side; {WORK}; git commit -qam Work; git switch -q main",
    "the tag v2": f"git switch -qd; {WORK}; git commit -qam Work; git tag -m 2 v2; git switch -",
    "the worktree temporary": f'git worktree add -qd "$TMPDIR/temporary"; (cd "$_"; {WORK})',
    "the worktree at-home": f"git worktree add -qd ~/at-home; (cd ~/at-home; {WORK})",
    "the worktree nested": f"git worktree add -qd nested; (cd $_; {WORK}; git commit -qam Work)",
}


@each_mode
@pytest.mark.parametrize("place", PLACES)
def test_work_beside_the_tree_is_bundled_and_named(sbx, mode, place):
    alone = sbx.sh(PLACES[place], *mode).expect(123)
    assert "the job changed nothing in the tree, and left its work in the " in alone.stderr
    beside = sbx.sh(f"{PLACES[place]}; touch new", *mode).expect(0)
    assert changed(beside) == {"new"}
    for result in (alone, beside):
        kept = result.report["changes"]["side_work"]
        (ref,) = [work["ref"] for work in kept if work["place"].endswith(place.split()[-1])]
        sbx.git("fetch", "-q", result.file("commits.bundle"), ref)
        assert sbx.git("show", "FETCH_HEAD:README") == "hello\nWORK\n"


@each_mode
def test_refs_that_hold_no_work_of_the_jobs_do_not_reject_it(sbx, mode):
    sbx.write(sbx.checkout / "README", "older\n")
    sbx.git("stash", "-q")
    sbx.write(sbx.checkout / "README", "mine\n")
    script = """set -e; git stash -q; git stash apply -q; git branch backup; git tag here
        git worktree add -qd "$TMPDIR/clean"; git pack-refs --all"""
    assert sbx.sh(script, *mode).expect(0).report["changes"]["side_work"] == []


@pytest.mark.parametrize(
    ("leak", "in_patch"),
    [
        ('echo "$API_TOKEN" >file; git add file; git commit -qm File', True),
        ('touch "x-$API_TOKEN"', True),
        ('git commit -q --allow-empty -m "$API_TOKEN"', False),
        ('git switch -qc "$API_TOKEN"; git commit -q --allow-empty -m Empty', False),
        ('echo "$API_TOKEN" >README; git stash -q', False),
    ],
)
@pytest.mark.parametrize("killed", [False, True])
def test_a_known_secret_stays_in_the_state_folder(sbx, leak, in_patch, killed):
    script = f"{leak}; echo work >work"
    job = sbx.spawn(*PASSED, "-c", script + "; echo ready; sleep 60" * killed, env=SECRET)
    if killed:
        job.wait_for_output("ready")
        job.signal(9)
        job.wait()
        wait_for(lambda: not sbx.processes(), "the end of the job")
        sbx.run("gc").expect(0)
    result = job.wait().expect(-9 if killed else 123)
    changes = result.report["changes"]
    assert (changes["secrets"], changes["tree"]) == (["API_TOKEN"], None)
    assert "secret API_TOKEN" in result.text("summary.md")
    assert (b"[redacted]" in result.patch) == changes["redacted"] == in_patch
    assert b"+work" in result.patch
    for file in result.out.iterdir():
        assert b"MARKER" not in (
            bundled(sbx, file) if file.suffix == ".bundle" else file.read_bytes()
        )

    kept = Path(changes["kept_in"])
    assert kept.is_relative_to(sbx.state)
    sbx.run("gc").expect(0)
    untouched = (kept / "changes.patch").read_bytes()
    assert b"MARKER" in (untouched if in_patch else bundled(sbx, kept / "commits.bundle"))


def test_a_secret_that_only_the_blob_shows_is_found(sbx):
    sbx.make_checkout({".gitattributes": "*.txt working-tree-encoding=UTF-16LE\n"})
    script = 'echo "{}" | iconv -t UTF-16LE >a.txt'
    result = sbx.sh(script.format("$API_TOKEN"), *PASSED, env=SECRET).expect(123)
    assert "the secret API_TOKEN, in a.txt" in result.stderr
    assert not (result.out / "tree.bundle").exists()
    sbx.sh(script.format("plain"), *PASSED, env=SECRET).expect(0)


def test_a_value_that_the_repository_holds_is_no_secret_to_the_rule(sbx):
    script = 'sed -i s/15/16/ compose.yml; echo "$API_TOKEN" >copy; git add -A; git commit -qm Up'
    sbx.make_checkout({"compose.yml": "image: 15\npassword: other\n"})
    assert "API_TOKEN" in sbx.sh(script, *PASSED, env=SECRET).expect(123).stderr
    for git in (True, False):
        sbx.make_checkout({"compose.yml": f"image: 15\npassword: {SECRET['API_TOKEN']}\n"}, git=git)
        result = sbx.sh(script if git else script.split("; git")[0], *PASSED, env=SECRET).expect(0)
        assert changed(result) == {"compose.yml", "copy"}


def test_a_secret_in_the_callers_file_is_not_held_against_the_job(sbx):
    sbx.write(sbx.checkout / "notes", f"token: {SECRET['API_TOKEN']}\n")
    for script in ("touch new; git add -A; git commit -qm All", "git clean -qf; touch new"):
        result = sbx.sh(script, env=SECRET).expect(0)
        assert changed(result) == {"new"}
        assert b"MARKER" not in bundled(sbx, result.file("tree.bundle"))
    assert "API_TOKEN, in notes" in sbx.sh("echo more >>notes", env=SECRET).expect(123).stderr


def test_refs_with_ambiguous_names_are_bundled(sbx):
    script = f"""set -e; git switch -qc side; {WORK}; git commit -qam Side; git switch -q main
        echo main >README; git commit -qam Main
        git update-ref refs/tags/HEAD main~; git update-ref refs/heads/refs/heads/side main"""
    bundle = sbx.sh(script).expect(0).file("commits.bundle")
    sbx.git("bundle", "verify", bundle)
    tips = [line.split() for line in sbx.git("bundle", "unbundle", bundle).splitlines()]
    subjects = {name: sbx.git("log", "-1", "--format=%s", id).strip() for id, name in tips}
    assert subjects["HEAD"] == subjects["refs/heads/refs/heads/side"] == "Main"
    assert subjects["refs/heads/side"] == "Side"
