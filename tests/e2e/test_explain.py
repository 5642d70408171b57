"""`explain` says what a run does, and warns of what undoes a protection."""

import json

import pytest

from settings_support import allows, document, explain, put

FOLDERS = ["a", "a/b", "a/b/c", "d"]


def test_the_longest_path_decides_a_read_and_a_denial_every_write(sbx):
    for name in ("a/file", "a/b/file", "a/b/c/file"):
        sbx.write(sbx.home / name, "")
    rules = ["--deny-read", "~/a", "--allow-read", "~/a/b", "--deny-read", "~/a/b/c"]
    reads = [allows(sbx, *rules, "--read", f"~/{folder}/file") for folder in FOLDERS[:3]]
    assert reads == [False, True, False]
    assert allows(sbx, "--allow-write", "~/a/b", "--write", "~/a/b/file")
    assert not allows(sbx, "--deny-write", "~/a", "--allow-write", "~/a/b", "--write", "~/a/b/file")


def test_a_rule_above_the_checkout_does_not_reach_the_workspace(sbx):
    sbx.make_checkout(at=sbx.home / "project")
    rules = ["--deny-read", "~/", "--deny-write", "~/"]
    assert allows(sbx, *rules, "--write", "README")
    assert not allows(sbx, *rules, "--read", "~/other")


def test_a_link_in_the_checkout_cannot_aim_an_allowance_at_the_host(sbx):
    target = sbx.mkdir("host")
    (sbx.checkout / "build").symlink_to(target)
    assert not allows(sbx, "--allow-write", "build", "--write", target / "file")
    assert allows(sbx, "--allow-write", target, "--write", target / "file")


def test_denying_writes_does_not_reveal_the_hosts_temporary_files(sbx):
    file = sbx.write(sbx.temporary_folder() / "file", "the host's")
    put(sbx, "project", sandbox__filesystem__denyWrite=[str(file)])
    assert sbx.sh(f"cat {file}").stdout == ""
    assert sbx.sh(f"cat {file}", "--allow-read", file).stdout == "the host's"


@pytest.mark.parametrize(
    ("rule", "denied", "allowed"),
    [
        ("Read(.env)", "src/.env", "src/main.c"),
        ("Read(./.env)", ".env", "src/.env"),
        ("Read(/src/**)", "src/main.c", ".env"),
        ("Read(*.c)", "src/main.c", ".env"),
        ("Read(app/[id])", "app/[id]/page", ".env"),
        ("Edit(src/*.h)", "src/new.h", "src/new.c"),
    ],
)
def test_permission_rules_become_file_rules(sbx, rule, denied, allowed):
    sbx.make_checkout(dict.fromkeys([".env", "src/.env", "src/main.c", "app/[id]/page"], ""))
    put(sbx, "project", permissions__deny=[rule])
    question = "--read" if rule.startswith("Read") else "--write"
    assert not allows(sbx, question, denied)
    assert allows(sbx, question, allowed)


def test_a_verdict_names_its_rule_and_what_history_still_holds(sbx):
    put(sbx, "project", sandbox__filesystem__denyRead=["README"])
    question = "explain", "--json", "--read", "README"
    assert json.loads(sbx.run(*question).expect(1).stdout)["effect"] == "it is hidden"
    verdict = json.loads(sbx.run(*question, "--allow-read", ".git").expect(1).stdout)
    assert f"{sbx.checkout}/.claude/settings.json" in verdict["rule"]
    assert "history" in verdict["effect"]


def test_a_file_that_nothing_lists_comes_with_the_option_that_shows_it(sbx):
    file = sbx.write(sbx.home / "notes", "")
    assert "--allow-read would show it" in sbx.run("explain", "--read", file).expect(1).stdout
    assert allows(sbx, "--allow-read", file, "--read", file)


def test_a_rule_that_hides_the_libraries_is_named(sbx):
    refusal = sbx.run("--deny-read", "/usr/lib", "true").expect(125).stderr
    assert 'no program can start without /usr/lib, which is hidden: denyRead "/usr/lib"' in refusal
    sbx.run("--deny-read", "/usr/games", "true").expect(0)


def test_host_verdicts_follow_ports_wildcards_and_denials(sbx):
    rules = ["--allow-domain", "*.a.test,b.test:8443", "--deny-domain", "x.a.test"]
    hosts = ["Y.a.test.", "b.test:8443", "a.test", "x.a.test", "b.test"]
    assert [allows(sbx, *rules, "--host", host) for host in hosts] == [True] * 2 + [False] * 3


def test_a_host_verdict_judges_an_address_that_it_knows(sbx):
    question = ["--host", "localhost:3000"]
    assert not allows(sbx, "--allow-domain", "localhost:3000", *question)
    assert allows(sbx, "--host-port", "3000", *question)
    rules = ["--allow-domain", "a.test", "--add-host", "a.test:10.0.0.1", "--host", "a.test"]
    assert allows(sbx, *rules)
    assert not allows(sbx, "--deny-domain", "10.0.0.1", *rules)


