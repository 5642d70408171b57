"""`show` in each form, for one result or a fleet, and the checkout's last result."""

import json
import shutil
import signal

import pytest

from harness import wait_for
from results_support import rendered, workflow_commands
from terminal_support import Terminal

HOSTILE = r"printf '\e[2J\t##[error]x\r\n::error::y\n' >new"


@pytest.mark.parametrize("out", [True, False])
def test_show_and_apply_take_the_checkouts_last_result(sbx, out):
    sbx.sh("echo first >older", out=out).expect(0)
    sbx.sh("echo second >newer", out=out).expect(0)
    sbx.sh("true", out=False).expect(0)
    shown = sbx.run("show", cwd=sbx.mkdir(sbx.checkout / "below")).expect(0)
    assert "A newer" in shown.stdout and "the last result is" in shown.stderr
    sbx.run("apply").expect(0)
    assert (sbx.checkout / "newer").exists() and not (sbx.checkout / "older").exists()


def test_the_last_result_is_that_of_one_checkout_and_state_folder(sbx):
    state, other = sbx.top / "other-state", sbx.mkdir("other")
    sbx.sh("echo >new", "--state-dir", state).expect(0)
    for command in "show", "apply":
        assert "has left a result" in sbx.run(command).expect(125).stderr
        elsewhere = sbx.run(command, "--state-dir", state, cwd=other).expect(125)
        assert f"no run of {other} has left a result" in elsewhere.stderr
        sbx.run(command, "--state-dir", state, "-C", sbx.checkout, cwd=other).expect(0)


def test_no_other_result_stands_in_for_a_last_one_that_is_gone(sbx):
    older = sbx.sh("echo >older").expect(0).out
    out = sbx.sh("echo >newer").expect(0).out
    sbx.run("show").expect(0)
    shutil.rmtree(out)
    assert f"is gone from {out}" in sbx.run("apply").expect(125).stderr
    older.rename(out)
    assert "holds another run's now" in sbx.run("apply").expect(125).stderr
    assert not (sbx.checkout / "older").exists()


@pytest.mark.parametrize("superseded", [False, True])
def test_what_gc_recovers_is_the_last_result_unless_a_later_run_has_one(sbx, superseded):
    job = sbx.spawn("-c", "echo >killed; echo up; sleep 100")
    job.wait_for_output("up\n")
    job.signal(signal.SIGKILL)
    killed = job.wait().out
    last = sbx.sh("true").expect(0).out if superseded else killed
    wait_for(lambda: sbx.run("gc").expect(0) and (killed / "report.json").exists())
    assert json.loads(sbx.run("show", "--json").expect(0).stdout)["folder"] == str(last)


@pytest.mark.parametrize("first", [False, True])
def test_an_older_result_does_not_pass_for_that_of_a_live_or_killed_run(sbx, first):
    older = None if first else sbx.sh("echo >older").expect(0).out
    job = sbx.spawn("-c", "echo >killed; echo up; sleep 100")
    job.wait_for_output("up\n")
    assert "is still going" in sbx.run("apply").expect(125).stderr
    assert "is still going" in sbx.run("show").expect(125 if first else 0).stderr
    job.signal(signal.SIGKILL)
    job.wait()
    advice = f"sbx-run gc --state-dir {sbx.state}"
    wait_for(lambda: advice in sbx.run("apply").expect(125).stderr)
    assert advice in sbx.run("show").expect(125 if first else 0).stderr
    assert not (sbx.checkout / "older").exists()
    if older:
        sbx.run("apply", older).expect(0)
    sbx.run("gc").expect(0)
    sbx.run("apply", "--allow-failed").expect(0)
    assert (sbx.checkout / "killed").exists()


def test_the_task_and_the_start_of_each_attempt_are_shown(sbx):
    options = "--attempts", "2", "--verify", "test -e try2"
    result = sbx.sh("touch try$SBX_ATTEMPT", *options).expect(0)
    result.file("report.json").write_text(json.dumps(result.report | {"task": "Tidy up"}))
    assert "The task\n  > Tidy up\n" in sbx.run("show").expect(0).stdout
    lines = sbx.run("show", "--timeline").expect(0).stdout.splitlines()
    assert [line.split()[1:] for line in lines] == [["ATTEMPT", "1"], ["ATTEMPT", "2"]]


