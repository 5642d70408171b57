"""actions/run: under act, and step by step where act is unlike the real runner."""

import hashlib
import json
import os
import platform
import shutil
import signal
import tarfile
from pathlib import Path

import pytest
import yaml

from ci_support import act, agent_settings, commit_workflow, outputs_in, signing_key
from forge_support import TOKEN, GitHub
from harness import REPOSITORY
from model_support import KEY, Model
from results_support import check_folder, workflow_commands
from stress_support import descendants, read

ASSET = f"sbx-run-1.2.3-linux-{platform.machine()}.tar.gz"


def workflow(*inputs):
    """Runs the action once for each set of inputs, and prints what each gave."""
    steps = [{"uses": "actions/checkout@v4"}]
    for number, given in enumerate(inputs):
        steps += [
            {"id": f"s{number}", "uses": "./actions/run", "with": given, "continue-on-error": True},
            {
                "run": f'echo "$GOT" >"$HOME/step{number}.json"',
                "env": {"GOT": f"${{{{ toJSON(steps.s{number}) }}}}"},
            },
        ]
    return {"on": "push", "jobs": {"job": {"runs-on": "ubuntu-24.04", "steps": steps}}}


@pytest.mark.no_sanitizers("act runs the same scripts as the other tests")
def test_the_action_sets_its_outputs_under_act(sbx):
    canary = sbx.top / "canary"
    trap = f"a'b\"; touch {canary}; $(touch {canary}) `touch {canary}`"
    changing = {
        "run": 'echo "$GREETING" >>README\ntest -z "$INPUT_RUN"',
        "env": f"GREETING={trap}",
        "preset": "npm",
        "timeout": "30m",
        "args": "--grace 1s --add-host 'a.test:127.0.0.1'",
        "out": str(sbx.top / "first"),
    }
    failing = {"run": "false | true\ntouch never", "out": str(sbx.top / "second")}
    commit_workflow(sbx, workflow(changing, failing, {"run": "true", "memory": trap}))
    log = act(sbx, "push").expect(0)

    first, second, third = (json.loads((sbx.home / f"step{n}.json").read_text()) for n in range(3))
    ends = [step["outcome"] for step in (first, second, third)]
    assert ends == ["success", "failure", "failure"], log.stdout
    outputs = [(s["outputs"]["outcome"], s["outputs"]["changed"]) for s in (first, second, third)]
    assert outputs == [("succeeded", "true"), ("failed", "false"), ("error", "false")]
    assert f"+{trap}\n" in Path(first["outputs"]["patch"]).read_text()
    assert json.loads(Path(second["outputs"]["report"]).read_text())["exit_code"] == 1
    assert not canary.exists()


def step(sbx, script, **inputs):
    """Starts one of the action's scripts as the runner would."""
    actions = sbx.top / "action/actions"
    if not actions.exists():
        shutil.copytree(REPOSITORY / "actions", actions)
    env = {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
    env |= {f"GITHUB_{name}": sbx.write(name, "") for name in ("OUTPUT", "PATH", "STEP_SUMMARY")}
    env |= {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": sbx.checkout}
    return sbx.spawn_host("bash", actions / script, env=env | {"RUNNER_TEMP": sbx.mkdir("temp")})


def test_a_cancelled_step_leaves_its_patch_outputs_and_summary(sbx):
    script = "trap '' INT TERM; echo x >>README; echo up; sleep 60"
    job = step(sbx, "run/run.sh", program=sbx.binary, run=script, args="--grace 1m")
    job.wait_for_output("up")
    job.signal(signal.SIGINT)
    assert workflow_commands(job.wait(7.5).expect(143).stderr_bytes) == ["error"]
    outputs = outputs_in(sbx.top / "OUTPUT")
    assert (outputs["outcome"], outputs["changed"]) == ("cancelled", "true")
    check_folder(Path(outputs["results"]), "cancelled")
    assert b"+x" in Path(outputs["patch"]).read_bytes()
    assert "cancelled" in (sbx.top / "STEP_SUMMARY").read_text()


def test_the_patch_survives_the_killing_of_sbx_run(sbx):
    inputs = {"run": "echo x >>README; echo up; sleep 60", "args": f"--state-dir={sbx.top}/other"}
    job = step(sbx, "run/run.sh", program=sbx.binary, **inputs)
    job.wait_for_output("up")
    ours = (pid for pid in descendants(job.pid) if read(f"/proc/{pid}/comm") == "sbx-run\n")
    os.kill(next(ours), signal.SIGKILL)
    assert workflow_commands(job.wait().expect(137).stderr_bytes) == ["error"]
    outputs = outputs_in(sbx.top / "OUTPUT")
    assert (outputs["outcome"], outputs["changed"]) == ("error", "true")
    assert b"+x" in Path(outputs["patch"]).read_bytes()


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"run": "printf open; exit 3"}, "failed (exit 3)"),
        ({"run": "touch a", "verify": "false"}, "%0Arejected: --verify failed"),
        ({"run": r"touch $'a%0A\n::warning::b'", "protect": "a*"}, "a%250A"),
        ({"run": "true", "memory": "much"}, "'much' is not a size%0Afix: "),
        ({"run": "true", "learn": "yes"}, "must be true or false"),
        ({"run": "true", "resume_unfinished": "true"}, "needs out"),
        ({}, "there is no job"),
    ],
)
def test_the_cause_of_a_failure_is_one_annotation(sbx, inputs, cause):
    run = step(sbx, "run/run.sh", program=sbx.binary, **inputs).wait()
    assert run.code != 0 and workflow_commands(run.stdout_bytes + run.stderr_bytes) == ["error"]
    assert cause in run.stderr.splitlines()[-1]


