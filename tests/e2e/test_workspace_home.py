"""$HOME, the private folders and the caller's credentials, as the job sees them."""

import json
import tarfile

import pytest

from harness import need, snapshot
from workspace_support import DIRECT, LANDLOCK, SHOW_HOME, check, every_kind, with_mounts

USE_HOME = """
    same "$(cat ~/.profile ~/.cache/tool/old)" profileold
    refused HIDDEN 'cat ~/.ssh/id_ed25519'
    echo more >>~/.profile; echo new >~/.cache/tool/new; mkdir ~/new; rm ~/link
"""


def furnish(sbx):
    sbx.write(sbx.home / ".profile", "profile")
    sbx.write(sbx.home / ".cache/tool/old", "old")
    sbx.write(sbx.home / ".ssh/id_ed25519", "key", mode=0o600)
    sbx.host("ln", "-s", ".profile", sbx.home / "link").expect(0)


def artifacts(result):
    with tarfile.open(result.file("artifacts.tar.gz")) as archive:
        return {member.name.rpartition("/")[2] for member in archive if member.isfile()}


@pytest.mark.both_users
@pytest.mark.parametrize("mount", [None, "data", ".cache/tool/data"])
def test_writes_to_home_succeed_and_vanish(sbx, mount):
    furnish(sbx)
    script = USE_HOME
    if mount:
        sbx.write(sbx.tmpfs(sbx.home / mount) / "file", "mounted")
        script += f'same "$(cat ~/{mount}/file)" mounted; rm ~/{mount}/file'
    before = snapshot(sbx.home)
    result = check(
        sbx, script, *SHOW_HOME, "--artifact", "~/.cache/tool/new", "--artifact", "~/.ssh/*"
    )
    assert snapshot(sbx.home) == before
    assert artifacts(result) == {"new"}


@pytest.mark.as_root
def test_home_works_when_the_state_folder_cannot_hold_an_overlay(sbx):
    furnish(sbx)
    state = sbx.mkdir("ram")
    sbx.host("mount", "-t", "ramfs", "test", state).expect(0)
    sbx.cleanup.callback(sbx.host, "umount", "-l", state)
    for number in range(600):
        sbx.write(sbx.home / f".npm/_cacache/index/{number}", "cached")
        sbx.write(sbx.home / f".tool/versions/1/{number}", "installed")
    sbx.write(sbx.home / ".cache/tool/deep/hidden", "x")
    script = f"""{USE_HOME}
        refused HIDDEN 'cat ~/.cache/tool/deep/hidden'; echo more >>~/.cache/tool/old
        mkdir -p ~/.npm/_cacache/index/new ~/.tool/new; cat ~/.tool/versions/1/599
    """
    before = snapshot(sbx.home)
    result = check(
        sbx, script, *SHOW_HOME, "--state-dir", state, "--deny-read", "~/.cache/tool/deep/hidden"
    )
    assert snapshot(sbx.home) == before
    assert result.report["workspace"] == "copy"
    assert f"read-only, such as {sbx.home}/.tool/versions;" in result.stderr


@pytest.mark.as_root
def test_root_can_write_a_home_of_another_user(sbx):
    furnish(sbx)
    sbx.host("chown", "-hR", "4242:4242", sbx.home).expect(0)
    before = snapshot(sbx.home)
    check(sbx, USE_HOME, *SHOW_HOME)
    assert snapshot(sbx.home) == before


@pytest.mark.both_users
@pytest.mark.parametrize("place", ["itself", "its parent", "under /tmp"])
def test_a_hidden_home_is_empty_and_can_be_written(sbx, place):
    home = sbx.mkdir((sbx.temporary_folder() if place == "under /tmp" else sbx.top) / "homes/me")
    sbx.write(home / "private", "x")
    sbx.write(home / "open/file", "x")
    rules = "--deny-read", home.parent if place == "its parent" else "~/", "--allow-read", "~/open"
    env = {"HOME": home, "XDG_STATE_HOME": None}
    script = "refused HIDDEN 'cat ~/private'; cat ~/open/file\n"
    check(sbx, script + "mkdir ~/.cache", *rules, env=env)
    check(sbx, script + "refused READ_ONLY 'mkdir ~/.cache'", *rules, "--deny-write", "~/", env=env)
    assert not (home / ".cache").exists()


@pytest.mark.parametrize("home", ["/nonexistent", "/", None])
def test_a_missing_home_is_replaced(sbx, home):
    check(sbx, 'echo x >"$HOME/file"; git config --global a.b c', env={"HOME": home})


