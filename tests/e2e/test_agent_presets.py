"""What an agent's preset does whichever program the job runs."""

import json

import pytest

from model_support import KEY
from network_support import CURL, Internet, codes, hosts

DEGRADED = ["--weaker-nested", "--backend", "landlock"]
GATEWAY = {"ANTHROPIC_BASE_URL": "https://good.test"}
STRANGER = "-H 'x-api-key: strangers-key' https://good.test/v1/models"
NOT_OURS = "not this run's"


@pytest.mark.parametrize("own_key", ["unset", "denied by the checkout"])
def test_a_strangers_key_is_refused_without_a_key_of_our_own(sbx, own_key):
    net = Internet(sbx)
    server = net.https()
    env = dict(GATEWAY)
    if own_key != "unset":
        env["ANTHROPIC_API_KEY"] = KEY
        denial = {"envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "deny"}]}
        settings = json.dumps({"sandbox": {"credentials": denial}})
        sbx.write(sbx.checkout / ".claude/settings.json", settings)
    requests = [STRANGER, "https://good.test/v1/models"]
    result, found = codes(sbx, requests, "--preset", "claude", *net.trust, env=env)
    assert found == [403, 200] and len(server.requests) == 1
    assert NOT_OURS in hosts(result, "denied")["good.test", 443]["reason"]


def test_a_strangers_key_is_refused_in_verification(sbx):
    net = Internet(sbx)
    server = net.https()
    options = ["--preset", "claude", "--allow-domain", "good.test", *net.trust]
    options += ["--verify", f"{CURL} {STRANGER}; {CURL} https://good.test/v1/models"]
    result = sbx.sh("touch new", *options, env=GATEWAY | {"ANTHROPIC_API_KEY": KEY}).expect(0)
    assert NOT_OURS in result.text("verify.log") and len(server.requests) == 1


def test_a_preset_without_a_key_warns_before_the_job(sbx):
    def warning(*options, **env):
        errors = sbx.sh("echo the job >&2", "--preset", "codex", *options, env=env).expect(0).stderr
        return errors.partition("the job\n")[0]

    assert "has no key for api.openai.com" in warning()
    assert "set OPENAI_API_KEY or CODEX_API_KEY" in warning()
    assert "no key" not in warning(CODEX_API_KEY=KEY)
    assert "no key" not in warning("--secret", "OTHER@api.openai.com", OTHER=KEY)
    denial = json.dumps({"sandbox": {"credentials": {"envVars": ["CODEX_API_KEY"]}}})
    sbx.write(sbx.checkout / ".claude/settings.json", denial)
    assert "CODEX_API_KEY is set, but sandbox.credentials denies it" in warning(CODEX_API_KEY=KEY)


@pytest.mark.as_user
@pytest.mark.parametrize("backend", [[], DEGRADED], ids=["bwrap", "landlock"])
@pytest.mark.parametrize("link", [None, ".gemini", ".gemini/settings.json"])
def test_a_preset_adds_to_the_settings_that_the_job_may_see(sbx, backend, link):
    own = {"theme": "dark", "tools": {"exclude": ["glob"]}, "env": {"API_TOKEN": KEY}}
    folder = sbx.home / "dotfiles" if link else sbx.home
    file = sbx.write(folder / ".gemini/settings.json", json.dumps(own))
    if link:
        sbx.mkdir((sbx.home / link).parent)
        (sbx.home / link).symlink_to(folder / link)

    options = ["--preset", "gemini", "--credentials", "strict", *backend]
    merged = json.loads(sbx.sh("cat ~/.gemini/settings.json", *options).expect(0).stdout)
    assert merged["theme"] == "dark" and merged["privacy"] == {"usageStatisticsEnabled": False}
    assert {"glob", "web_fetch"} <= set(merged["tools"]["exclude"])
    assert KEY not in json.dumps(merged) and json.loads(file.read_text()) == own


def test_without_mounts_only_a_job_that_is_a_script_is_told_the_agents_arguments(sbx):
    agent = sbx.write(sbx.checkout / "claude", "#!/bin/sh\n")
    agent.chmod(0o755)
    options = "--preset", "claude", "--setup", "true", *DEGRADED
    assert "call claude with" not in sbx.run(*options, "./claude").expect(0).stderr
    assert "call claude with" in sbx.sh("./claude", *options).expect(0).stderr


@pytest.mark.parametrize("features", ["[features] # mine\nplugins = true\nundo = true\n", ""])
def test_without_mounts_a_preset_adds_to_settings_in_toml(sbx, features):
    own = f'model = "mine"\n  web_search="live"\nanalytics.level = 1\n{features}'
    own += f'[profiles.a]\nweb_search = "live"\napi_token = "{KEY}"'
    sbx.write(sbx.home / ".codex/config.toml", own)
    text = sbx.sh("cat ~/.codex/config.toml", "--preset", "codex", *DEGRADED).expect(0).stdout
    merged = pytest.importorskip("tomllib").loads(text)
    assert (merged["model"], merged["web_search"]) == ("mine", "disabled")
    assert merged["features"] == {"plugins": False} | ({"undo": True} if features else {})
    assert merged["profiles"]["a"]["web_search"] == "live" and KEY not in text


def test_settings_that_cannot_be_added_to_are_kept_and_named(sbx):
    sbx.write(sbx.home / ".gemini/settings.json", "// mine\n{}\n")
    options = ["--preset", "gemini", "--credentials", "standard"]
    result = sbx.sh("cat ~/.gemini/settings.json", *options).expect(0)
    assert "// mine" in result.stdout and "which is not plain JSON" in result.stderr
