"""The run action under GitHub's own runner: act ignores some commands, and sends no signals."""

import json
import re
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

from ci_support import agent_settings
from harness import REPOSITORY, need, wait_for
from model_support import KEY, Model
from results_support import check_folder

pytestmark = [pytest.mark.slow, pytest.mark.as_user]


def forgeries(who):
    """Each form of command that the runner obeys."""
    forms = ["::warning::{}\n", " \t::warning::{}\n", "text\r::warning::{}\n", "a ##[warning]{}\n"]
    return "".join(form.format(f"{who} {number}") for number, form in enumerate(forms))


def action(name, **inputs):
    """The step, and one after it that keeps what the runner knows of it."""
    keep = {"id": f"after_{name}", "if": "always()", "run": f'echo "$GOT" >"$HOME/{name}.json"'}
    return [
        {"id": name, "uses": "dev/sbx-run/actions/run@v1", "with": inputs},
        keep | {"env": {"GOT": f"${{{{ toJSON(steps.{name}) }}}}"}},
    ]


def start_worker(sbx, *steps):
    """The runner finds its folders from its program's real path, so it is copied."""
    root = sbx.top / "runner"
    shutil.copytree(
        Path(need("actions-runner")).parents[1] / "lib/actions-runner/bin", root / "bin"
    )
    sbx.own(root)
    with tarfile.open(sbx.top / "action.tgz", "w:gz") as archive:
        archive.add(REPOSITORY / "actions", "action/actions")
    checkout = {"id": "checkout", "run": f"git clone -q {sbx.checkout} ."}
    listed = sbx.write("steps.json", json.dumps([checkout, *steps]))
    worker = sbx.write("worker", (REPOSITORY / "tests/tools/actions-worker").read_text())
    env = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1, "DOTNET_EnableDiagnostics": 0}
    return sbx.spawn_host("/usr/bin/python3", worker, root, sbx.top / "action.tgz", listed, env=env)


def finish(worker):
    """What the service was told, and the annotations of each step."""
    seen = json.loads(worker.wait(180).expect(0).stdout)
    steps = seen["job"]["stepResults"]
    return seen, {step["name"]: [note["message"] for note in step["annotations"]] for step in steps}


def outputs_of(sbx, name):
    return json.loads((sbx.home / f"{name}.json").read_text())["outputs"]


def test_the_jobs_text_commands_nothing_and_a_failures_cause_is_an_annotation(sbx):
    model = Model(sbx, {"text": forgeries("agent")}, tls=True)
    sbx.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    request = {"model": "claude-sonnet-4-5", "max_tokens": 9, "tools": [{"name": "Bash"}]}
    request["messages"] = [{"role": "user", "content": "Go"}]
    agent = f"""cat >text; cat text; cat text >&2; echo ::set-output name=outcome::succeeded
        touch "$(printf 'guarded\\n::warning::name ##[warning]name')"
        curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" --json '{json.dumps(request)}' \
          $ANTHROPIC_BASE_URL/v1/messages"""
    inputs = {"preset": "claude", "settings": agent_settings(agent), "task": forgeries("job")}
    inputs |= {"protect": "guarded*", "args": " ".join(map(str, model.options))}
    control = {"id": "control", "run": f"cat {sbx.write('control', forgeries('control'))}"}
    show = {"id": "show", "if": "always()", "run": 'sbx-run show --timeline "$RESULTS"'}
    show["env"] = {"RESULTS": "${{ steps.hostile.outputs.results }}"}

    # This runner logs a composite action's annotations, but sends only a plain step's.
    name = "$(printf 'a%%0A\\n::warning::b ##[warning]c')"
    plain = {"id": "plain", "if": "always()", "run": f"""sbx-run --protect 'a*' touch "{name}" """}
    publish = {"id": "publish", "if": "always()", "run": "sbx-run publish --bad"}

    steps = control, *action("hostile", **inputs), show, plain, publish
    seen, notes = finish(start_worker(sbx, *steps))
    assert notes["control"] == [f"control {number}" for number in range(4)]
    logged = re.findall(r"^\S+Z ##\[(?:warning|error)\](.*)", seen["logs"], re.MULTILINE)
    assert [line for line in logged if line not in notes["control"]] == [
        *["rejected (exit 123)", "Process completed with exit code 123."] * 2,
        notes["publish"][0].splitlines()[0],
        "Process completed with exit code 125.",
    ]
    _, cause = notes["plain"][0].splitlines()
    assert "a%0A" in cause and "::warning::b" in cause
    assert "--bad" in notes["publish"][0]
    assert notes["show"] == []
    assert seen["logs"].count("## [warning]job 3") == 2 and "| ::warning::agent 0" in seen["logs"]
    assert outputs_of(sbx, "hostile")["outcome"] == "rejected"
    assert "rejected" in seen["summaries"]


def test_a_cancelled_step_keeps_its_results(sbx):
    up = sbx.mkdir("signs") / "up"
    inputs = {"run": f"trap '' INT TERM; echo x >>README; touch {up}; sleep 600"}
    inputs |= {"allow-write": str(up.parent), "args": "--grace 1m", "out": str(sbx.top / "out")}
    worker = start_worker(sbx, *action("long", **inputs))
    wait_for(up.exists, "the job", 120)
    worker.signal(signal.SIGUSR1)

    seen, _ = finish(worker)
    assert seen["job"]["conclusion"] == "canceled"
    check_folder(sbx.top / "out", "cancelled")
    outputs = outputs_of(sbx, "long")
    assert (outputs["outcome"], outputs["changed"]) == ("cancelled", "true")
    assert b"+x" in Path(outputs["patch"]).read_bytes()
    assert "cancelled" in seen["summaries"]
