"""Plain sbx-run in a `run:` step of GitHub Actions."""

import base64
import json
import os
import select
import shlex
import subprocess

import pytest

from results_support import workflow_commands

TOKEN = "ghs_16C7e42F292c6912E7710c838347Ae178B4a"
HEADER = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
COMMAND_FILES = ["GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE"]
COMMAND_FILES += ["GITHUB_STEP_SUMMARY"]
ACTIONS = {"GITHUB_ACTIONS": "true"}
ANNOTATION = "::error title=sbx-run::"
FORGERIES = [
    r"::set-output name=a::b\n",
    r" \t::add-mask::b\n",
    r"text\r::stop-commands::b\n",
    r"\xc2\xa0\xe3\x80\x80::ERROR::b\n",
    r"text ##[add-matcher]b\n",
]


def print_in_pieces(text, descriptors):
    """A script that writes each byte by itself, to the descriptors in turn."""
    data = text.encode().decode("unicode_escape").encode("latin-1")
    return "; ".join(
        f"printf '\\x{byte:02x}' >&{descriptors[index % len(descriptors)]}; read -t 0.002 -u 3"
        for index, byte in enumerate(data)
    ).join(["exec 3<> <(:); ", "; true"])


@pytest.mark.parametrize("stream", [1, 2])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_no_workflow_command_gets_through(sbx, stream, in_pieces):
    text = "".join(FORGERIES)
    script = print_in_pieces(text, [stream]) if in_pieces else f"printf '{text}' >&{stream}"
    control = sbx.sh(script, "-q").expect(0)
    assert len(workflow_commands(control.stdout_bytes + control.stderr_bytes)) == len(FORGERIES)
    run = sbx.sh(script, env=ACTIONS).expect(0)
    assert "add-mask" in run.stdout + run.stderr
    assert workflow_commands(run.stdout_bytes) == workflow_commands(run.stderr_bytes) == []


def test_two_streams_on_one_pipe_cannot_spell_a_command(sbx):
    script = (
        r"printf :; sleep .1; printf ':error::a\nb' >&2; sleep .1; echo; sleep .1;"
        r"printf '::error::c\n##' >&2; sleep .1; echo '[error]d'"
    )
    run = sbx.sh(script, env=ACTIONS, stderr=subprocess.STDOUT).expect(0)
    assert run.stdout.count("error") == 3
    assert workflow_commands(run.stdout_bytes) == []


def test_consecutive_commands_cannot_spell_a_command(sbx):
    step = """for part in : $':error::a\\n##' $'[error]b\\n'; do $RUN printf %s "$part"; done"""
    session = sbx.run("start", env=ACTIONS).expect(0).stdout.strip()
    assert len(workflow_commands(sbx.host("bash", "-c", step).stdout_bytes)) == 2
    for prefix in ("sbx-run -q --", f"sbx-run exec --session {session} --"):
        run = sbx.host("bash", "-c", step, env=ACTIONS | {"RUN": prefix}).expect(0)
        assert run.stdout.count("error") == 2
        assert workflow_commands(run.stdout_bytes) == []


def test_parallel_commands_cannot_spell_a_command(sbx):
    """Each waits for its turn in a FIFO, and the test for each part to arrive."""
    parts = ["##", "[error]a\n", ":", ":error::b\n", "text", "\n", "::error::c\n"]
    turn = 'exec <>/tmp/turn{}; for part in {}; do read -r; printf %s "$part"; done'
    for variables, obeyed in (({}, 3), (ACTIONS, 0)):
        session = sbx.run("start", env=variables).expect(0).stdout.strip()
        in_session = ("exec", "--session", session, "-c")
        sbx.run(*in_session, "mkfifo /tmp/turn0 /tmp/turn1").expect(0)
        step, pipe = os.pipe()
        seen = b""
        for index, part in enumerate(parts):
            if index < 2:
                script = turn.format(index, shlex.join(parts[index::2]))
                sbx.spawn(*in_session, script, stdout=pipe)
            sbx.run(*in_session, f"echo >/tmp/turn{index % 2}").expect(0)
            assert select.select([step], [], [], 30)[0], part
            seen += os.read(step, 4096)
        os.close(step)
        os.close(pipe)
        assert seen.count(b"error") == 3
        assert len(workflow_commands(seen)) == obeyed