def test_a_guarded_link_survives_in_a_writable_folder(sbx):
    folder = sbx.write("host/dotfiles/bashrc", "safe\n").parent.parent
    (folder / ".bashrc").symlink_to("dotfiles/bashrc")
    script = f"cd {folder}; rm .bashrc; echo planted >.bashrc; echo kept >other"
    sbx.sh(script, "--allow-write", folder).expect(0)
    assert [(folder / name).read_text() for name in (".bashrc", "other")] == ["safe\n", "kept\n"]


def test_a_hidden_home_takes_writes_unless_they_are_denied(sbx):
    sbx.sh("mkdir ~/.cache", "--deny-read", "~/").expect(0)
    sbx.sh("mkdir ~/.cache", "--deny-read", "~/", "--deny-write", "~/").expect(1)
    assert list(sbx.home.iterdir()) == []


def test_command_verdicts_name_the_rule(sbx):
    put(sbx, "project", permissions__deny=["Bash(git push *)"])
    assert "git push *" in sbx.run("explain", "-c", "make && git push origin").expect(1).stdout
    assert allows(sbx, "-c", "git status")


def test_the_text_has_the_three_sections_and_no_escape_of_the_checkouts(sbx):
    put(sbx, "project", sandbox__filesystem__denyRead=["\x1b[31mred"])
    text = sbx.run("explain", "--env", "A=unshown").expect(0).stdout
    assert {"Mode", "Overrides", "Config"} <= set(text.splitlines())
    assert "red  [project: " in text
    assert "\x1b" not in text
    assert "unshown" not in text


def excluded(pattern):
    return ["--settings", document(sandbox__excludedCommands=[pattern])]


@pytest.mark.parametrize(
    ("wide", "narrow", "word"),
    [
        (["--allow-domain", "github.com"], ["--allow-domain", "codeload.github.com"], "broad"),
        (["--allow-domain", "*.github.com"], ["--preset", "github"], "broad"),
        (["--allow-domain", "*.s3.amazonaws.com"], ["--allow-domain", "*.a.test"], "broad"),
        (["--allow-url", "POST https://github.com/*"], ["--preset", "github"], "broad"),
        (["--learn", "--env", "A_TOKEN=x"], ["--env", "A_TOKEN=x"], "credentials"),
        (["--allow-write", "~/bin"], ["--allow-write", "~/cache"], "$PATH"),
        (["--allow-write", "/etc"], ["--allow-read", "/etc"], "system configuration"),
        (["--allow-write", "~/.bashrc"], ["--allow-write", "~/notes"], "start-up"),
        (["--allow-unix-socket", "~/docker.sock"], ["--allow-unix-socket", "~/db.sock"], "root"),
        (["--allow-read", "~/.aws", "--learn"], ["--allow-read", "~/.aws"], "credentials"),
        (excluded("make *"), excluded("date"), "workspace"),
    ],
)
def test_a_widening_that_undoes_a_protection_gets_a_warning(sbx, wide, narrow, word):
    sbx.write(sbx.home / ".aws/credentials", "key")
    sbx.env["PATH"] += f":{sbx.mkdir(sbx.home / 'bin')}"
    assert any(word in warning for warning in explain(sbx, *wide)["warnings"])
    assert explain(sbx, *narrow)["warnings"] == []


def test_a_quiet_run_warns_too(sbx):
    assert "broad domain" in sbx.sh("true", "-q", "--allow-domain", "github.com").expect(0).stderr


def test_what_runs_outside_later_stays_read_only_in_a_writable_folder(sbx):
    folder = sbx.mkdir("host")
    sbx.write(folder / "deep/project/.git/config", "")
    names = [".bashrc", ".claude/settings.json", "deep/project/.git/hooks/pre-commit"]
    rules = ["--allow-write", folder, "--allow-write", sbx.binary.parent]
    for path in [*(folder / name for name in names), sbx.binary]:
        assert not allows(sbx, *rules, "--write", path), path
    assert allows(sbx, *rules, "--write", folder / "deep/project/main.c")


def test_bare_and_linked_repositories_and_dot_folders_are_guarded_too(sbx):
    folder = sbx.mkdir("host")
    for name in ("bare.git/HEAD", "bare.git/objects/pack", "linked/.git", ".trees/a/.git/config"):
        sbx.write(folder / name, "")
    for name in ("bare.git/hooks/update", "linked/.git", ".trees/a/.git/config"):
        assert not allows(sbx, "--allow-write", folder, "--write", folder / name), name
    git = folder / ".trees/a/.git"
    assert not allows(sbx, "--allow-write", git, "--write", git / "hooks/pre-commit")
    assert allows(sbx, "--allow-write", git, "--write", git / "index")


def test_settings_can_deepen_the_search_for_guarded_files(sbx):
    file = sbx.write("host/1/2/3/4/.mcp.json", "")
    question = ["--allow-write", sbx.top / "host", "--write", file]
    assert allows(sbx, *question)
    put(sbx, "project", sandbox__mandatoryDenySearchDepth=4)
    assert not allows(sbx, *question)


