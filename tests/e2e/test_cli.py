"""The command line: usage errors, help, and the documents that describe it."""

import os
import re

import pytest

from harness import REPOSITORY, need

SUBCOMMANDS = ["doctor", "explain", "start", "exec", "stop", "list", "gc", "show", "apply"]
SHARE = REPOSITORY / os.environ.get("SBX_TEST_BUILD", "build") / "share"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--timout", "5"], ["--timout", "did you mean --timeout"]),
        (["--timeout", "soon"], ["--timeout", "soon", "90s"]),
        (["--memory", "4 gigs"], ["--memory", "4 gigs", "512M"]),
        (["--memory", "0"], ["--memory", "512M"]),
        (["--cpus", "1,5"], ["1,5", "0.5"]),
        (["--pids", "-1"], ["-1", "512"]),
        (["--workspace", "overlays"], ["overlays", "auto, overlay, copy, direct"]),
        (["--require", "network,ram"], ["ram", "memory"]),
        (["--host-port", "70000"], ["70000", "65535"]),
        (["--allow-domain", "https://a.test/path"], ["--allow-url"]),
        (["--preset", "nmp"], ["nmp", "npm"]),
        (["--secret", "TOKEN"], ["NAME@HOST"]),
        (["--secret", "UNSET_TOKEN@a.test"], ["UNSET_TOKEN", "not set"]),
        (["--timeout"], ["--timeout needs a value"]),
        (["--json"], ["not an option of `sbx-run`", "`sbx-run doctor`"]),
        (["-V"], ["did you mean --version?"]),
        (["-o", "result"], ["did you mean --out?"]),
        (["-x"], ["unknown option -x", "see `sbx-run --help`"]),
        (["-timeout=5"], ["did you mean --timeout?"]),
        (["--mem", "1G"], ["did you mean --memory?"]),
        (["--deny", "x"], ["--deny-write, --deny-read or --deny-domain?"]),
        (["--allow-host", "a.test"], ["did you mean --allow-domain?"]),
        (["-Csrc"], ["-C DIR"]),
        (["--dry-run"], ["sbx-run explain"]),
        (["-C", "missing"], ["missing", "No such file"]),
        (["-C", "/"], ["whole file system"]),
        (["--ca-cert", "missing.pem"], ["missing.pem"]),
        (["--source-sha256", "0" * 64], ["needs --source"]),
        (["--artifact", "/etc/passwd"], ["neither in the checkout"]),
        (["--setup-settings", "{}"], ["needs --setup"]),
        (["--setup-input", "*.proto"], ["needs --setup"]),
        (["--setup", "true", "--setup-input", "../x"], ["can match no file"]),
        (["--workspace", "direct", "--verify", "true"], ["needs a patch"]),
        (["-c", "true"], ["-c takes one STRING"]),
    ],
)
def test_a_wrong_option_names_the_value_and_starts_nothing(sbx, options, words):
    result = sbx.run(*options, "--", "echo", "ran").expect(125)
    assert [word for word in words if word not in result.stderr] == []
    assert all(line.startswith("sbx-run:") for line in result.stderr.splitlines())
    assert result.stdout == ""
    assert not result.out.exists()


@pytest.mark.parametrize(
    ("words", "status", "hint"),
    [
        (["version"], 125, "--version"),
        (["help", "aply"], 125, "`sbx-run apply`"),
        (["shwo"], 127, "`sbx-run show`"),
        (["-q", "doctor"], 127, "before any option"),
        (["run", "true"], 127, "takes no subcommand"),
        (["echo hello"], 127, "with -c"),
        (["A=1", "true"], 127, "--env"),
    ],
)
def test_a_word_that_is_no_command_gets_a_hint(sbx, words, status, hint):
    assert hint in sbx.host("sbx-run", *words).expect(status).stderr


@pytest.mark.parametrize("topic", [[], ["exec"], ["publish"]])
def test_help_is_a_subcommand_too(sbx, topic):
    expected = sbx.host("sbx-run", *topic, "--help").expect(0).stdout
    assert sbx.host("sbx-run", "help", *topic).expect(0).stdout == expected


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ('{"sandbox":{"filesystem":{"allowWrite":["~/kept"]}}}', "allowWrite"),
        ('{"sandbox":{"filesystem":{"denyRead":["~/private"]}}}', "denyRead"),
        ('{"sbxRun":{"timeout":"5m"}}', "timeout"),
    ],
)
def test_a_key_that_the_set_up_cannot_have_alone_stops_the_run(sbx, document, key):
    options = ["--setup", "true", "--setup-settings", document]
    refusal = sbx.sh("true", *options).expect(125).stderr
    assert key in refusal
    assert "cannot hold for the set-up alone" in refusal
    sbx.sh("true", *options, "--settings", document).expect(0)