def test_without_mounts_home_is_fresh_but_for_the_settings(sbx):
    furnish(sbx)
    sbx.write(sbx.home / ".gitconfig", "[include]\npath = .more\n[github]\ntoken = t0ken\n")
    sbx.write(sbx.home / ".more", "[user]\nname = Caller\n")
    script = f"""
        [ ~ != {sbx.home} ]; touch ~/new "$TMPDIR/new" "$XDG_CACHE_HOME"
        refused HIDDEN 'cat {sbx.home}/.ssh/id_ed25519'; refused READ_ONLY 'touch {sbx.home}/new'
        refused SCRUBBED 'grep t0ken {sbx.home}/.gitconfig'; refused SCRUBBED 'grep -r t0ken ~'
        cat {sbx.home}/.profile; same "$(git config user.name)" Caller
    """
    check(sbx, script, *LANDLOCK, *SHOW_HOME, env={"XDG_CACHE_HOME": sbx.home / ".cache"})


@pytest.mark.both_users
def test_temporary_folders_are_private(sbx):
    folders = [sbx.temporary_folder(), sbx.temporary_folder("/var/tmp"), sbx.mkdir("scratch")]
    for folder in folders:
        sbx.write(folder / "host", "x")
    script = "".join(f"refused HIDDEN 'cat {each}/host'; mkdir -p {each}/job\n" for each in folders)
    script += 'mktemp; touch /run/job "$XDG_RUNTIME_DIR/job"'
    check(sbx, script, env={"TMPDIR": folders[2], "XDG_RUNTIME_DIR": "/run/user/4242"})
    assert not any((folder / "job").exists() for folder in folders)


def test_a_denied_path_in_a_private_folder_cannot_be_written(sbx):
    folder = sbx.temporary_folder()
    file, inner = sbx.write(folder / "file", "x"), sbx.mkdir(folder / "inner")
    script = f"""
        refused READ_ONLY 'echo >{file}'
        refused READ_ONLY 'mkdir -p {inner}/new'; touch {folder}/other
    """
    check(sbx, script, "--deny-write", file, "--deny-write", inner)


def test_what_path_or_the_policy_names_shows_in_a_private_folder(sbx):
    folder = sbx.temporary_folder()
    sbx.write(folder / "version/bin/tool", "#!/bin/sh\necho found\n", mode=0o755)
    (folder / "current").symlink_to("version")
    sbx.write(folder / "named", "named")
    sbx.write(folder / "other", "other")
    script = f"""
        same "$(tool)$(cat {folder}/named)" foundnamed
        refused HIDDEN 'cat {folder}/other'; refused READ_ONLY 'touch {folder}/version/bin/new'
    """
    path = f"{folder}/current/bin:{sbx.env['PATH']}"
    check(sbx, script, "--allow-read", folder / "named", env={"PATH": path})


@pytest.mark.both_users
@pytest.mark.parametrize("place", ["home/.local/state", "elsewhere"])
def test_other_runs_are_hidden_even_after_a_parent_is_moved(sbx, place):
    other = sbx.write(f"{place}/sbx-run/other/secret", "x")
    script = f"refused HIDDEN 'cat {other}'; same \"$(find ~ -name secret)\" ''"
    move = "mv ~/.local ~/moved || true"
    env = {"XDG_STATE_HOME": sbx.top / place}
    check(sbx, script, "--setup", move, "--allow-read", sbx.top, env=env)
    check(sbx, f"{move}; {script}", "--allow-read", sbx.top, env=env)
    result = check(
        sbx, f"{move}; touch ~/kept", "--artifact", "~/**", "--allow-read", sbx.top, env=env
    )
    assert artifacts(result) & {"kept", "secret"} == {"kept"}


@pytest.mark.as_root
def test_moving_a_parent_uncovers_no_hidden_file_of_the_checkout(sbx):
    sbx.make_checkout({"secret": "x"}, at=sbx.home / "work/project")
    script = "same \"$(find ~ -name secret)\" ''"
    check(sbx, script, *SHOW_HOME, "--deny-read", "secret", "--setup", "mv ~/work ~/moved")


@every_kind
def test_git_has_an_identity_that_any_other_overrides(sbx, kind):
    script = """
        same "$(git config user.name)" sbx-run; git commit -q --allow-empty -m Empty
        git config --global user.name Job; same "$(git config user.name)" Job
    """
    check(sbx, script, *kind, env={"GIT_CONFIG_NOSYSTEM": "1"})