def test_our_own_lines_do_not_start_a_line_for_the_job(sbx):
    script = "echo ::error::a >&2; printf text >&2"
    steps = ["--setup", script, "--verify", script]
    run = sbx.sh(f"touch new; {script}", *steps, "-v", env=ACTIONS).expect(0)
    assert run.stderr.count(": :error") == 3
    assert workflow_commands(run.stderr_bytes) == []


def test_another_encoding_cannot_carry_a_command(sbx):
    script = r"printf '::error::a\n' | iconv -t utf-16"
    assert workflow_commands(sbx.sh(script).expect(0).stdout_bytes) == ["error"]
    assert workflow_commands(sbx.sh(script, env=ACTIONS).expect(0).stdout_bytes) == []


def test_other_output_is_unchanged_and_prompt(sbx):
    text = "[1/2] std::vector\n## Title\n\x1b[1m\u00e9 :"
    job = sbx.spawn(
        "--env", "TEXT", "-c", 'printf %s "$TEXT"; sleep 60', env=ACTIONS | {"TEXT": text}
    )
    job.wait_for_output(text)
    assert job.stdout_bytes == text.encode()


def test_names_in_our_messages_cannot_carry_a_command(sbx):
    script = r"mkfifo $'a\n::error::b' '##[error]c'; touch $'d\r::error::e'"
    run = sbx.sh(script, "--protect", "d*", env=ACTIONS).expect(123)
    log, annotation = run.stderr_bytes.split(ANNOTATION.encode())
    assert log.count(b"error") >= 3 and b"error" in annotation
    assert workflow_commands(log) == workflow_commands(annotation) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-q -c 'printf open >&2; exit 3'", "failed (exit 3)"),
        ("--verify false touch a", "(exit 123)%0Arejected: --verify failed"),
        ("--protect 'a*' touch a%0Ab", "a%250Ab"),
        ("--timeout 100ms sleep 60", "(exit 124)%0A"),
        ("--memory much true", "'much' is not a size%0Afix: "),
        ("start --setup false", "--setup failed"),
        ("exec --session none true", "session"),
        ("apply none", "none"),
        ("publish none --bad", "--bad"),
        ("request-status --bad", "--bad"),
        ("show --json none", "none"),
    ],
)
def test_the_cause_of_a_failure_is_one_annotation_on_stderr(sbx, words, cause):
    control = sbx.host(sbx.binary, *shlex.split(words))
    assert control.code != 0 and workflow_commands(control.stderr_bytes) == []
    run = sbx.host(sbx.binary, *shlex.split(words), env=ACTIONS).expect(control.code)
    assert run.stdout == control.stdout and workflow_commands(run.stderr_bytes) == ["error"]
    last = run.stderr.splitlines()[-1]
    assert last.startswith(ANNOTATION) and cause in last


def test_the_annotation_starts_a_line_where_both_streams_are_one(sbx):
    run = sbx.sh("printf open; exit 3", "-q", env=ACTIONS, stderr=subprocess.STDOUT).expect(3)
    assert run.stdout == f"open\n{ANNOTATION}failed (exit 3)\n"


def test_an_annotation_holds_no_secret(sbx):
    job = 'touch "a$GITHUB_TOKEN"', "--env", "GITHUB_TOKEN", "--protect", "a*"
    run = sbx.sh(*job, env=ACTIONS | {"GITHUB_TOKEN": TOKEN}).expect(123)
    assert "[redacted]" in run.stderr.split(ANNOTATION)[1] and TOKEN not in run.stderr


