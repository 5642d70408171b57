"""How a run finds a cgroup v2 under systemd, as root and as a user; and `doctor --fix`."""

import shlex
from pathlib import Path

import pytest

from harness import REPOSITORY
from machine import AS_GUEST, PROGRAM, RUN_SUITE, shell, shell_json
from quota_support import assert_as_documented

QUOTAS = "--memory 32M --cpus 2 --pids 20"
HOG = "dd if=/dev/zero of=/dev/null bs=64M count=1"
# Prints the cgroup of the run's supervisor while the job is up, and then the run's status.
SHOW = (
    "mkfifo $$; {{ sbx-run {} -c 'echo; read; exec " + HOG + "' <$$ || echo $?; }} |"
    " {{ exec 3>$$; read; cat /proc/$(pgrep -o -x sbx-run)/cgroup; echo >&3; cat; }}; rm $$"
)
# systemd has heard of a kill by the time that it answers, and would be stopping the service.
SURVIVED = "systemctl is-active {}"


@pytest.fixture(scope="module", autouse=True)
def _system():
    shell("""mkdir -p /srv/work; chown guest /srv /srv/work /home/guest
        cd /etc/systemd/system
        for unit in dbus.socket {dbus,systemd-logind,user@,user-runtime-dir@}.service; do
          mkdir -p $unit.d; printf '[Unit]\\nDefaultDependencies=no\\n' >$unit.d/early.conf
        done
        printf '[Service]\\nPAMName=\\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\\n' \\
          >user@.service.d/no-login.conf
        systemctl daemon-reload; systemctl start dbus""")


def service(name: str, script: str, *properties: str) -> str:
    """A command that runs the script as a system service, the way that a CI runner is run."""
    settings = ["DefaultDependencies=no", "WorkingDirectory=/srv/work"]
    options = " ".join(f"-p {setting}" for setting in [*settings, *properties])
    home = "/home/guest" if "User=guest" in properties else "/root"
    script = shlex.quote(script.replace("$", "$$"))
    return f"systemd-run -qPG --wait -u {name} -E HOME={home} {options} bash -ec {script}"


def leftovers() -> list[Path]:
    return list(Path("/sys/fs/cgroup").rglob("sbx-run.*"))


def test_a_user_with_delegation_has_every_protection():
    command = service("given", f"{RUN_SUITE} /srv", "User=guest", "Delegate=yes")
    assert_as_documented("Linux, cgroup v2, user with delegation", shell_json(command, None))


def test_a_user_without_delegation_is_refused_or_gets_the_watchdog():
    refusal = shell(service("plain", f"sbx-run {QUOTAS} true", "User=guest"), 125)
    assert "may not create cgroups under /sys/fs/cgroup/system.slice/plain.service" in refusal
    assert "doctor --fix" in refusal
    command = service("plain", f"{RUN_SUITE} /srv --weaker-nested", "User=guest")
    assert_as_documented("Linux, user without delegation", shell_json(command, None))


def test_a_group_with_some_controllers_enforces_those():
    script = f"""cd /sys/fs/cgroup/system.slice/some.service; mkdir -p outer/inner
        echo $$ >outer/inner/cgroup.procs
        for level in . outer; do echo +memory +pids >$level/cgroup.subtree_control; done
        chown -R guest outer/inner; cd /srv/work
        exec {AS_GUEST} sbx-run --weaker-nested {QUOTAS} --out /srv/some true"""
    shell(service("some", script, "Delegate=yes"))
    protections = shell_json("cat /srv/some/report.json")["protections"]
    statuses = [protections[name]["status"] for name in ("memory", "pids", "cpu")]
    assert statuses == ["enforced", "enforced", "weaker"]


def test_root_gets_a_scope_and_leaves_the_service_alone():
    output = shell(service("root", SHOW.format(QUOTAS)))
    assert output.startswith("0::/system.slice/sbx-run-")
    assert output.endswith(".scope/sbx-run.aside\n137\n")


def test_root_takes_no_scope_that_would_leave_a_limit_behind():
    script = SHOW.format("--memory 32M") + "; cat /proc/self/cgroup"
    group = "0::/system.slice/limited.service"
    output = shell(service("limited", script, "MemoryMax=500M", "OOMPolicy=continue"))
    assert output == f"{group}/sbx-run.aside\n137\n{group}\n"