def test_each_hint_to_run_gc_leads_to_the_state_folder_of_the_run(sbx):
    state, out = sbx.top / "my state", sbx.top / "out"
    advice = f"sbx-run gc --state-dir '{state}'"
    sbx.sh("echo >work", "--state-dir", state, "--out", out).expect(0)
    (out / "report.json").unlink()
    assert advice in sbx.run("show", "--state-dir", state).expect(125).stderr
    assert advice in sbx.sh("true", "--state-dir", state, "--resume", out).expect(125).stderr
    assert "with any --state-dir that the run had" in sbx.run("show", out).expect(125).stderr


def test_gc_names_what_it_keeps_and_removes_only_emptied_folders(sbx):
    assert sbx.run("gc").expect(0).stderr == ""
    names = "results/a/report.json", "untouched/a/changes.patch", "from-tmp/a/x", "from-tmp/b/x"
    files = [sbx.write(sbx.state / name, "kept") for name in names]
    emptied = sbx.mkdir(sbx.state / "from-tmp/c")
    said = sbx.run("gc").expect(0).stderr
    assert f"{sbx.state}/results has 1 folder with results" in said
    assert f"{sbx.state}/untouched has 1 folder with work that holds a secret" in said
    assert f"{sbx.state}/from-tmp has 2 folders with files from /tmp" in said
    assert all(file.exists() for file in files) and not emptied.exists()
    assert sbx.run("gc", "-q").expect(0).stderr == ""


def test_gc_forgets_the_last_result_of_a_checkout_that_is_gone(sbx):
    other = sbx.mkdir("other")
    sbx.sh("true").expect(0)
    sbx.sh("true", cwd=other).expect(0)
    assert len(list(sbx.state.glob("last-*"))) == 2
    other.rmdir()
    sbx.run("gc").expect(0)
    assert len(list(sbx.state.glob("last-*"))) == 1
    sbx.run("show").expect(0)


def test_a_diff_is_exact_for_a_program_and_text_for_a_log_or_a_terminal(sbx):
    sbx.write(sbx.checkout / "code", "::warning::context\n")
    result = sbx.sh(f"{HOSTILE}; echo more >>code").expect(0)
    assert sbx.run("show", "--diff").expect(0).stdout_bytes == result.patch
    assert workflow_commands(result.patch) == ["warning", "error"]
    logged = sbx.run("show", "--diff", env={"GITHUB_ACTIONS": "true"}).expect(0)
    assert workflow_commands(logged.stdout_bytes) == [] and "shown escaped" in logged.stderr
    terminal = Terminal(sbx)
    job = terminal.spawn("show", "--diff")
    terminal.expect("+\\x1b[2J\t")
    job.wait().expect(0)
    assert b"\x1b" not in terminal.screen + logged.stdout_bytes


def test_diffs_of_many_results_are_named_and_checked(sbx):
    one, other = sbx.sh("echo >a"), sbx.sh("echo >b")
    expected = f"# {one.out}\n{one.patch.decode()}# {other.out}\n{other.patch.decode()}"
    assert sbx.run("show", "--diff", one.out, other.out).expect(0).stdout == expected
    one.file("changes.patch").write_bytes(other.patch)
    assert "cut or swapped" in sbx.run("show", "--diff", one.out, other.out).expect(125).stderr


def test_json_has_the_reports_values_and_drives_nothing(sbx):
    result = sbx.sh("touch '##[error]x' $'\\xc2\\x9b'").expect(0)
    shown = sbx.run("show", "--json").expect(0).stdout_bytes
    assert json.loads(shown) == result.report | {"folder": str(result.out)}
    assert shown.isascii() and workflow_commands(shown) == []
    many = json.loads(sbx.run("show", "--json", result.out, "missing").expect(125).stdout)
    assert [(each["folder"], each["outcome"]) for each in many] == [
        (str(result.out), "succeeded"),
        ("missing", "unreadable"),
    ]


