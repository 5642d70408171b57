"""Tools find what they expect around a workspace that is a copy, or lies at another path."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.isolation import ROOT, STARTED_BY_ROOT, mount, unmount
from workspace_support import COPY, LANDLOCK, check, every_renaming_kind, patched

BIND = (
    "python3 -c 'import os, socket; "
    'socket.socket(socket.AF_UNIX).bind(os.getcwd() + "/" + "s" * 55)\'; rm s*s'
)


@every_renaming_kind
def test_the_workspace_has_the_checkouts_name_and_its_readable_neighbours(sbx, kind):
    sbx.make_checkout(at="work/apps/shop")
    near = sbx.write("work/apps/rules/file", "near").parent
    far = sbx.write("work/libs/one/file", "far").parent
    sbx.write("work/apps/private/file", "secret")
    script = """
        same "$(basename "$(pwd -P)")" shop
        same "$(cat ../rules/file ../../libs/one/file)" nearfar
        refused HIDDEN 'cat ../private/file'; refused READ_ONLY 'echo >../rules/file'
    """
    shown = "--allow-read", near, "--allow-read", far
    check(sbx, script + "echo >new", *shown, "--verify", "cat ../rules/file", *kind)
    missed = sbx.sh("cat ../private/file", *kind).expect(1)
    assert f"--allow-read {sbx.top}/work/apps/private/file" in missed.stderr


def test_variables_and_arguments_that_name_the_checkout_name_the_workspace(sbx):
    top = sbx.checkout
    script = f'cd "{top}"; echo >{top}/a; echo >"$1"; printf "%s\\n" "$PWD" "$FLAGS" "${{@:2}}"'
    kept = [f"/mnt{top}", f"{top}-old", f'"$HOME"{top}']
    arguments = [f"{top}/b", f"--file={top}/c", f"file://{top}", *kept]
    options = *LANDLOCK, "--env", f"FLAGS=-O2 -I{top}/include -L {top}"
    result = sbx.run(*options, "--", "bash", "-ec", script, "-", *arguments).expect(0)
    new, *rest = result.stdout.splitlines()
    assert rest == [f"-O2 -I{new}/include -L {new}", f"--file={new}/c", f"file://{new}", *kept]
    assert patched(result) == {"a", "b"}


@pytest.fixture
def far_home(sbx):
    """A home with a long path, on the same mount as /var/tmp, as in a container."""
    sbx.env["HOME"] = str(sbx.mkdir(sbx.temporary_folder("/var/tmp") / ("h" * 40)))
    del sbx.env["XDG_STATE_HOME"]


@pytest.mark.both_users
@pytest.mark.usefixtures("far_home")
def test_a_socket_fits_below_the_workspace_and_tmpdir(sbx):
    script = f'{BIND}; echo >>README; echo "$PWD $TMPDIR"; cd "$TMPDIR"; {BIND}'
    result = check(sbx, script, *LANDLOCK, "--setup", "touch built", "--verify", BIND)
    assert patched(result) == {"README"}
    assert not any(map(os.path.exists, result.stdout.split()))


@pytest.mark.usefixtures("far_home")
def test_gc_recovers_and_removes_a_workspace_outside_the_state_folder(sbx):
    job = sbx.spawn(*LANDLOCK, "-c", 'echo >>README; echo "$PWD" ready; exec sleep 60')
    job.wait_for_output("ready")
    job.process.send_signal(signal.SIGKILL)
    result = job.wait()
    workspace = Path(result.stdout.split()[0])
    assert not workspace.is_relative_to(sbx.env["HOME"])
    sbx.run("gc").expect(0)
    assert patched(result) == {"README"}
    assert not workspace.parents[1].exists()


@pytest.mark.usefixtures("far_home")
def test_a_workspace_that_vanishes_from_var_tmp_is_an_error(sbx):
    job = sbx.spawn(*LANDLOCK, "-c", 'echo "$PWD" ready; read -r', stdin=-1)
    job.wait_for_output("ready")
    shutil.rmtree(Path(job.stdout_bytes.decode().split()[0]).parents[1])
    os.write(job.process.stdin.fileno(), b"\n")
    assert "was removed during the run" in job.wait().expect(125).stderr


@pytest.mark.parametrize("kind", [(), LANDLOCK], ids=["default", "landlock"])
@pytest.mark.parametrize("option", ["--allow-read", "--allow-write"])
def test_a_job_that_is_given_var_tmp_sees_no_work_of_other_runs(sbx, kind, option):
    shared = sbx.bind(sbx.mkdir("var-tmp"), "/var/tmp")
    work = sbx.write(shared / f"sbx-run-{sbx.user.uid}/other/work", "private")
    sbx.write(shared / "plain", "shown")
    result = sbx.sh(f"cat /var/tmp/plain {work}", option, shared, *kind)
    if kind and option == "--allow-write":
        assert "Landlock cannot hide /var/tmp/sbx-run-" in result.expect(125).stderr
        shutil.rmtree(work.parent)
        result = sbx.sh("cat /var/tmp/plain", option, shared, *kind).expect(0)
    assert result.stdout == "shown"


@pytest.fixture
def tmp(sbx):
    if not STARTED_BY_ROOT:
        pytest.skip("needs root")
    mount("test", "/tmp", "tmpfs", options="size=16m,mode=1777")
    sbx.cleanup.callback(unmount, Path("/tmp"))
    return Path("/tmp")


def in_container(sbx, script):
    """Runs the script as the only process in sight. There, `run` is a degraded run."""
    start = f'run() {{ sbx-run --out {sbx.top}/out {" ".join(LANDLOCK)} "$@"; }}; set -o pipefail\n'
    alone = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
    user = "setpriv", f"--reuid={sbx.user.uid}", f"--regid={sbx.user.gid}", "--clear-groups"
    argv = *alone, *user, "bash", "-ec", start + script + "\nexit"
    return sbx.host(*argv, user=ROOT, out=sbx.top / "out")


def moved(sbx):
    return {path.name: path.read_text() for path in sbx.state.glob("from-tmp/*/*")}


@pytest.mark.parametrize("in_use", [False, True])
def test_explain_knows_whether_a_degraded_job_gets_tmp(sbx, tmp, in_use):
    if in_use:
        sbx.write(tmp / "theirs", "x")
    explain = f"sbx-run explain {' '.join(LANDLOCK)} --write /tmp/x >/dev/null"
    status = "&& echo 0 || echo $?"
    result = in_container(sbx, f"{explain} {status}; run -- touch /tmp/x {status}")
    assert result.stdout.split() == [str(int(in_use))] * 2


@pytest.mark.both_users
def test_a_degraded_job_gets_an_empty_tmp_and_leaves_it_so(sbx, tmp):
    sbx.mkdir(tmp / "of-the-image")
    job = "mkdir /tmp/.tool; echo >/tmp/.tool/lock; chmod 0 /tmp/.tool; echo >/tmp/of-the-image/x"
    job += "; echo >new; chmod 700 /tmp || true"
    verify = "test ! -e /tmp/.tool && echo >/tmp/again"
    in_container(sbx, f"run --verify '{verify}' -- sh -ec '{job}'").expect(0)
    assert list(tmp.rglob("*")) == [tmp / "of-the-image"]
    assert tmp.stat().st_mode & 0o7777 == 0o1777
    assert moved(sbx) == {}
    full = in_container(sbx, "run --disk 1M -c 'head -c 3M /dev/zero >/tmp/big'")
    assert full.report["outcome"] == "out_of_disk"


def test_a_tmp_that_is_in_use_stays_closed_and_the_closing_line_names_the_option(sbx, tmp):
    in_container(sbx, "run --deny-read /tmp -c 'mkdir /tmp/tool'").expect(1)
    theirs = sbx.write(tmp / "theirs", "private")
    result = in_container(sbx, "run -c 'cat /tmp/theirs; mkdir /tmp/tool'").expect(1)
    assert "private" not in result.stdout
    assert "--allow-write /tmp would share it" in result.stderr
    in_container(sbx, "run --allow-write /tmp -c 'mkdir /tmp/tool'").expect(0)
    assert theirs.exists()


@pytest.mark.parametrize("start", ["run", f"exec sbx-run {' '.join(LANDLOCK)}"])
def test_an_empty_tmp_stays_closed_beside_a_process_that_is_no_part_of_the_pipeline(
    sbx, tmp, start
):
    result = in_container(sbx, f"sleep 60 & {start} -c 'mkdir /tmp/tool'").expect(1)
    assert "--allow-write /tmp would share it" in result.stderr
    in_container(sbx, f"{start} -c 'mkdir /tmp/tool' 2>&1 | cat | cat").expect(0)
    assert list(tmp.iterdir()) == []


def test_what_the_caller_puts_in_tmp_meanwhile_is_moved_or_stays(sbx, tmp):
    job = "echo ready; until [ -e /tmp/log ]; do sleep 0.02; done"
    caller = "read -r; echo mine >/tmp/note; exec cat >/tmp/log"
    result = in_container(sbx, f"run -c '{job}' | {{ {caller}; }}").expect(0)
    assert list(tmp.iterdir()) == [tmp / "log"]
    assert moved(sbx) == {"note": "mine\n"}
    assert f"it is now in {sbx.state}/from-tmp/" in result.stderr


def test_one_run_at_a_time_has_tmp_and_gc_takes_only_what_appeared_meanwhile(sbx, tmp):
    script = f"""
        job='echo ready; echo job >/tmp/job; sleep 60'
        (echo $BASHPID; exec sbx-run {" ".join(LANDLOCK)} -c "$job") | {{
            read -r pid; read -r
            sbx-run --allow-write /tmp -c true || echo "status $?"
            until grep -qs job {sbx.state}/runs/*/tmp-entries; do sleep 0.02; done
            kill -KILL "$pid"
        }} || true
        echo later >/tmp/later
        sbx-run gc
    """
    result = in_container(sbx, script).expect(0)
    assert "status 125" in result.stdout
    assert "another run's job has /tmp" in result.stderr
    assert list(tmp.iterdir()) == [tmp / "later"]
    assert moved(sbx) == {"job": "job\n"}


@pytest.mark.parametrize("kind", [COPY, LANDLOCK], ids=["copy", "landlock"])
@pytest.mark.parametrize("version", [2, 4])
def test_a_copys_index_is_fresh_and_hides_no_edit(sbx, kind, version):
    main = sbx.make_checkout({"same": "a\n", "edited": "a\n", "src/deep": "a\n"})
    sbx.git("worktree", "add", "-q", sbx.top / "linked")
    sbx.checkout = sbx.top / "linked" if version == 4 else main
    (sbx.checkout / "link").symlink_to("same")
    sbx.own(sbx.checkout)
    long_ago = (time.time() - 100,) * 2
    for name in ("same", "edited", "src/deep", "link"):
        os.utime(sbx.checkout / name, long_ago, follow_symlinks=False)
    sbx.git("add", "-A")
    sbx.git("update-index", "--index-version", version)
    (sbx.checkout / "edited").unlink()
    sbx.write(sbx.checkout / "edited", "edited\n")
    stale = 'test "$(git diff-files --name-only)" = edited'
    result = check(sbx, f"{stale}; git fsck", *kind, "--setup", stale, "--verify", stale)
    assert result.patch == b""


@pytest.mark.slow
def test_an_index_that_is_large_enough_for_threads_is_fresh_throughout(sbx):
    names = [f"{number % 7}/{number}" for number in range(2003)]
    sbx.make_checkout(dict.fromkeys(names, "a\n"))
    sbx.git("update-index", "--index-version", 4)
    sbx.write(sbx.checkout / "3/3", "edited\n")
    check(sbx, 'test "$(git diff-files --name-only)" = 3/3', *COPY)


@pytest.mark.parametrize("kind", [(), LANDLOCK], ids=["default", "landlock"])
@pytest.mark.parametrize("credentials", ["strict", "standard"])
@pytest.mark.parametrize("scope", ["--global", "--local", "variables"])
def test_commits_and_tags_work_when_the_caller_signs_them(sbx, kind, credentials, scope):
    settings = {
        "commit.gpgSign": "true",
        "tag.gpgSign": "true",
        "tag.forceSignAnnotated": "true",
        "gpg.format": "ssh",
        "user.signingKey": str(sbx.write(sbx.home / ".ssh/id_ed25519", "key", 0o600)),
    }
    assert sbx.checkout.exists()
    for number, (key, value) in enumerate(settings.items()):
        if scope == "variables":
            sbx.env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            sbx.env["GIT_CONFIG_COUNT"] = str(number + 1)
        else:
            sbx.git("config", scope, key, value)
    script = "echo >>README; git commit -qam More; git tag -am One v1"
    assert patched(check(sbx, script, "--credentials", credentials, *kind)) == {"README"}