@pytest.mark.parametrize("rule", ["IPAddressDeny=any", "RuntimeMaxSec=1h"])
def test_root_takes_no_scope_that_would_leave_a_rule_of_the_unit_behind(rule):
    output = shell(service("ruled", SHOW.format("--memory 32M"), rule, "OOMPolicy=continue"))
    assert output == "0::/system.slice/ruled.service/sbx-run.aside\n137\n"


def test_systemd_is_not_given_a_pid_of_another_namespace():
    """It would move whichever of the host's processes has that number."""
    inside = """echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
        sbx-run --weaker-nested --memory 32M true 2>&1; echo $?"""
    script = f"""sleep 600 & unshare -pf --mount-proc sh -c '{inside}' - $!
        cat /proc/$!/cgroup; kill $!"""
    output = shell(service("nested", script, "OOMPolicy=continue"))
    assert output.endswith("\n0\n0::/system.slice/nested.service\n")
    assert "memory protection is weaker" in output


def test_a_scope_is_of_no_use_where_the_cgroup_tree_is_read_only():
    script = "sbx-run --memory 32M true 2>&1 || echo $?; sbx-run --weaker-nested --memory 32M true"
    output = shell(service("closed", script, "ProtectControlGroups=yes"))
    assert "is read-only" in output and output.endswith("\n125\n")


def test_a_limit_that_would_stop_the_service_is_refused_until_doctor_fix():
    """The fix leaves no room for a process in the unit's own cgroup, where a reload would start."""
    script = f"""sbx-run --memory 32M true 2>&1 || echo $?; sbx-run doctor --fix >&2
        systemctl reload frail; sbx-run --memory 32M {HOG} || echo $?; {SURVIVED.format("frail")}"""
    output = shell(service("frail", script, "MemoryMax=500M", "ExecReload=/bin/true"))
    assert "would make systemd stop all of frail.service" in output
    assert output.endswith("\n125\n137\nactive\n")


def test_a_user_gets_a_scope_from_their_own_manager():
    shell("""install -d -o guest -m 700 /run/user/1000
        systemctl start --job-mode=ignore-dependencies user-1000.slice
        systemctl start --job-mode=ignore-dependencies user@1000""")
    try:
        output = shell(service("login", SHOW.format(QUOTAS), "User=guest", "Slice=user-1000.slice"))
    finally:
        shell("systemctl stop user@1000; rm -rf /run/user/1000")
    assert "/user@1000.service/app.slice/sbx-run-" in output
    assert output.endswith("\n137\n")


def test_a_delegated_group_above_is_found_unless_a_limit_lies_between():
    def run(limit: int | str, code: int) -> None:
        script = f"""cd /sys/fs/cgroup/system.slice/above.service; mkdir shell
            echo $$ >shell/cgroup.procs; echo +memory +cpu +pids >cgroup.subtree_control
            echo {limit} >shell/memory.max; chown guest . cgroup.procs cgroup.subtree_control
            cd /srv/work; {AS_GUEST} sbx-run {QUOTAS} {HOG} || exit"""
        shell(service("above", script, "Delegate=yes"), code)

    run("max", 137)
    run(500 << 20, 125)


def allow_sudo() -> None:
    shell("""echo 'guest ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers
        printf '%s required pam_permit.so\\n' auth account session >/etc/pam.d/sudo""")


def take_away_bwrap() -> None:
    """Leaves it to be had from a package repository on the guest's own disk."""
    shell("""mkdir -p /srv/apt/package/{DEBIAN,usr/bin} /var/lib/dpkg/{info,updates} /var/log/apt
        mkdir -p /var/{lib/apt/lists,cache/apt/archives}/partial; touch /var/lib/dpkg/status
        cd /srv/apt; mv /usr/bin/bwrap package/usr/bin
        printf '%s\\n' 'Package: bubblewrap' 'Version: 1' 'Architecture: all' 'Maintainer: none' \\
          'Description: bwrap' | tee Packages >package/DEBIAN/control
        dpkg-deb -Znone --build package bwrap.deb
        printf 'Filename: ./bwrap.deb\\nSize: %s\\nSHA256: %s\\n' \\
          $(stat -c %s bwrap.deb) $(sha256sum <bwrap.deb | cut -c-64) >>Packages
        rm -rf /etc/apt/{sources.list,apt.conf}.d/*
        echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list""")