@pytest.mark.parametrize("denied", ["~/", "~/out"])
def test_a_write_allowance_that_a_denial_beats_gets_a_warning(sbx, denied):
    (warning,) = explain(sbx, "--deny-write", denied, "--allow-write", "~/out")["warnings"]
    assert 'allowWrite "~/out"' in warning and f'denyWrite "{denied}"' in warning


@pytest.mark.both_users
@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_a_hidden_system_shows_only_what_is_allowed_in_it(sbx, backend):
    file = sbx.write("host/file", "the host's\n")
    rules = ["--weaker-nested", "--backend", backend, "--deny-read", "/"]
    assert 'denyRead "/"' in sbx.sh("true", *rules).expect(125).stderr
    rules += ["--allow-read", "/usr", "--allow-read", "/etc"]
    script = f"cat README {file} /etc/shadow; echo >/dev/null >$TMPDIR/file && echo >new"
    result = sbx.sh(script, *rules).expect(0)
    assert result.stdout == "hello\n" and b"b/new" in result.patch
    assert sbx.sh(script, *rules, "--allow-read", file).stdout == "hello\nthe host's\n"


def test_no_grant_lets_the_job_write_its_quota(sbx):
    question = ["--allow-write", "/sys/fs", "--write", "/sys/fs/cgroup/cgroup.procs"]
    assert allows(sbx, *question)
    assert not allows(sbx, "--memory", "1G", *question)


def test_hiding_the_devices_is_refused_with_the_rule(sbx):
    assert 'denyRead "/dev"' in sbx.sh("true", "--deny-read", "/dev").expect(125).stderr


def test_a_host_that_would_refuse_the_run_still_explains_it(sbx):
    without_bwrap = {"PATH": sbx.mkdir("empty")}
    explanation = explain(sbx, "--allow-domain", "a.test", env=without_bwrap)
    assert (explanation["mode"], explanation["protections"]) == ("refused", {})
    assert "bwrap" in explanation["refusal"] and "--weaker-nested" in explanation["warnings"][0]
    assert [rule["host"] for rule in explanation["hosts"]] == ["a.test"]
    assert not allows(sbx, "--write", "/usr/file", env=without_bwrap)
    assert explain(sbx)["refusal"] is None


def test_a_hidden_checkout_shows_only_what_is_allowed_in_it(sbx):
    result = sbx.sh("ls . src", "--deny-read", ".", "--allow-read", "src").expect(0)
    assert result.stdout.split() == [".:", "src", "src:", "main.c"]
    assert result.patch == b""


def test_a_macs_plan_can_be_explained_on_any_system(sbx):
    explanation = explain(sbx, "--backend", "seatbelt", "--memory", "1G")
    assert (explanation["backend"], explanation["workspace"]) == ("seatbelt", "copy")
    assert explanation["protections"]["memory"]["status"] == "weaker"


def test_a_tilde_means_the_jobs_own_home_where_that_has_moved(sbx):
    for name in (".npmrc", ".aws/credentials", "notes", "shown/a", "out/a", ".local/bin/tool"):
        sbx.write(sbx.home / name, "a=b\n")
    options = ["--weaker-nested", "--backend", "landlock"]
    options += ["--allow-read", "~/shown", "--allow-write", "~/out"]
    reads = [".npmrc", ".aws/credentials", "notes", "shown/a", "out/a", ".local/bin/tool"]
    writes = ["new", *(name for name in reads if name != ".aws/credentials")]
    tries = [f"cat ~/{name}" for name in reads] + [f"echo >>~/{name}" for name in writes]
    script = "\n".join(f"({each}) >/dev/null 2>&1; echo $?" for each in tries)
    worked = [code == "0" for code in sbx.sh(script, *options).expect(0).stdout.split()]
    said = [allows(sbx, *options, "--read", f"~/{name}") for name in reads]
    said += [allows(sbx, *options, "--write", f"~/{name}") for name in writes]
    assert said == worked and worked[:3] == [True, False, False]
    expanded = sbx.run("explain", *options, "--write", sbx.home / "new").expect(1)
    assert "as the job's ~/new, writes succeed and vanish" in expanded.stdout


def test_a_default_is_shown_in_its_own_unit(sbx):
    text = sbx.run("explain").expect(0).stdout
    assert "sbxRun.attempts = 1 " in text and "sbxRun.timeout = 1h" in text


@pytest.mark.parametrize("rule", ["--deny-read", "--deny-write"])
def test_it_foretells_what_landlock_cannot_keep_within_a_writable_folder(sbx, rule):
    inner = sbx.mkdir("shared/inner")
    options = ["--weaker-nested", "--backend", "landlock", "--allow-write", inner.parent]
    sbx.sh("true", *options).expect(0)
    assert explain(sbx, *options)["refusal"] is None

    options += [rule, inner]
    refusal = explain(sbx, *options)["refusal"]
    assert f"{inner}, which lies in the writable folder" in refusal
    assert refusal in sbx.sh("true", *options).expect(125).stderr
    assert "a run would exit 125 here" in sbx.run("explain", *options, "--write", inner).stderr