@every_kind
def test_the_hosts_git_settings_apply_without_their_tokens(sbx, kind):
    included = sbx.write("included", "[http]\nextraheader = t0ken\n")
    sbx.supply("/etc/gitconfig", f"[user]\nname = System\n[include]\npath = {included}\n")
    name = "sbx-run" if kind == LANDLOCK else "System"
    script = f"""
        same "$(git config user.name)" {name}; clean
        refused SCRUBBED 'git config -l | grep t0ken'; refused SCRUBBED 'grep t0ken {included}'
    """
    check(sbx, script, *kind)


def plant_tokens(sbx):
    sbx.make_checkout({".npmrc": "fund=false\n//r.test/:_authToken=t0ken\n", "README": "a\n"})
    included = sbx.write("runner/git.config", "[http]\nextraheader = AUTHORIZATION: basic t0ken\n")
    sbx.git("remote", "add", "origin", "https://ci:t0ken@git.test/org/repo.git")
    sbx.git("config", "http.https://git.test/.extraheader", "AUTHORIZATION: basic t0ken")
    sbx.git("config", "includeIf.gitdir:/.path", included)
    sbx.write(sbx.home / ".npmrc", "registry=https://r.test/\n//r.test/:_authToken=t0ken\n")
    sbx.write(sbx.home / ".gitconfig", '[url "https://t0ken@git.test/"]\ninsteadOf = gt:\n')
    inside = [sbx.checkout / ".npmrc", sbx.checkout / ".git/config"]
    return [*inside, included, sbx.home / ".npmrc", sbx.home / ".gitconfig"]


@pytest.mark.both_users
@every_kind
def test_settings_are_shown_without_their_tokens(sbx, kind):
    files = plant_tokens(sbx)
    script = "".join(f"refused SCRUBBED 'grep t0ken {file}'\n" for file in files)
    script += """
        refused SCRUBBED 'git config -l | grep t0ken'; refused SCRUBBED 'grep t0ken .npmrc ~/.npmrc'
        same "$(git config remote.origin.url)" https://git.test/org/repo.git
        same "$(cat .npmrc ~/.npmrc | xargs)" "fund=false registry=https://r.test/"
        clean; git config new.key value; git commit -qa --allow-empty -m Nothing
    """
    assert check(sbx, script, *kind, "--allow-read", sbx.top).patch == b""


def test_a_direct_workspace_hides_tokens_too(sbx):
    files = plant_tokens(sbx)
    check(
        sbx,
        "git log; " + "".join(f"refused SCRUBBED 'grep t0ken {file}'\n" for file in files),
        *DIRECT,
        "--allow-read",
        sbx.top,
    )
    assert all("t0ken" in file.read_text() for file in files)


def test_allow_read_brings_the_tokens_back(sbx):
    files = [file for file in plant_tokens(sbx) if file.name != "git.config"]
    flags = [word for file in files for word in ("--allow-read", file)]
    check(sbx, "".join(f"grep -q t0ken {file}\n" for file in files), *flags)


@every_kind
def test_files_of_credentials_that_git_settings_name_are_hidden(sbx, kind):
    names = [sbx.home / "my tokens", sbx.checkout / ".git/tokens", "ci/tokens", "ci/cookies"]
    files = [sbx.write(name, "https://ci:t0ken@git.test\n") for name in names]
    for option in ['--file "$HOME/my tokens"', "--file=.git/tokens", f"--file {files[2]}"]:
        sbx.git("config", "--add", "credential.helper", f"store {option}")
    sbx.git("config", "--global", "http.cookieFile", files[3])
    fill = "echo url=https://git.test | git credential fill | grep t0ken"
    script = "".join(f"refused HIDDEN 'cat \"{file}\"'\n" for file in files)
    script += f"UNKNOWN='could not read Username'; refused UNKNOWN '{fill}'; clean"
    assert check(sbx, script, *kind, "--allow-read", sbx.top).patch == b""
    check(sbx, fill, "--allow-read", files[2], *kind)


@every_kind
def test_the_tokens_of_other_checkouts_of_a_ci_job_are_hidden(sbx, kind):
    places = ["work", "work/tools", "work/main/vendor/library", "work/main"]
    configs = []
    for place in places:
        configs.append(sbx.make_checkout(at=place) / ".git/config")
        sbx.git("config", "http.extraheader", "AUTHORIZATION: basic t0ken")
    script = "".join(f"refused SCRUBBED 'grep t0ken {config}'\n" for config in configs)
    script += "refused SCRUBBED 'grep -r t0ken .'; git -C vendor/library log"
    work = sbx.top / "work"
    assert (
        check(sbx, script, *kind, "--allow-read", work, env={"GITHUB_WORKSPACE": work}).patch == b""
    )


