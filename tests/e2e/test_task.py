"""--task with an agent of the test's own, and --only. test_agents.py has the real agents."""

import json

import pytest

from model_support import KEY
from patch_support import changed

ECHO = ["--settings", json.dumps({"sbxRun": {"agents": {"command": ["cat"], "commandMarks": "/"}}})]
PACKAGES = {"packages/api/a": "a\n", "packages/web/w": "w\n", "README": "hello\n"}


@pytest.mark.parametrize(
    ("task", "prompt"), [("-p $(x) 'a'\nb", "-p $(x) 'a'\nb"), ("/api", "Task: /api")]
)
def test_the_agent_reads_the_task_and_not_the_callers_input(sbx, task, prompt):
    result = sbx.run(*ECHO, "--task", task, input="other").expect(0)
    assert result.stdout == f"{prompt}\n"
    assert (result.report["task"], result.report["command"]) == (task, ["cat"])


def test_the_reports_task_is_redacted_and_bounded(sbx):
    task = "x" * 16370 + KEY + "é" * 100
    report = sbx.run(*ECHO, "--task", task, env={"MY_TOKEN": KEY}).expect(0).report
    assert report["task"] == "x" * 16370 + "[redacted]éé"
    assert sbx.sh("true").expect(0).report["task"] is None


def test_an_agent_that_is_not_installed_is_named(sbx):
    missing = json.dumps({"sbxRun": {"agents": {"command": ["no-such-agent"]}}})
    result = sbx.run("--settings", missing, "--task", "go").expect(127)
    assert "fix: --task needs no-such-agent installed" in result.stderr
    step = sbx.run("--settings", missing, "--task", "go", env={"GITHUB_ACTIONS": "true"})
    assert "%0Afix: --task needs no-such-agent" in step.expect(127).stderr
    failing = json.dumps({"sbxRun": {"agents": {"command": ["sh", "-c", "exit 127"]}}})
    assert "fix:" not in sbx.run("--settings", failing, "--task", "go").expect(127).stderr


def test_a_task_file_may_be_a_pipe(sbx):
    assert sbx.run(*ECHO, "--task-file", "/dev/stdin", input="piped").expect(0).stdout == "piped\n"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["--preset", "npm"], "no preset names one"),
        (["--preset", "claude,codex"], "there are two: claude"),
        (["--preset", "codex"], "set OPENAI_API_KEY or CODEX_API_KEY"),
        (["--preset", "codex", *ECHO], "has no key for api.openai.com"),
        ([*ECHO, "-c", "true"], "takes no command"),
        ([*ECHO, "the", "rest"], "quote a task of several words"),
        ([*ECHO, "--task-file", "README"], "give one of them"),
    ],
)
def test_a_task_that_cannot_start_says_why(sbx, words, error):
    result = sbx.run("--task", "go", *words).expect(125)
    assert error in result.stderr and result.report["outcome"] == "error"


def test_a_task_file_must_be_text_that_the_caller_meant(sbx):
    def run(path):
        return sbx.run(*ECHO, "--task-file", path)

    (sbx.checkout / "out").symlink_to(sbx.write("private", "words"))
    (sbx.checkout / "in").symlink_to("README")
    assert run("in").expect(0).stdout == "hello\n"
    assert "leads out of the checkout" in run("out").expect(125).stderr
    assert "No such file" in run("missing").expect(125).stderr
    assert "it is empty" in run(sbx.write("empty", " \n")).expect(125).stderr
    assert "not text" in run(sbx.write("wide", "go".encode("utf-16"))).expect(125).stderr
    assert "larger than 4 MiB" in run("/dev/zero").expect(125).stderr


def test_the_checkout_names_neither_the_task_nor_the_agent(sbx):
    keys = {"task": "theirs", "resume": ".", "agents": {"command": ["false"]}, "attempts": 9}
    sbx.write(sbx.checkout / ".claude/settings.json", json.dumps({"sbxRun": keys}))
    result = sbx.run(*ECHO, "--task", "ours").expect(0)
    assert result.stdout == "ours\n"
    assert all(f"ignoring sbxRun.{key}" in result.stderr for key in keys)


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo x >>README", "README"),
        ("mkdir packages/api2 && touch packages/api2/x", "packages/api2/x"),
        ("mkdir packages/API && touch packages/API/x", "packages/API/x"),
        ("mv packages/web/w packages/api/", "packages/web/w"),
        ("ln -s ../web packages/api/l && echo x >packages/api/l/w", "packages/web/w"),
        ("echo x >>README; git commit -qam a; git revert --no-edit HEAD", "README"),
    ],
)
def test_only_rejects_a_change_elsewhere(sbx, script, path):
    sbx.make_checkout(PACKAGES)
    result = sbx.sh(f"echo b >packages/api/b; {script}", "--only", "packages/api").expect(123)
    assert f"changes {path}, outside --only packages/api" in result.report["rejections"][0]
    assert "packages/api/b" in changed(result)


def test_only_adds_up_within_one_source_and_narrows_across_them(sbx):
    sbx.make_checkout(PACKAGES)
    job = "touch packages/api/b packages/web/b.lock"
    sbx.sh(job, "--only", "packages/api", "--only", "*.{lock,sum}").expect(0)
    sbx.write(sbx.checkout / ".claude/settings.json", '{"sbxRun": {"only": "packages"}}')
    sbx.sh(job).expect(0)
    assert "packages/web/b.lock" in sbx.sh(job, "--only", "packages/api").expect(123).stderr
    assert "README" in sbx.sh("rm README", "--only", "**").expect(123).stderr
    assert "can match no file" in sbx.sh(job, "--only", "../x").expect(125).stderr
    assert "needs a patch" in sbx.sh(job, "--workspace", "direct").expect(125).stderr