def test_a_session_is_annotated_when_it_stops_and_not_for_each_command(sbx):
    session = sbx.run("start", "--fail-on", "no-change", env=ACTIONS).expect(0).stdout.strip()
    assert sbx.run("exec", "--session", session, "false", env=ACTIONS).expect(1).stderr == ""
    stopped = sbx.run("stop", session, env=ACTIONS).expect(123)
    assert "nothing changed" in stopped.stderr.split(ANNOTATION)[1]


def test_doctors_gaps_are_an_annotation_beside_its_json(sbx):
    run = sbx.host(sbx.binary, "doctor", "--json", env=ACTIONS | {"PATH": sbx.mkdir("empty")})
    gap = json.loads(run.expect(1).stdout)["gaps"][0]
    assert run.stderr.startswith(f"{ANNOTATION}{gap['subject']}: ")


@pytest.fixture(params=["home", "elsewhere"])
def runner(request, sbx):
    """A runner's folders, with the secrets that actions/checkout and the runner leave in them."""
    top = sbx.home / "runner" if request.param == "home" else sbx.top / "runner"
    temp = top / "_work/_temp"
    checkout = sbx.make_checkout(at=top / "_work/project/project")
    included = f'[http "https://github.com/"]\n\textraheader = AUTHORIZATION: basic {HEADER}\n'
    files = [
        sbx.write(top / ".credentials", TOKEN),
        sbx.write(top / ".credentials_rsaparams", TOKEN),
        sbx.write(top / ".runner", TOKEN),
        sbx.write(temp / "step.sh", f"echo {TOKEN}"),
        sbx.write(temp / "git-credentials-1.config", included),
        checkout / ".git/config",
    ]
    sbx.git("config", f"includeIf.gitdir:{checkout}/.git.path", files[-2])
    sbx.git("config", "http.https://github.com/.extraheader", f"AUTHORIZATION: basic {HEADER}")
    sbx.env |= ACTIONS | {
        "GITHUB_WORKSPACE": str(checkout),
        "RUNNER_WORKSPACE": str(checkout.parent),
        "RUNNER_TEMP": str(temp),
        "GITHUB_TOKEN": TOKEN,
        "ACTIONS_RUNTIME_TOKEN": TOKEN,
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": TOKEN,
    }
    for name in COMMAND_FILES:
        sbx.env[name] = str(sbx.write(temp / "_runner_file_commands" / name.lower(), ""))
    return files


BACKENDS = [[], ["--workspace", "copy"], ["--weaker-nested", "--backend", "landlock"]]


@pytest.mark.as_user
@pytest.mark.parametrize("options", BACKENDS)
def test_the_job_finds_no_token_and_writes_no_command_file(sbx, runner, options):
    targets = [sbx.env[name] for name in COMMAND_FILES]
    search = f"env; git config --list; grep -h '' {' '.join(map(str, runner))}"
    control = sbx.host("bash", "-c", search).stdout
    assert control.count(TOKEN) + control.count(HEADER) >= len(runner)
    writes = "; ".join(f"echo A=forged >>{target}" for target in targets)
    run = sbx.sh(f"{search}; {writes}; git status --short && echo done", *options).expect(0)
    assert run.stdout.endswith("done\n")
    assert TOKEN not in run.stdout and "[redacted]" not in run.stdout
    assert HEADER not in run.stdout
    assert not any(f"{name}=" in run.stdout for name in COMMAND_FILES)
    assert not any(os.path.getsize(target) for target in targets)


@pytest.mark.parametrize(("event", "warned"), [("pull_request", True), ("schedule", False)])
def test_a_pull_requests_settings_get_a_warning(sbx, event, warned):
    sbx.write(sbx.checkout / "ci.json", '{"sandbox":{"network":{"allowedDomains":["a.test"]}}}')
    env = ACTIONS | {"GITHUB_EVENT_NAME": event}
    run = sbx.run("-q", "--settings", "ci.json", "--", "true", env=env).expect(0)
    assert ("pull request" in run.stderr) == warned