def test_a_key_of_the_set_up_takes_effect_unless_a_flag_overrules_it(sbx):
    options = ["--setup", "sleep 30", "--setup-settings", '{"sbxRun":{"idleTimeout":"100ms"}}']
    sbx.sh("true", *options).expect(124)
    assert "overruled by" in sbx.sh("true", *options, "--idle-timeout", "1h").expect(125).stderr


def test_options_end_at_the_command(sbx):
    result = sbx.run("-q", "--timeout=1m", "printf", "%s ", "--timeout", "-q").expect(0)
    assert (result.stdout, result.stderr) == ("--timeout -q ", "")


def test_a_subcommand_counts_only_as_the_first_argument(sbx):
    sbx.run("--", "list").expect(127)
    sbx.run("list").expect(0)


def test_without_a_command_bash_reads_standard_input(sbx):
    assert sbx.run(input="echo ${BASH_VERSION:+bash}").expect(0).stdout == "bash\n"


def test_the_job_starts_in_the_callers_directory_or_with_dash_c_at_the_top(sbx):
    inner = sbx.checkout / "src"
    assert sbx.sh("pwd", cwd=inner).stdout == f"{inner}\n"
    assert sbx.sh("pwd", "-C", "..", cwd=inner).stdout == f"{sbx.checkout}\n"


def test_sbx_bash_runs_nothing_outside_a_session(sbx):
    result = sbx.host("sbx-bash", "-c", "echo ran").expect(125)
    assert result.stdout == ""
    assert "SBX_SESSION" in result.stderr


def test_the_version_is_printed(sbx):
    assert re.fullmatch(r"sbx-run \d+\.\d+\.\d+\n", sbx.run("--version").expect(0).stdout)


def options_in_help(sbx):
    helps = [sbx.run(*verb, "--help", out=False) for verb in [[], *zip(SUBCOMMANDS, strict=True)]]
    text = "".join(result.expect(0).stdout for result in helps)
    return set(re.findall(r"^  (-\S.*?)  +(\S.*)$", text, re.MULTILINE))


def test_the_reference_lists_the_options_that_the_help_does(sbx):
    text = (REPOSITORY / "docs/commands.md").read_text()
    rows = re.findall(r"^\| `(-.*?)` \| (.*) \|$", text, re.MULTILINE)
    documented = {(name.replace("\\|", "|"), meaning.replace("`", "")) for name, meaning in rows}
    assert documented == options_in_help(sbx)
    assert [verb for verb in SUBCOMMANDS if f"| `sbx-run {verb}" not in text] == []


def test_the_man_page_renders_every_option_without_warnings(sbx):
    page = (SHARE / "sbx-run.1").read_text()
    result = sbx.host(need("man"), "--warnings", "-l", sbx.write("sbx-run.1", page)).expect(0)
    assert result.stderr == ""
    assert [name for name, _ in options_in_help(sbx) if name not in result.stdout] == []
    statuses = re.findall(r"^\| (\d+) \|", (REPOSITORY / "docs/commands.md").read_text(), re.M)
    assert "122" in statuses and re.findall(r"^\.B (\d+)$", page, re.M) == statuses
    of_publish = re.findall(r"^  (--\S+)", sbx.run("publish", "--help").expect(0).stdout, re.M)
    assert "--branch" in of_publish
    assert [name for name in of_publish if name not in result.stdout] == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ex", {"explain", "exec"}),
        ("--allow-u", {"--allow-url", "--allow-unix-socket"}),
        ("exec --un", {"--unsandboxed"}),
        ("--preset c", {"cargo", "claude", "codex"}),
        ("--workspace d", {"direct"}),
        ("-- make --time", set()),
        ("publish out --dr", {"--draft", "--dry-run"}),
        ("publish out --if-open re", {"refuse", "replace"}),
        ("request-status --forge gitl", {"gitlab"}),
        ("request-status --b", {"--base", "--branch"}),
        ("request-status --dr", set()),
    ],
)
def test_completion_offers_what_fits(sbx, line, offered):
    script = (SHARE / "sbx-run.bash").read_text()
    script += f"COMP_WORDS=(sbx-run {line}); COMP_CWORD={len(line.split())}; _sbx_run\n"
    script += 'echo "${COMPREPLY[@]}"'
    assert set(sbx.host("bash", "-c", script).expect(0).stdout.split()) == offered


def test_protect_takes_a_full_path_and_refuses_what_cannot_match(sbx):
    result = sbx.sh("echo >>src/main.c", "--protect", sbx.checkout / "src").expect(123)
    sbx.sh("echo >>README", "--protect", sbx.checkout / "src").expect(0)
    for glob in ("../src", "!src", "~/src"):
        assert glob in sbx.sh("true", "--protect", glob).expect(125).stderr
    assert "rejected" in sbx.run("apply", result.file("report.json").parent).expect(123).stderr