def test_a_runner_that_cannot_be_prepared_is_no_annotation(sbx):
    program = f'#!/bin/sh\n[ "$1" != doctor ] || set -- doctor --bad\nexec {sbx.binary} "$@"\n'
    inputs = {"program": sbx.write("program", program, 0o755), "run": "true", "prepare": "true"}
    run = step(sbx, "run/run.sh", **inputs).wait().expect(0)
    assert "--bad" in run.stderr and workflow_commands(run.stderr_bytes) == []


def test_a_task_gets_its_attempts_and_its_use_is_an_output(sbx):
    model = Model(sbx, tls=True)
    request = json.dumps({"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": []})
    agent = f"""curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" --json '{request}' \
        $ANTHROPIC_BASE_URL/v1/messages && head -n 1 >>README"""
    sbx.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    inputs = {"preset": "claude", "settings": agent_settings(agent), "task": "Go", "attempts": 2}
    inputs |= {"verify": "test $(grep -c Go README) = 2", "only": "README\nearlier"}
    inputs |= {"resume": sbx.sh("touch earlier").out, "args": " ".join(map(str, model.options))}
    run = step(sbx, "run/run.sh", program=sbx.binary, **inputs).wait().expect(0)
    assert workflow_commands(run.stdout_bytes + run.stderr_bytes) == []
    outputs = outputs_in(sbx.top / "OUTPUT")
    report = check_folder(Path(outputs["results"]), "succeeded")
    assert report["changes"]["files"] == 2 and outputs["tokens"] == str(2 * 1110)
    assert float(outputs["cost-usd"]) == pytest.approx(report["model"]["cost_usd"]) != 0


def test_a_conflict_with_unfinished_work_fails_one_night_only(sbx):
    def night(script, **inputs):
        inputs |= {"out": sbx.top / "temp/result", "resume_unfinished": "true"}
        return step(sbx, "run/run.sh", program=sbx.binary, run=script, **inputs).wait()

    night("echo agent >README; sleep 60", timeout="2s").expect(124)
    sbx.write(sbx.checkout / "README", "person\n")
    sbx.git("commit", "-qam", "Edit")
    assert "cannot resume" in night("true").expect(125).stderr.splitlines()[-1]
    night("echo finished >README").expect(0)
    night("grep person README").expect(0)


def test_publishing_signs_with_a_secret_and_annotates_a_refusal(sbx):
    forge = GitHub(sbx)
    common = {"program": sbx.binary, "token": TOKEN, "branch": "n", "forge": "github"}
    common |= {"server_url": forge.server.url, "repository": "team/project"}

    def publish(script, **inputs):
        results = sbx.sh(script).expect(0).out
        return step(sbx, "publish/publish.sh", results=results, **common, **inputs).wait()

    publish("touch a", sign_key=signing_key(sbx)).expect(0)
    assert "SSH SIGNATURE" in forge.git("cat-file", "-p", "n")
    assert list((sbx.top / "temp").iterdir()) == []
    refused = publish("touch b").expect(123)
    assert workflow_commands(refused.stdout_bytes + refused.stderr_bytes) == ["error"]
    assert "--if-open" in refused.stderr.splitlines()[-1]
    assert outputs_in(sbx.top / "OUTPUT")["url"].endswith("/pull/1")
    publish("touch b", if_open="replace").expect(0)
    assert forge.git("diff", "--name-only", "main", "n") == "b"
    step(sbx, "request-status/request-status.sh", **common).wait().expect(0)
    assert outputs_in(sbx.top / "OUTPUT") == {"status": "open"}