def test_markdown_of_one_result_is_its_summary(sbx):
    result = sbx.sh("echo >new").expect(0)
    assert sbx.run("show", "--markdown").expect(0).stdout == result.text("summary.md")
    assert "only one of" in sbx.run("show", "--markdown", "--json").expect(125).stderr


def made_up(sbx, name, outcome, **fields):
    report = {"version": 1, "outcome": outcome, "usage": {"wall_seconds": 45}} | fields
    sbx.write(f"fleet/{name}/report.json", json.dumps(report))
    return name


def test_an_old_patch_that_holds_a_secret_is_not_shown(sbx):
    changes = {"files": 1, "patch_bytes": 6}
    sbx.write("fleet/old/changes.patch", "SECRET")
    made_up(sbx, "old", "rejected", changes=changes)
    assert sbx.run("show", "--diff", sbx.top / "fleet/old").expect(0).stdout == "SECRET"
    made_up(sbx, "old", "rejected", changes=changes, rejections=["a holds the value of a secret"])
    refused = sbx.run("show", "--diff", sbx.top / "fleet/old").expect(125)
    assert "holds a secret" in refused.stderr and refused.stdout == ""


def test_a_fleet_has_causes_and_totals(sbx):
    hostile = "<img src=x> | `a` @all\n::error::x"
    model = {"requests": 2, "input_tokens": 1000, "output_tokens": 1}
    refused = {"denied": [{"host": "a.test", "port": 443}]}
    folders = [
        made_up(sbx, "a", "succeeded", model=model | {"cost_usd": 1.5}),
        made_up(sbx, "b", "failed", exit_code=3, network=refused, model=model | {"cost_usd": None}),
        made_up(sbx, "c", "rejected", cause="late", rejections=["late", hostile], network=refused),
        made_up(sbx, "d", "rejected", cause="late", model=model | {"cost_usd": 0.25}),
    ]
    shown = sbx.run("show", *folders, cwd=sbx.top / "fleet").expect(0).stdout
    table, causes, hosts, totals = (part.splitlines()[1:] for part in shown.split("\n\n"))
    assert [row.split()[7] for row in table] == ["$1.50", "unknown", "-", "$0.25"]
    assert causes[:2] == ["  - 2 results: late (c, d)", "  - 1 result: the job failed (exit 3) (b)"]
    assert hosts == ["  - 2 results: a.test:443 (b, c)"]
    assert totals == [
        "  - 4 results: 2 rejected, 1 succeeded, 1 failed",
        "  - 0 files changed, +0 -0, in 3m",
        "  - 3,003 tokens, $1.75 and the unknown cost of 1 result",
    ]
    assert workflow_commands(shown.encode()) == []
    markdown = sbx.run("show", "--markdown", *folders, cwd=sbx.top / "fleet").expect(0).stdout
    page = rendered(sbx.write("fleet.md", markdown))
    assert [len(row) for row in page.iter("tr")] == [9] * 5 and page.find(".//img") is None
    assert [each.text for each in page.iter("h3")] == ["Causes", "Refused requests", "Totals"]
    assert any("@all" in each.text for each in page.iter("code"))


def test_a_report_that_would_take_gigabytes_to_parse_is_refused(sbx):
    run = sbx.sh("true").expect(0)
    report = run.file("report.json")
    rest = report.read_text()[1:]
    report.write_text('{"more": "' + "{}," * 1_000_000 + '",' + rest)
    sbx.run("show", run.out).expect(0)
    report.write_text('{"more": [' + "{}," * 1_000_000 + "0]," + rest)
    assert "more values than any run writes" in sbx.run("show", run.out).expect(125).stderr


def test_no_view_of_a_run_carries_the_jobs_hidden_characters(sbx):
    name = "a\u200bb\U000e0041"
    run = sbx.sh(f"touch {name}", "--verify", "ls; false").expect(123)
    for view in [run.text("summary.md"), run.text("junit.xml"), sbx.run("show", run.out).stdout]:
        assert "\u200b" not in view
        assert "\U000e0041" not in view
        assert r"a\xe2\x80\x8bb\xf3\xa0\x81\x81" in view