def test_an_include_cannot_bring_in_what_the_job_may_not_read(sbx):
    hidden = sbx.write("hidden", "[a]\nb = pr1vate\n[http]\nextraheader = x\n")
    sbx.git("config", "include.path", hidden)
    script = f"clean; refused SCRUBBED 'git config a.b'; refused HIDDEN 'grep pr1vate {hidden}'"
    check(sbx, script, "--allow-read", sbx.top, "--deny-read", hidden)


@with_mounts
def test_a_masked_file_holds_a_stand_in(sbx, kind):
    files = [sbx.write(sbx.home / ".tool/key", "t0ken-one-0123456789")]
    files.append(sbx.write(sbx.checkout / "key", "t0ken-two-0123456789"))
    masks = [{"path": str(file), "mode": "mask", "injectHosts": ["api.test"]} for file in files]
    network = {"allowedDomains": ["api.test"], "tlsTerminate": {}}
    settings = json.dumps({"sandbox": {"credentials": {"files": masks}, "network": network}})
    script = "[ -s key ]; [ -s ~/.tool/key ]; refused SCRUBBED 'grep t0ken key ~/.tool/key'\n"
    script += "".join(f"refused SCRUBBED 'grep t0ken {file}'\n" for file in files)
    assert check(sbx, script, "--settings", settings, *kind).patch == b""


@pytest.mark.both_users
def test_a_presets_file_appears_in_a_read_only_folder_of_the_host(sbx):
    sbx.supply("/etc/sbx-test/kept", "kept")
    script = """
        ls /etc/codex/*; same "$(cat /etc/sbx-test/kept)" kept; id -un
        refused READ_ONLY 'touch /etc/new'; refused READ_ONLY 'touch /etc/codex/new'
        refused HIDDEN 'cat /etc/shadow'
    """
    check(sbx, script, "--preset", "codex")


@pytest.mark.no_sanitizers("LeakSanitizer cannot run under strace")
@pytest.mark.parametrize("shortage", ["EMFILE", "ENFILE", "ENOMEM"])
def test_no_plan_is_made_if_etc_could_not_be_searched_for_private_files(sbx, shortage):
    def explain(error):
        failing = need("strace"), "-f", "-o/dev/null", "-P/etc", f"--inject=openat:error={error}"
        return sbx.host(*failing, sbx.binary, "explain", "--read", "README")

    explain("EACCES").expect(0)  # nor could the job list it
    assert "the system's private files: cannot list /etc: " in explain(shortage).expect(125).stderr


@every_kind
def test_the_reflog_is_shown_without_its_tokens(sbx, kind):
    action = {"GIT_REFLOG_ACTION": "pull https://t0ken@git.test/repo"}
    sbx.git("commit", "-q", "--allow-empty", "-m", "Second", env=action)
    script = "git reflog main | grep https://git.test/repo; refused SCRUBBED 'grep -r t0ken .git'"
    check(sbx, script, *kind)


USER_GIT_FILES = {
    "usual": (".config/git/ignore", ".config/git/attributes"),
    "xdg": ("xdg/git/ignore", "xdg/git/attributes"),
    "named": ("my/ignores", "my/attributes"),
}


@pytest.mark.parametrize("kind", [(), LANDLOCK], ids=["mounts", "landlock"])
@pytest.mark.parametrize("linked", [False, True], ids=["plain", "linked"])
@pytest.mark.parametrize("place", USER_GIT_FILES)
def test_git_sees_the_users_ignore_and_attributes_files(sbx, place, linked, kind):
    files = dict(zip(USER_GIT_FILES[place], ["*.swp\n", "*.c mine\n"], strict=True))
    if place == "named":
        files[".gitconfig"] = "[core]\nexcludesFile=~/my/ignores\nattributesFile=~/my/attributes\n"
    for name, content in files.items():
        path = sbx.write(sbx.home / ("dotfiles" if linked else "") / name, content)
        if linked:
            (sbx.mkdir((sbx.home / name).parent) / path.name).symlink_to(path)
    script = 'touch a.swp; clean; same "$(git check-attr mine a.c)" "a.c: mine: set"'
    check(sbx, script, *kind, env={"XDG_CONFIG_HOME": sbx.home / "xdg" if place == "xdg" else None})


def test_a_checkout_cannot_name_a_hidden_file_into_the_jobs_home(sbx):
    sbx.write(sbx.home / ".ssh/id_ed25519", "key")
    sbx.write(sbx.home / ".config/git/ignore", "*.swp")
    sbx.git("config", "core.attributesFile", "~/.ssh/id_ed25519")
    check(sbx, "cat ~/.config/git/ignore; refused HIDDEN 'cat ~/.ssh/id_ed25519'", *LANDLOCK)