def test_results_that_came_with_the_checkout_are_not_taken_for_the_runs(sbx):
    sbx.sh("echo x >>README", "--out", "result").expect(0)
    inputs = {"program": sbx.binary, "run": "true", "out": "result"}
    step(sbx, "run/run.sh", **inputs, args="--no-such-option").wait().expect(125)
    assert outputs_in(sbx.top / "OUTPUT") == {
        "exit-code": "125",
        "outcome": "error",
        "changed": "false",
    }
    assert "README" not in (sbx.top / "STEP_SUMMARY").read_text()


@pytest.mark.parametrize(
    ("action", "subcommand"),
    [("run", []), ("publish", ["publish"]), ("request-status", ["request-status"])],
)
def test_each_input_reaches_an_option_and_only_through_the_environment(sbx, action, subcommand):
    definition = yaml.safe_load((REPOSITORY / f"actions/{action}/action.yml").read_text())
    steps = definition["runs"]["steps"]
    assert not any("${{" in each["run"] for each in steps)
    passed = {name: value for each in steps for name, value in each["env"].items()}
    script = (REPOSITORY / f"actions/{action}/{action}.sh").read_text()
    if subcommand:
        script += (REPOSITORY / "actions/common/forge.sh").read_text()
    usage = sbx.run(*subcommand, "--help", out=False).expect(0).stdout
    own = {"run", "args", "prepare", "version", "sha256", "releases", "results", "token", "out"}
    own.add("resume-unfinished")
    for name in definition["inputs"].keys() - {"working-directory"}:
        assert passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"
        assert name in own or (name in script.split() and f"--{name}" in usage), name


@pytest.fixture
def release(sbx):
    """A server with a release of the program under test, on a machine that lacks it."""
    sbx.env["PATH"] = sbx.env["PATH"].split(":", 1)[1].replace("/usr/local/bin:", "")
    with tarfile.open(sbx.top / ASSET, "w:gz", compresslevel=1) as archive:
        archive.add(sbx.binary, "sbx-run-1.2.3/bin/sbx-run")
        for helper in ("sbx-init", "sbx-patch"):
            found = sbx.binary.parent / "libexec" / helper
            archive.add(found, f"sbx-run-1.2.3/libexec/sbx-run/{helper}")
    content = (sbx.top / ASSET).read_bytes()
    server = sbx.serve(lambda got: content if got.path == f"/v1.2.3/{ASSET}" else (404, ""))
    return server.url, hashlib.sha256(content).hexdigest()


def test_a_release_is_installed_only_with_the_right_digest(sbx, release):
    url, digest = release
    inputs = {"version": "1.2.3", "releases": url}
    assert "sha256" in step(sbx, "common/install.sh", **inputs).wait().expect(125).stderr
    wrong = step(sbx, "common/install.sh", **inputs, sha256="0" * 64).wait().expect(125)
    assert digest in wrong.stderr
    assert not list(sbx.top.glob("temp/*/bin"))
    step(sbx, "common/install.sh", **inputs, sha256=digest).wait().expect(0)
    program = Path(outputs_in(sbx.top / "OUTPUT")["program"])
    assert program.read_bytes() == sbx.binary.read_bytes()
    assert (sbx.top / "PATH").read_text() == f"{program.parent}\n"
    step(sbx, "run/run.sh", program=program, run="echo x >>README").wait().expect(0)
    assert outputs_in(sbx.top / "OUTPUT")["changed"] == "true"


def test_the_listed_release_is_preferred_to_a_build(sbx, release):
    url, digest = release
    builder = f'#!/bin/sh\ninstall -D {sbx.binary} "$2/bin/sbx-run" && echo built\n'
    sbx.write("action/scripts/install", builder, 0o755)
    sbx.write(sbx.checkout / "sbx-run", "#!/bin/sh\necho planted\n", 0o755)
    sbx.env["PATH"] += f":{sbx.checkout}"
    unlisted = step(sbx, "common/install.sh", releases=url).wait().expect(0)
    assert unlisted.stdout.startswith("built\nsbx-run")
    sbx.write("action/actions/SHA256SUMS", f"{'1' * 64}  sbx-run_1.2.3_a.deb\n{digest}  {ASSET}\n")
    listed = step(sbx, "common/install.sh", releases=url).wait().expect(0)
    assert listed.stdout.startswith("sbx-run")
