"""What doctor says of a host. `--fix` changes the host, so only tests/vm lets it be root."""

import json
import shutil

import pytest

from harness import BUILD, need
from quota_support import hide_cgroups

QUOTAS = ("memory", "cpu", "pids")


def diagnose(sbx, code, **options):
    return json.loads(sbx.run("doctor", "--json", **options).expect(code).stdout)


@pytest.mark.both_users
def test_doctor_claims_what_a_run_then_gets(sbx):
    sbx.delegate_cgroup()
    diagnosis = diagnose(sbx, 0)
    assert (diagnosis["mode"], diagnosis["backend"], diagnosis["gaps"]) == ("full", "bwrap", [])
    quotas = ("--memory", "1G", "--cpus", "1", "--pids", "99", "--disk", "1G")
    report = sbx.sh("true", *quotas).expect(0).report
    for name, claim in report["protections"].items():
        assert diagnosis["protections"][name]["status"] == claim["status"]


@pytest.mark.no_sanitizers("LeakSanitizer cannot run under strace")
def test_a_cgroup_that_looks_writable_and_cannot_be_made_is_a_gap(sbx):
    """As under SELinux, or at cgroup.max.descendants."""
    sbx.delegate_cgroup()
    refusing = [need("strace"), "-o/dev/null", "--inject=/^mkdir:error=EACCES", sbx.binary]
    diagnosis = json.loads(sbx.host(*refusing, "doctor", "--json").expect(1).stdout)
    assert [diagnosis["protections"][name]["status"] for name in QUOTAS] == ["off"] * 3
    (gap,) = diagnosis["gaps"]
    assert gap["subject"] == "memory, cpu, pids" and "cannot make the cgroup" in gap["cause"]


def test_doctor_works_in_any_folder_and_leaves_nothing(sbx):
    sbx.delegate_cgroup()
    for folder in ("/", sbx.home):
        assert "mode: full" in sbx.run("doctor", cwd=folder).expect(0).stdout
    assert list(sbx.home.iterdir()) == []


@pytest.mark.as_user
def test_a_missing_cgroup_is_one_gap_with_a_fix(sbx):
    hide_cgroups(sbx)
    diagnosis = diagnose(sbx, 1)
    assert diagnosis["mode"] == "degraded"
    assert [diagnosis["protections"][name]["status"] for name in QUOTAS] == ["weaker"] * 3
    (gap,) = diagnosis["gaps"]
    assert gap["subject"] == "memory, cpu, pids"
    text = sbx.run("doctor").expect(1).stdout
    assert gap["fix"]
    assert gap["fix"] in text
    assert "--weaker-nested" in text


@pytest.mark.as_user
def test_a_requirement_that_is_not_met_is_a_gap(sbx):
    hide_cgroups(sbx)
    result = sbx.run("doctor", "--json", "--require", "network,memory").expect(1)
    gaps = json.loads(result.stdout)["gaps"]
    assert [gap["subject"] for gap in gaps] == ["memory, cpu, pids", "memory"]
    assert "requires" in gaps[1]["cause"]


@pytest.mark.as_user
def test_doctor_does_not_blame_the_host_for_what_settings_decide(sbx):
    hide_cgroups(sbx)
    managed = sbx.write("managed.json", '{"sandbox": {"enableWeakerNestedSandbox": false}}')
    assert "forbid" not in sbx.run("doctor").expect(1).stdout
    assert "forbid" in sbx.run("doctor", "--managed-settings", managed).expect(1).stdout
    disabled = sbx.run("doctor", "--settings", '{"sandbox": {"enabled": false}}').expect(1)
    assert "sandbox.enabled or --backend turns the sandbox off" in disabled.stdout


@pytest.mark.as_user
@pytest.mark.no_sanitizers("LeakSanitizer cannot run under strace")
@pytest.mark.parametrize("status", [0, 1])
def test_after_sudo_the_diagnosis_is_that_of_a_fresh_program(sbx, status):
    """An AppArmor profile attaches only at exec. This sudo changes nothing."""
    hide_cgroups(sbx)
    sudo = sbx.write("programs/sudo", f'#!/bin/sh\necho "asked: $*" >&2; exit {status}', 0o755)
    traced = [need("strace"), "--trace=execve", sbx.binary, "doctor", "--fix", "--json"]
    result = sbx.host(*traced, env={"PATH": f"{sudo.parent}:{sbx.env['PATH']}"}).expect(1)
    assert result.stderr.count(f"asked: --non-interactive -- {sbx.binary} doctor --fix") == 1
    assert ("have root apply" in result.stderr) == bool(status)
    assert '"doctor", "--json"]' in result.stderr
    assert json.loads(result.stdout)["mode"] == "degraded"


def test_a_missing_bwrap_is_named_with_its_package(sbx):
    programs = sbx.mkdir("programs")
    (programs / "git").symlink_to(need("git"))
    diagnosis = diagnose(sbx, 1, env={"PATH": programs})
    assert (diagnosis["mode"], diagnosis["backend"]) == ("degraded", "landlock")
    assert "bubblewrap" in diagnosis["gaps"][0]["fix"]


def gaps_of(sbx, program, **options):
    report = json.loads(sbx.host(program, "doctor", "--json", **options).stdout)
    return {gap["subject"]: gap for gap in report["gaps"]}


def test_every_helper_is_started(sbx):
    copy = shutil.copytree(sbx.binary.parent, sbx.top / "copy", symlinks=True)
    helpers = {path.name for path in (BUILD / "libexec").iterdir()}
    assert helpers & gaps_of(sbx, copy / "sbx-run").keys() == set()

    for name in helpers:
        sbx.write(copy / "libexec" / name, "#!/bin/sh\necho no libfoo.so >&2; exit 127", 0o755)
    sbx.write(copy / "libexec/sbx-meter", "#!/bin/sh\necho 0.0.1", 0o755)
    (copy / "libexec/sbx-proxy").unlink()
    gaps = gaps_of(sbx, copy / "sbx-run")
    assert helpers <= gaps.keys()
    assert "status 127: no libfoo.so" in gaps["sbx-patch"]["cause"]
    assert "is not of version" in gaps["sbx-meter"]["cause"]
    assert "cannot find" in gaps["sbx-proxy"]["cause"]
    sbx.host(copy / "sbx-run", "doctor").expect(1)


@pytest.mark.parametrize(
    ("version", "fit"), [("2.29.3", False), ("1.40.0", False), ("2.30.2", True), ("3.0.0", True)]
)
def test_an_old_git_is_a_gap(sbx, version, fit):
    git = sbx.write("programs/git", f"#!/bin/sh\necho git version {version}", 0o755)
    gaps = gaps_of(sbx, sbx.binary, env={"PATH": f"{git.parent}:{sbx.env['PATH']}"})
    assert ("patch" not in gaps) == fit
    assert fit or gaps["patch"]["fix"] == "install git 2.30 or later"
