"""No work is lost to a rename, a full disk or an odd checkout."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.isolation import STARTED_BY_ROOT, mount, unmount
from workspace_support import COPY, LANDLOCK, OVERLAY, check, every_renaming_kind, patched


@pytest.mark.both_users
def test_a_renamed_folder_is_the_same_folder_and_takes_no_room(sbx):
    sbx.make_checkout({"src/a": "a\n", ".gitignore": "big\n"})
    sbx.write(sbx.checkout / "src/big", bytes(3 << 20))
    script = "cd src; mv ../src ../lib; echo new >b; test -e ../lib/big"
    result = check(sbx, script, "--disk", "2M")
    assert patched(result) == {"src/a", "lib/a", "lib/b"}
    assert result.report["workspace"] == ("overlay" if sbx.user.uid == 0 else "copy")


@pytest.mark.both_users
def test_a_moved_file_takes_no_room_but_a_copied_or_grown_one_does(sbx):
    sbx.make_checkout({"small": "a", ".gitignore": "*.bin\n"})
    sbx.write(sbx.checkout / "old.bin", b"x" * (3 << 20))
    check(sbx, "mv old.bin new.bin", "--disk", "2M")
    for script in (
        "cp -p old.bin new.bin",
        "cat old.bin >small; touch -r old.bin small; mv old.bin new.bin",
    ):
        assert sbx.sh(script, "--disk", "2M").report["outcome"] == "out_of_disk"


@pytest.mark.as_user
def test_an_ordinary_user_who_asks_for_an_overlay_is_told_what_it_cannot_do(sbx):
    result = check(sbx, "refused PINNED 'git mv src lib'; mv src lib", *OVERLAY)
    assert "only root's overlay can rename a folder" in result.stderr
    assert patched(result) == {"src/main.c", "lib/main.c"}
    assert "only root's overlay" not in check(sbx, "git mv src lib").stderr
    assert "a folder that it started with" in sbx.sh("git mv src lib", *OVERLAY).expect(128).stderr


@pytest.mark.parametrize("kind", [(), LANDLOCK], ids=["default", "landlock"])
@pytest.mark.parametrize("junk", ["$TMPDIR/junk", "~/junk", "build"])
def test_a_job_that_fills_the_disk_gets_its_patch(sbx, kind, junk):
    sbx.make_checkout({"README": "a\n", ".gitignore": "build\n"})
    disk = sbx.tmpfs("disk")
    if kind and "TMPDIR" in junk:
        junk = "$GIT_CONFIG_SYSTEM.junk"  # $TMPDIR itself is on another disk
    work = "echo work" if junk == "build" else "head -c 2200000 /dev/urandom | base64"
    script = f"{work} >>README; head -c 32M /dev/zero >{junk}"
    if junk != "build":
        disk = sbx.tmpfs("larger", "30m")
    result = sbx.sh(script, "--state-dir", disk / "state", *kind).expect(1)
    assert "No space left" in result.stderr
    assert patched(result) == {"README"}
    assert list((disk / "state/runs").iterdir()) == []


def test_a_patch_that_the_reserve_cannot_hold_is_made_once_the_named_folder_has_room(sbx):
    sbx.make_checkout({".gitignore": "build\n"})
    state = "--state-dir", sbx.tmpfs("disk", "40m") / "state"
    result = sbx.sh("head -c 3M /dev/urandom >work; head -c 99M /dev/zero >build", *state)
    result.expect(125)
    assert shutil.disk_usage(state[1]).free > 1 << 20
    folder = re.search("remove the job's build output from (.*)", result.stderr)[1]
    Path(folder, "build").unlink()
    sbx.run("gc", *state).expect(0)
    assert "b/work" in (result.out / "changes.patch").read_text()


@pytest.mark.parametrize("first", ["gc", "run"])
def test_a_killed_job_that_filled_the_disk_blocks_neither_gc_nor_the_next_run(sbx, first):
    state = "--state-dir", sbx.tmpfs("disk") / "state"
    script = "echo work >>README; head -c 32M /dev/zero >/tmp/junk; echo ready; exec sleep 60"
    job = sbx.spawn(*state, "-c", script)
    job.wait_for_output("ready")
    job.process.send_signal(signal.SIGKILL)
    result = job.wait()
    if first == "run":
        assert patched(check(sbx, "echo >new", *state)) == {"new"}
    sbx.run("gc", *state).expect(0)
    assert patched(result) == {"README"}


@every_renaming_kind
def test_a_state_folder_that_vanishes_is_an_error(sbx, kind):
    gate = sbx.mkdir("gate")
    script = f"echo work >>README; echo ready; until [ -e {gate}/open ]; do sleep 0.02; done"
    job = sbx.spawn("--allow-read", gate, *kind, "-c", script)
    job.wait_for_output("ready")
    for path in sbx.state.glob("runs/*/workspace/*"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(exist_ok=True)
        elif path.name != "short":
            path.unlink()
    (gate / "open").touch()
    assert "was removed during the run" in job.wait().expect(125).stderr
    for link in sbx.state.glob("runs/*/workspace/short"):
        shutil.rmtree(link.resolve())


def stack_overlays(sbx, count):
    top = sbx.mkdir("layers/0")
    for number in range(1, count + 1):
        upper, work, merged = (sbx.mkdir(f"layers/{number}{end}") for end in ("u", "w", ""))
        mount("test", merged, "overlay", options=f"lowerdir={top},upperdir={upper},workdir={work}")
        sbx.cleanup.callback(unmount, merged)
        top = merged
    return top


@pytest.mark.skipif(not STARTED_BY_ROOT, reason="needs root")
@pytest.mark.both_users
@pytest.mark.parametrize("depth", [1, 2])
def test_a_checkout_and_a_home_may_lie_on_overlays(sbx, depth):
    top = stack_overlays(sbx, depth)
    sbx.env["HOME"] = str(sbx.write(top / "home/.cache/tool/old", "warm").parents[2])
    sbx.make_checkout(at=top / "project")
    script = "grep warm ~/.cache/tool/old; echo >~/.cache/tool/new; echo >>README"
    result = check(sbx, script, "--credentials", "standard")
    assert patched(result) == {"README"}
    forced = sbx.sh("true", *OVERLAY).expect(0 if depth == 1 else 125)
    assert ("lies on two overlays already" in forced.stderr) == (depth == 2)


@pytest.mark.both_users
@every_renaming_kind
def test_the_paths_of_the_checkout_and_the_home_may_hold_a_line_break(sbx, kind):
    sbx.env["HOME"] = str(sbx.mkdir("my\nhome"))
    del sbx.env["XDG_STATE_HOME"]
    sbx.make_checkout(at=sbx.top / "one\ntwo/three\nfour")
    script = "echo x >>README; git commit -qam More; echo y >new"
    result = check(sbx, script, "--verify", "grep x README && git status", *kind)
    assert patched(result) == {"README", "new"}
    assert len(result.report["changes"]["commits"]) == 1
    sbx.run("apply", result.out).expect(0)
    assert (sbx.checkout / "new").read_text() == "y\n"


def test_a_deep_checkout_is_copied_with_few_descriptors(sbx):
    path = "d/" * 400 + "file"
    sbx.make_checkout({path: "deep\n", "e": ""})
    command = [sbx.binary, *COPY, "--", "grep", "deep", path]
    sbx.host("prlimit", "--nofile=1024", *command).expect(0)
