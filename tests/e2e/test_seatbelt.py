"""The Seatbelt profile, read on Linux: what it decides, and that its peers speak the same way."""

import random
import re
from pathlib import Path

import pytest

from harness import REPOSITORY
from seatbelt_support import (
    Profile,
    codex_profile_text,
    names,
    on_a_mac,
    our_profile,
    parse,
    reviewed,
    reviewed_rules,
    runtime_profile,
)
from settings_support import explain, put

# Neither peer lists processes, tells TCP from UDP, or names a domain or links. Apple's profiles do.
OURS_ALONE = {"process-info-listpids", "tcp", "preference-domain", "SYMLINK"}
SWITCHES = {
    "sandbox__allowAppleEvents": True,
    "sandbox__enableWeakerNetworkIsolation": True,
    "sandbox__network__allowLocalBinding": True,
    "sandbox__network__allowAllUnixSockets": True,
    "sandbox__network__allowMachLookup": ["com.example.one", "com.example.many.*"],
}
RUNTIME_SWITCHES = {key.split("__")[-1]: value for key, value in SWITCHES.items()}


def proxy_rules():
    source = (REPOSITORY / "network/server/darwin/confine.c").read_text()
    literals = re.findall(r'"(.*)\\n"', source)
    return parse("".join(literals).replace('\\"', '"'))


def test_explain_prints_the_profile_for_seatbelt_only(sbx):
    assert "(deny default)" in sbx.run("explain", "--backend", "seatbelt").expect(0).stdout
    assert "(deny default)" not in sbx.run("explain").expect(0).stdout


def test_strict_closes_the_host_but_for_what_is_needed(sbx):
    tool, library = sbx.write("tool/bin/tool", ""), sbx.write("tool/lib/library", "")
    others = [sbx.write(name, "") for name in ("tool/notes", "home/notes")]
    sbx.env["PATH"] += f":{tool.parent}"
    profile = our_profile(sbx)
    for path in ("/", "/usr/bin/git", "/private/etc/hosts", "/dev/null", tool, library):
        assert profile.allows("file-read-data", on_a_mac(path)), path
    assert profile.allows("file-write-data", "/dev/null")
    assert profile.allows("file-read-metadata", on_a_mac(sbx.top), is_folder=True)
    standard = our_profile(sbx, "--credentials", "standard")
    for path in (*others, "/Volumes/disk/file", "/private/var/log/system.log"):
        assert not profile.allows("file-read-data", on_a_mac(path)), path
        assert standard.allows("file-read-data", on_a_mac(path)), path


def test_the_workspace_is_writable_and_the_checkout_and_credentials_are_not(sbx):
    key = sbx.write(sbx.home / ".ssh/id_ed25519", "key")
    profile = our_profile(sbx, "--deny-write", "src/main.c", "--state-dir", sbx.state)
    copy = on_a_mac(sbx.state) / "runs/ID/workspace/w" / sbx.checkout.name
    assert profile.allows("file-write-data", copy / "README")
    assert profile.allows("file-read-data", on_a_mac(sbx.checkout) / "README")
    assert profile.allows("file-read-metadata", copy.parent, is_folder=True)
    assert profile.allows("network-outbound", copy / "own.socket")
    assert not profile.allows("file-write-data", on_a_mac(sbx.checkout) / "README")
    assert not profile.allows("file-write-data", copy / "src/main.c")
    assert not profile.allows("file-write-unlink", copy / "src", is_folder=True)
    assert not profile.allows("file-read-data", on_a_mac(key))
    assert not profile.allows("file-read-data", on_a_mac(sbx.state) / "runs/other/file")
    assert not profile.allows("file-read-data", "/dev/ttys001")
    assert not profile.allows("sysctl-read", "kern.procargs2.1")


def test_the_jobs_folders_take_sockets_at_their_short_paths_and_tmp_is_closed(sbx):
    state = sbx.top / ("long" * 20)
    explanation = explain(sbx, "--backend", "seatbelt", "--state-dir", state)
    paths = [each.split("=", 1)[1] for each in explanation["profile_parameters"]]
    (tmpdir,) = {path for path in paths if path.endswith("/ID/tmp")}
    assert tmpdir.startswith("/private/var/tmp/sbx-run-")
    profile = our_profile(sbx, "--state-dir", state)
    for operation in ("file-write-data", "network-bind", "network-outbound"):
        assert profile.allows(operation, f"{tmpdir}/socket"), operation
        assert not profile.allows(operation, tmpdir.replace("/ID/", "/other/")), operation
        assert not profile.allows(operation, "/private/tmp/socket"), operation
    assert our_profile(sbx, "--allow-write", "/tmp").allows("file-write-data", "/private/tmp/file")