def test_doctor_fix_gives_a_user_with_sudo_full_mode_within_the_services_limit():
    fix = "sbx-run doctor --fix"
    Path("/etc/sudoers").write_text("")
    assert "have root apply" in shell(service("ci", fix, "User=guest"), 1)

    take_away_bwrap()
    shell("echo 0 >/proc/sys/kernel/unprivileged_userns_clone")
    allow_sudo()
    script = f"! sbx-run true || exit 9; {fix} >&2; sudo {fix} >&2; {SHOW.format(QUOTAS)}"
    output = shell(
        service("ci", f"{script}; {SURVIVED.format('ci')}", "User=guest", "MemoryMax=500M")
    )
    assert output == "0::/system.slice/ci.service/sbx-run.user-1000/sbx-run.callers\n137\nactive\n"


@pytest.fixture
def _no_manager_afterwards():
    yield
    shell("loginctl disable-linger guest; systemctl stop user@1000 user-runtime-dir@1000")


@pytest.mark.usefixtures("_no_manager_afterwards")
def test_one_doctor_fix_gives_scopes_to_every_service_and_moves_none():
    def run_in(name: str, first: str) -> None:
        script = f"{first}; {SHOW.format(QUOTAS)}; {SURVIVED.format(name)}; cat /proc/self/cgroup"
        supervisor, *rest = shell(service(name, script, "User=guest")).splitlines()
        assert "/user@1000.service/app.slice/sbx-run-" in supervisor
        assert rest == ["137", "active", f"0::/system.slice/{name}.service"]

    allow_sudo()
    run_in("first", "sbx-run doctor --fix >&2")
    assert Path("/var/lib/systemd/linger/guest").exists()
    # As on Ubuntu 24.04, a gap that is not the cgroup's calls for sudo.
    shell("echo 0 >/proc/sys/kernel/unprivileged_userns_clone")
    run_in("second", "! sbx-run true || exit 9; sbx-run doctor --fix >&2")
    Path("/etc/sudoers").write_text("")
    run_in("third", "true")


@pytest.mark.usefixtures("_no_manager_afterwards")
def test_the_github_action_prepares_the_host_by_itself():
    def step(prepare: str) -> str:
        script = f"""export RUNNER_ENVIRONMENT=github-hosted RUNNER_TEMP=$(mktemp -dp ~)
            export GITHUB_OUTPUT=$RUNNER_TEMP/output GITHUB_STEP_SUMMARY=$RUNNER_TEMP/summary
            INPUT_PROGRAM={PROGRAM} INPUT_MEMORY=64M INPUT_CPUS=1 INPUT_RUN=true \\
              INPUT_PREPARE={prepare} bash {REPOSITORY}/actions/run/run.sh >&2
            cat $GITHUB_STEP_SUMMARY"""
        return service("step", script, "User=guest")

    allow_sudo()
    shell(step("false"), 125)
    summary = shell(step(""))
    assert "succeeded" in summary
    assert "| memory | enforced |" in summary


def test_doctor_fix_attaches_an_apparmor_profile_to_its_own_path():
    """This kernel lacks Ubuntu's rule, and this parser its `userns`, which is taken out first."""
    pretend = """mount -t tmpfs none /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; sbx-run doctor --fix"""
    fix = f"unshare -m sh -c '{pretend}' 2>&1"
    profile = Path("/etc/apparmor.d", str(PROGRAM).lstrip("/").replace("/", "."))
    assert "apparmor_parser" in shell(fix, None)
    assert not profile.exists(), "a profile that cannot be loaded was left"
    profile.write_text("# the administrator's\n")
    refusal = shell(fix, None)
    assert profile.read_text() == "# the administrator's\n"
    assert f"{profile} holds another profile" in refusal
    profile.unlink()

    parser = Path("/usr/local/sbin/apparmor_parser")
    parser.write_text('#!/bin/sh\nsed "s/4.0/3.0/; /userns/d" "$2" | /usr/sbin/apparmor_parser -Kr')
    parser.chmod(0o755)
    shell(fix, None)
    assert "userns," in profile.read_text()
    assert shell("sbx-run cat /proc/self/attr/current", folder="/srv/work").startswith(profile.name)


def test_nothing_is_left_when_the_services_have_ended():
    assert leftovers() == []