def test_the_runs_ca_can_be_read_and_not_changed(sbx):
    profile = our_profile(sbx, "--allow-domain", "a.test", "--state-dir", sbx.state)
    certificates = on_a_mac(sbx.state) / "runs/ID/network/ca.pem"
    assert profile.allows("file-read-data", certificates)
    assert not profile.allows("file-write-data", certificates)


def test_the_feedback_can_be_read_by_a_job_that_gets_some(sbx):
    file = on_a_mac(sbx.state) / "runs/ID/feedback/feedback.txt"
    assert not our_profile(sbx, "--state-dir", sbx.state).allows("file-read-data", file)
    profile = our_profile(sbx, "--state-dir", sbx.state, "--attempts", "2", "--verify", "true")
    assert profile.allows("file-read-data", file) and not profile.allows("file-write-data", file)


def test_only_codex_gets_the_preferences_daemon_and_only_its_own_domain(sbx):
    plain, codex = our_profile(sbx), our_profile(sbx, "--preset", "codex")
    for need in [
        ("mach-lookup", "com.apple.cfprefsd.agent"),
        ("mach-lookup", "com.apple.cfprefsd.daemon"),
        ("user-preference-read", "com.openai.codex"),
    ]:
        assert codex.allows(*need) and not plain.allows(*need), need
    assert codex.allows("ipc-posix-shm", "apple.cfprefs.daemonv1")
    assert not codex.allows("user-preference-read", "com.example.other")
    assert not codex.allows("user-preference-write", "com.openai.codex")


def test_a_helpers_jail_can_load_programs_and_has_no_network():
    profile = Profile(reviewed(REPOSITORY / "tests/unit/seatbelt/helper.sb"))
    cache = "/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld/dyld_shared_cache_arm64e"
    assert profile.allows("file-read-data", cache)
    assert profile.allows("file-write-data", "/private/var/tmp/source/files/new")
    assert not profile.allows("file-write-data", "/private/var/tmp/source/archive")
    assert not profile.allows("file-read-data", "/System/Volumes/Data/Users/ci/notes")
    assert not profile.allows("network-outbound", "localhost:49152")


def test_a_host_socket_is_open_by_name_and_not_by_leave_to_write(sbx):
    named, other = (sbx.write(f"host/{name}", "") for name in ("named", "other"))
    profile = our_profile(sbx, "--allow-write", named.parent, "--allow-unix-socket", named)
    assert profile.allows("network-outbound", on_a_mac(named))
    assert not profile.allows("network-outbound", on_a_mac(other))


def test_of_the_loopback_only_the_tcp_ports_of_the_run_are_open(sbx):
    profile = our_profile(sbx, "--host-port", 5432)
    for port in (49152, 5432):
        assert profile.allows("network-outbound", f"localhost:{port}")
        assert not profile.allows("network-outbound", f"udp localhost:{port}")
    assert not profile.allows("network-outbound", "localhost:5433")


def test_dyld_loads_nothing_of_the_jobs_into_an_excluded_command(sbx):
    put(sbx, "managed", sandbox__excludedCommands=["printenv *"])
    names = ["DYLD_INSERT_LIBRARIES", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_FRAMEWORK_PATH"]
    env = dict.fromkeys(names, f"lib:{sbx.checkout}/lib:/usr/lib")
    result = sbx.sh(f"printenv {' '.join(names)}", env=env).expect(0)
    assert result.stdout == "/usr/lib\n" * len(names)


@pytest.mark.parametrize("seed", range(3))
def test_the_profile_decides_as_the_plan_does(sbx, seed):
    chance = random.Random(seed)
    folders = ["", "a", "a/b", "a/b/c", "a-b", "d"]
    files = [sbx.write(Path("host", folder, "file"), "") for folder in folders]
    flags = ["--allow-read", "--deny-read", "--allow-write", "--deny-write"]
    rules = []
    for _ in range(8):
        file = chance.choice(files)
        rules += [chance.choice(flags), chance.choice([file, file.parent, file.parent])]
    profile = our_profile(sbx, *rules)
    for file in files:
        for question, operation in (("--read", "file-read-data"), ("--write", "file-write-data")):
            verdict = sbx.run("explain", "--backend", "seatbelt", *rules, question, file)
            assert verdict.code == (not profile.allows(operation, on_a_mac(file))), verdict


@pytest.mark.parametrize(
    ("key", "weaker"),
    [
        ("sandbox__allowAppleEvents", {"filesystem", "network", "processes"}),
        ("sandbox__enableWeakerNetworkIsolation", {"network"}),
        ("sandbox__network__allowLocalBinding", {"network"}),
    ],
)
def test_a_setting_that_opens_the_sandbox_shows_in_the_claims(sbx, key, weaker):
    def rate():
        plan = explain(sbx, "--backend", "seatbelt")
        claims = plan["protections"].items()
        return plan["mode"], {name for name, claim in claims if claim["status"] == "weaker"}

    assert rate() == ("full", set())
    put(sbx, "user", **{key: True})
    assert rate() == ("degraded", weaker)


def test_only_the_user_can_allow_apple_events_and_is_warned(sbx):
    put(sbx, "project", sandbox__allowAppleEvents=True)
    assert not our_profile(sbx, "--trust-project").allows("appleevent-send")
    put(sbx, "user", sandbox__allowAppleEvents=True)
    assert our_profile(sbx).allows("appleevent-send")
    assert "unconfined programs" in sbx.run("explain", "--backend", "seatbelt").stderr


@pytest.mark.slow
def test_each_name_and_service_is_one_that_a_peer_ships(sbx):
    rules = [*reviewed_rules(), *proxy_rules()]
    files = {"readConfig": {"denyOnly": ["/a"]}, "writeConfig": {"allowOnly": ["/b"]}}
    runtime = runtime_profile(sbx, allowPty=True, **files, **RUNTIME_SWITCHES).rules
    codex = codex_profile_text()
    known = names(runtime) | set(re.findall(r"[\w*-]+", re.sub(r'; .*|"[^"\n]*"', "", codex)))
    assert len(names(rules)) > 50
    assert names(rules) - known == OURS_ALONE

    services = set(re.findall(r"com\.apple\.[\w.-]+", str(rules)))
    assert services <= set(re.findall(r"com\.apple\.[\w.-]+", str(runtime) + codex))

    # Each opens with the default and then only allows or denies, broadly before narrowly.
    base = re.sub(";.*", "", codex[codex.index("(version 1)") :])
    start = parse(base[: base.index("(allow process-fork)")])
    assert our_profile(sbx).rules[: len(start)] == start
    assert [rule[:2] for rule in runtime[: len(start)]] == start


def test_rules_in_our_order_decide_as_in_the_sandbox_runtimes(sbx):
    """The runtime's profile runs on Macs, so its intent here also checks our model of Seatbelt."""
    host = sbx.top / "host"
    names = ["open", "hidden/file", "hidden/shown/file", "hidden/shown/key"]
    names += ["out/file", "out/deep/frozen", "out/deep/free", "out/secret"]
    for name in names:
        sbx.write(host / name, "")
    hidden, shown = ["hidden", "hidden/shown/key", "out/secret"], ["hidden/shown"]
    policy = {"--deny-read": hidden, "--allow-read": shown}
    policy |= {"--allow-write": ["out"], "--deny-write": ["out/deep/frozen", "out/secret"]}
    flags = [f"{flag}={host / name}" for flag in policy for name in policy[flag]]
    ours = our_profile(sbx, "--allow-read", host, *flags)
    host = on_a_mac(host)
    hidden, shown, writable, frozen = ([host / name for name in each] for each in policy.values())
    theirs = runtime_profile(
        sbx,
        readConfig={"denyOnly": hidden, "allowWithinDeny": shown},
        writeConfig={"allowOnly": writable, "denyWithinAllow": frozen},
    )

    def allowed(profile, operation):
        paths = [*names, "out/deep"]
        return {name for name in paths if profile.allows(operation, host / name)}

    for operation in ("file-read-data", "file-write-data", "file-write-unlink"):
        assert allowed(ours, operation) == allowed(theirs, operation), operation
    assert allowed(theirs, "file-write-unlink") == {"out/file", "out/deep/free"}
    assert allowed(theirs, "file-read-data") & set(names[:4]) == {"open", "hidden/shown/file"}


@pytest.mark.parametrize("switched_on", [False, True])
def test_each_switch_opens_what_the_sandbox_runtimes_does(sbx, switched_on):
    put(sbx, "user", **(SWITCHES if switched_on else {}))
    theirs = runtime_profile(sbx, **(RUNTIME_SWITCHES if switched_on else {}))
    switched = [
        ("appleevent-send", ""),
        ("lsopen", ""),
        ("mach-lookup", "com.apple.trustd.agent"),
        ("mach-lookup", "com.example.one"),
        ("mach-lookup", "com.example.many.more"),
        ("network-bind", "localhost:8080"),
        ("network-outbound", "localhost:8080"),
        ("network-outbound", "/opt/service.socket"),
    ]
    ours = our_profile(sbx, "--credentials", "standard")  # the runtime shows the whole host
    for profile in (ours, theirs):
        assert [profile.allows(*each) for each in switched] == [switched_on] * len(switched)
        assert profile.allows("network-outbound", "localhost:49152")
        assert not profile.allows("network-outbound", "203.0.113.7:443")
    assert not ours.allows("mach-lookup", "com.apple.SecurityServer")
    assert not ours.allows("network-outbound", "/private/var/run/mDNSResponder")
