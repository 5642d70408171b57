"""Night after night, `publish` loses no work, offers nothing twice, and writes for a reviewer."""

import json
import re

import pytest

from forge_support import GitHub, GitLab, Proposal
from gitea_support import gitea, gitea_server  # noqa: F401
from harness import wait_for
from harness.support import need
from publish_support import (
    BRANCH,
    REPLACE,
    assert_refused,
    publish,
    requested,
    subjects,
    write_report,
)

BREAK = "\u200b"
RUN = {"GITHUB_RUN_ID": "42", "GITHUB_RUN_NUMBER": "7"}
GITEA = pytest.param("gitea", marks=pytest.mark.slow)
each_forge = pytest.mark.parametrize("forge", [GitHub, GitLab, GITEA], indirect=True)
on_gitea = pytest.mark.parametrize("forge", [GITEA], indirect=True)


@pytest.fixture
def forge(sbx, request):
    kind = getattr(request, "param", GitLab)
    return request.getfixturevalue(kind) if kind == "gitea" else kind(sbx)


def night(forge, script, *options, start="main"):
    forge.check_out(start)
    return forge.sbx.sh(script, *options).expect(0)


def ask(forge, *options):
    return forge.sbx.run("request-status", "--branch", BRANCH, *options, env=forge.env, cwd="/")


def status(forge):
    return ask(forge).expect(0).stdout.removesuffix("\n")


def kept(forge):
    return forge.git("for-each-ref", "--format=%(objectname)", "refs/sbx-run-kept").split()


def tip(forge):
    return forge.git("rev-parse", BRANCH)


@each_forge
def test_unmerged_work_is_replaced_only_on_request_and_then_kept(forge):
    assert status(forge) == "none"
    url = publish(forge, night(forge, "touch one"), "--label", "bot", "--draft").expect(0).stdout
    first, second = tip(forge), night(forge, "touch two")
    assert status(forge) == "open"
    refused = publish(forge, second).expect(123)
    assert "--if-open replace" in refused.stderr
    assert (refused.stdout, tip(forge)) == (url, first)
    assert publish(forge, second, *REPLACE, "--label", "more").expect(0).stdout == url
    assert (requested(forge), kept(forge)) == (["two"], [first])
    (proposal,) = forge.proposals
    assert (proposal.draft, proposal.labels) == (True, {"bot", "more"})


@each_forge
def test_a_run_from_the_requests_branch_adds_to_it(forge):
    publish(forge, night(forge, "touch one; git add one; git commit -qm One")).expect(0)
    stale = night(forge, "touch stale", start=BRANCH)
    theirs = forge.commit(BRANCH, "CODEOWNERS")
    assert_refused(forge, stale, "did not push", *REPLACE)
    second = night(forge, "touch two", start=BRANCH)
    on_branch = {"GITHUB_REF": f"refs/heads/{BRANCH}", "CI_COMMIT_BRANCH": BRANCH}
    for _ in range(2):
        publish(forge, second, env=on_branch).expect(0)
        assert forge.git("rev-parse", f"{BRANCH}^") == theirs
        (proposal,) = forge.proposals
        assert proposal.title == "One"
        assert re.findall(r"`(\w+)` \+", proposal.body) == ["CODEOWNERS", "one", "two"]
        assert proposal.body.count(f"`{theirs[:12]}`") == proposal.body.count("### Commits") == 1
        assert proposal.body.count("**Verification:**") == 2
    assert_refused(forge, night(forge, "touch three"), "did not push", *REPLACE)


def reword(forge, title, body):
    if hasattr(forge, "call"):
        forge.call("PATCH", "/pulls/1", {"title": title, "body": body})
    else:
        forge.proposals[0].title, forge.proposals[0].body = title, body


@each_forge
def test_the_same_change_leaves_the_open_request_alone(forge):
    forge.check_out("main")
    publish(forge, forge.sbx.sh("touch one; false").expect(1), "--allow-failed").expect(0)
    again = night(forge, "touch one")
    for body in f"Hold on.\n\n{forge.proposals[0].body}", "All rewritten.":
        reword(forge, "DO NOT MERGE", body)
        done = publish(forge, again, "--title", "New", "--label", "bot", *REPLACE).expect(0)
        assert "the same change is open" in done.stderr and "updated" not in done.stderr
        (proposal,) = forge.proposals
        assert (proposal.title, proposal.body, proposal.labels) == ("DO NOT MERGE", body, {"bot"})


@each_forge
def test_replacing_and_adding_keep_what_people_wrote(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    body = forge.proposals[0].body.replace("\n", "\r\n")
    reword(forge, "DO NOT MERGE", f"Above, @me.\n\n{body}\n\nBelow.")
    publish(forge, night(forge, "touch two"), "--title", "New", *REPLACE).expect(0)
    publish(forge, night(forge, "touch three", start=BRANCH), "--title", "New").expect(0)
    body = forge.proposals[0].body
    assert body.startswith("Above, @me.\n\n") and body.endswith("\n\nBelow.")
    assert re.findall(r"`(\w+)` \+", body) == ["three", "two"]
    reword(forge, forge.proposals[0].title, body.replace("### Commits", "Within.\n### Commits"))
    for name in "four", "two":
        publish(forge, night(forge, f"touch {name}"), *REPLACE).expect(0)
        (proposal,) = forge.proposals
        assert (proposal.title, requested(forge)) == ("DO NOT MERGE", [name])
        new, old = proposal.body.split("is out of date")
        assert re.findall(r"`(\w+)` \+", new) == [name]
        assert [old.count(word) for word in ("Above, @me.", "Within.", "Below.")] == [1, 1, 1]


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
def test_a_full_description_loses_our_words_and_not_a_persons(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    for name, size in ("two", 64_000), ("three", 65_500):
        reword(forge, "Title", "x" * size)
        publish(forge, night(forge, f"touch {name}", start=BRANCH)).expect(0)
        assert "x" * size in forge.proposals[0].body and len(forge.proposals[0].body) <= 65_536


def test_a_run_from_the_requests_branch_may_merge_a_newer_base(sbx, forge):
    publish(forge, night(forge, "touch one")).expect(0)
    first = tip(forge)
    forge.commit("main", ".gitlab-ci.yml")
    sbx.git("fetch", "-q", forge.folder, "main:refs/remotes/origin/main")
    publish(
        forge, night(forge, "git merge -q --no-edit origin/main; touch two", start=BRANCH)
    ).expect(0)
    assert requested(forge) == ["one", "two"]
    forge.git("merge-base", "--is-ancestor", first, BRANCH)


def test_a_run_that_rewrites_the_requests_branch_still_only_adds(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    first = tip(forge)
    publish(
        forge, night(forge, "touch two; git add two; git commit -q --amend -m All", start=BRANCH)
    ).expect(0)
    assert (forge.git("rev-parse", f"{BRANCH}^"), requested(forge)) == (first, ["one", "two"])


@each_forge
def test_a_branch_is_free_after_an_update_and_a_squash(forge):
    first = night(forge, "touch one")
    publish(forge, first).expect(0)
    forge.commit("main", "by-day")
    forge.update_branch(1)
    forge.squash(1)
    assert status(forge) == "merged"
    assert_refused(forge, first, "the same change was merged", code=0)
    assert_refused(forge, night(forge, "touch more", start=BRANCH), "run the job again from main")
    publish(forge, night(forge, "touch two")).expect(0)
    assert (requested(forge), status(forge), kept(forge)) == (["two"], "open", [])
    forge.merge(2)
    publish(forge, night(forge, "touch three")).expect(0)
    assert [proposal.state for proposal in forge.proposals] == ["merged", "merged", "open"]


@each_forge
def test_declined_commits_are_kept_and_not_offered_again(forge):
    publish(forge, night(forge, "echo 1 >one")).expect(0)
    first = forge.commit(BRANCH, "review")
    forge.decline(1)
    assert status(forge) == "declined"
    publish(forge, night(forge, "echo ' 1' >one")).expect(0)
    second = forge.commit(BRANCH, "review")
    forge.decline(2, delete_branch=True)
    assert status(forge) == "declined"
    forge.commit("main", "by-day")
    again = night(forge, "echo 1 >one; git add one; git commit -qm Other")
    assert_refused(forge, again, "the same change was declined", code=0)
    assert publish(forge, again).expect(0).stdout.endswith("/1\n")
    publish(forge, night(forge, "touch three")).expect(0)
    assert (set(kept(forge)), status(forge)) == ({first, second}, "open")


@each_forge
def test_a_commit_after_the_request_was_closed_is_left_alone(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    forge.squash(1)
    forge.commit(BRANCH, "late")
    assert_refused(forge, night(forge, "touch two"), "did not push", *REPLACE)


def test_declined_commits_are_kept_when_the_forge_has_dropped_them(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    first, second = tip(forge), night(forge, "touch two")
    forge.decline(1, delete_branch=True)
    forge.git("update-ref", "-d", "refs/merge-requests/1/head")
    hook = forge.sbx.write(
        forge.folder / "hooks/update", f"#!/bin/sh\n[ $1 != refs/heads/{BRANCH} ]", 0o755
    )
    assert "hook declined" in publish(forge, second).expect(125).stderr
    hook.unlink()
    publish(forge, second).expect(0)
    assert (kept(forge), requested(forge)) == ([first], ["two"])


def test_nothing_is_replaced_that_cannot_be_kept(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    second = night(forge, "touch two")
    hook = forge.sbx.write(
        forge.folder / "hooks/update", f"#!/bin/sh\n[ $1 = refs/heads/{BRANCH} ]", 0o755
    )
    assert_refused(forge, second, "cannot keep the earlier commits", *REPLACE, code=125)
    hook.unlink()
    publish(forge, second, *REPLACE).expect(0)


def test_a_change_is_the_same_at_other_lines_but_not_with_other_bytes(forge):
    lines = "".join(f"{number}\n" for number in range(20))
    forge.commit("main", "long", lines)
    script = "echo end >>long; printf '\\0{}' >binary"
    url = publish(forge, night(forge, script.format("a"))).expect(0).stdout
    forge.commit("main", "long", f"start\n{lines}")
    done = publish(forge, night(forge, script.format("a"))).expect(0)
    assert "the same change is open" in done.stderr
    assert done.stdout == url
    assert_refused(forge, night(forge, script.format("b")), "unmerged work")


def test_a_declined_change_is_known_though_its_description_was_rewritten(forge):
    result = night(forge, "touch one")
    publish(forge, result).expect(0)
    forge.proposals[0].body = "No."
    forge.decline(1)
    assert_refused(forge, result, "the same change was declined", code=0)


def test_a_branch_that_publish_did_not_make_is_never_moved(forge):
    forge.git("branch", BRANCH, "main")
    result = night(forge, "touch one")
    assert_refused(forge, result, "sbx-run did not push it", *REPLACE)
    forge.commit(BRANCH, "theirs")
    assert_refused(forge, night(forge, "touch two", start=BRANCH), "sbx-run did not push it")
    forge.git("branch", "-D", BRANCH)
    publish(forge, result).expect(0)
    forge.merge(1, delete_branch=True)
    forge.git("branch", BRANCH, "main")
    assert_refused(forge, night(forge, "touch two"), "sbx-run did not push it", *REPLACE)


def test_a_request_that_went_to_another_base_is_left_alone(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    forge.git("branch", "release", "main")
    forge.proposals[0].base = "release"
    second = night(forge, "touch two")
    assert status(forge) == "open"
    assert_refused(forge, second, "open request into release", *REPLACE)
    publish(forge, second, *REPLACE, "--base", "release").expect(0)


def test_a_request_that_is_merged_during_the_push_gets_a_successor(forge):
    publish(forge, night(forge, "touch one")).expect(0)
    second, body = night(forge, "touch two", start=BRANCH), forge.proposals[0].body

    def merge_first(request, serve):
        if request.path.endswith("/git-receive-pack"):
            forge.merge(1)
        return serve()

    forge.interfere = merge_first
    assert publish(forge, second).expect(0).stdout.endswith("/2\n")
    assert (forge.proposals[0].body, requested(forge)) == (body, ["two"])


COMMANDS = [
    *(
        "Fixes #1",
        "closes: #1",
        "Implements issue #1",
        "prefixes #1",
        "Resolved team/project#1",
        "clo\u017fes #1",
    ),
    *(
        "Closing GL-1",
        "Fix PROJ-1",
        "Closes [issue:1]",
        "Closes https://git.test/a/b/-/work_items/1",
        "Reopens !1",
    ),
    *("[skip ci]", "[CI_SKIP]", "[no ci]", "[skip actions]", "[actions skip]", "skip-checks: true"),
]


def test_the_jobs_words_command_nothing(forge):
    harmless = "fix: close the file, as in #1, and skip the rest"
    script = f"""set -e; touch one; git add one; git commit -qm '{harmless}'; git rev-parse HEAD
        printf 'Fixes #1' | iconv -t IBM037 |
            git -c i18n.commitEncoding=IBM037 commit -q --allow-empty -F -
        git commit -q --allow-empty --author '[skip ci] <a@b.test>' -m "$WORDS"; touch two"""
    words = "\n".join(COMMANDS)
    result = night(forge, script, "--env", f"WORDS={words}")
    write_report(result, result.report | {"closing_words": words, "task": "Fixes #1 [skip ci]"})
    publish(forge, result).expect(0)
    log = forge.git("log", "--format=%an%n%e%n%B", f"main..{BRANCH}")
    (proposal,) = forge.proposals
    for text in log, proposal.title + proposal.body:
        assert [command for command in COMMANDS if command in text] == []
        assert [command for command in COMMANDS if command not in text.replace(BREAK, "")] == []
    assert "IBM037" not in log
    assert "\\xe2" not in proposal.body
    assert forge.git("rev-parse", f"{BRANCH}~3") == result.stdout.strip()
    assert forge.git("rev-parse", f"{BRANCH}^{{tree}}") == result.report["changes"]["tree"]
    forge.git("fsck", "--strict")


@on_gitea
def test_a_merge_closes_only_the_issue_that_the_caller_named(forge):
    for title in "The job's", "The caller's":
        forge.call("POST", "/issues", {"title": title})
    url = f"{forge.server.url}/{forge.repository}/issues/1"
    result = night(
        forge, f"touch one; git add one; git commit -qm 'Fixes #1, closes {url}'; touch two"
    )
    write_report(result, result.report | {"closing_words": f"Closes #1\ncloses {url}"})
    publish(forge, result, "--title", "Fixes #2").expect(0)
    forge.merge(3)
    wait_for(lambda: forge.call("GET", "/issues/2")["state"] == "closed", "the caller's issue")
    assert forge.call("GET", "/issues/1")["state"] == "open"


def make_key(sbx, name, passphrase=""):
    key = sbx.top / name
    sbx.host(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", passphrase, "-f", key).expect(0)
    return key


def test_each_commit_is_signed(sbx, forge):
    result = night(
        forge, "touch one; git add one; git commit -qm One --author 'A <a@b.test>'; touch two"
    )
    locked, key = make_key(sbx, "locked", "a passphrase"), make_key(sbx, "key")
    assert_refused(forge, result, "no passphrase", "--sign-key", locked, code=125)
    assert_refused(forge, result, "No such file", "--sign-key", sbx.top / "missing", code=125)
    public = key.with_suffix(".pub")
    unheld = publish(forge, result, "--sign-key", public).expect(125).stderr
    assert f"cannot sign with {public}" in unheld and "signing-key" not in unheld
    assert "name the key's owner with --author" in unheld
    as_in_ci = sbx.write("variable", key.read_text().strip(), 0o666)
    options = "--sign-key", as_in_ci, "--author", "Bot <bot@example.test>"
    assert "--author" not in publish(forge, result, *options).expect(0).stderr
    signers = sbx.write("signers", f"bot@example.test {key.with_suffix('.pub').read_text()}")
    log = forge.git(
        "-c",
        f"gpg.ssh.allowedSignersFile={signers}",
        "log",
        "--format=%G? %an %cn",
        f"main..{BRANCH}",
    )
    assert log.splitlines() == ["G Bot Bot", "G A Bot"]
    assert_refused(forge, result, "not pushed again", *options, code=0)


def test_the_title_comes_from_the_task_or_the_commits(forge):
    def title(result, task, *options):
        write_report(result, result.report | {"task": task})
        publish(forge, result, *options, *REPLACE).expect(0)
        return forge.proposals[0].title

    result = night(
        forge, "for n in One Two; do touch $n; git add $n; git commit -qm $n; done; touch left"
    )
    assert title(result, None) == "One (and 1 more commit)"
    assert subjects(forge)[0] == "Add what the job left uncommitted"
    one, two = night(forge, "touch one"), night(forge, "touch two")
    assert title(one, "\n# Remove the calls\n\nAll of them.") == "Remove the calls"
    assert title(two, "w\xf6rd " * 99) == "w\xf6rd " * 13 + "w\xf6rd..."
    assert title(one, "A task", "--title", "\xe9" * 248, "--draft") == "\xe9" * 248
    result = night(forge, "touch other")
    assert_refused(forge, result, "--title has 249 characters", "--title", "x" * 249, code=125)
    assert_refused(forge, result, "not one line", "--title", "a\nb", code=125)
    assert title(result, None) == f"Changes from {BRANCH}"


@pytest.mark.parametrize(
    ("forge", "variables", "link"),
    [
        (GitHub, {"GITHUB_RUN_ID": "42"}, "/team/project/actions/runs/42>"),
        (GitLab, {"CI_PIPELINE_URL": "https://ci.test/p/42"}, "<https://ci.test/p/42>"),
    ],
    indirect=["forge"],
)
def test_the_description_is_written_for_a_reviewer(sbx, forge, variables, link):
    result = night(forge, "touch AGENTS.md .envrc", "--verify", "test -e README")
    additions = {
        "task": "Tidy up",
        "closing_words": "I did **all** of it.\n</details><img src=x>",
        "model": {"requests": 1, "input_tokens": 2000, "cost_usd": 1.25},
        "attempts": [{"outcome": "rejected"}, {"outcome": "succeeded"}],
    }
    write_report(result, result.report | additions)
    publish(forge, result, "--allow-agent-settings", env=variables).expect(0)
    body = forge.proposals[0].body
    shown, folded = body.split("<details>")
    for fact in (
        *(
            "Tidy up",
            "nobody has checked",
            "`test -e README`",
            "**Verification:** succeeded",
            "$1.25",
            link,
        ),
        *(
            "AGENTS.md, an agent's settings",
            ".envrc, a file that runs by itself",
            "**Attempts:** 2",
        ),
    ):
        assert shown.count(fact) == 1
    assert "| Protection |" in folded.split("</details>")[0]
    page = sbx.host(need("cmark-gfm"), "--unsafe", input=body).expect(0).stdout
    assert "<code>I did **all** of it.</code>" in page
    assert "<img" not in page


@on_gitea
def test_the_link_to_a_run_is_the_one_that_the_server_knows(forge):
    publish(forge, night(forge, "touch one"), env=RUN).expect(0)
    version = tuple(map(int, re.findall(r"\d+", forge.server.call("GET", "/version")["version"])))
    assert f"/actions/runs/{42 if version >= (1, 26) else 7}>" in forge.proposals[0].body


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
@pytest.mark.parametrize(("version", "run"), [("1.26.2", 42), ("11.0.1+gitea-1.22.0", 7)])
def test_later_giteas_name_a_run_by_its_id(forge, version, run):
    """What publish needs of Gitea here, the stand-in for GitHub has too."""
    sent = []

    def as_gitea(request, _serve):
        if request.path.endswith("/version"):
            return 200, json.dumps({"version": version})
        sent.append(request.body)
        return (200, "[]") if request.method == "GET" else (201, '{"number": 1, "html_url": "u"}')

    result = night(forge, "touch one")
    forge.interfere = lambda request, serve: (
        serve() if ".git/" in request.path else as_gitea(request, serve)
    )
    variables = RUN | {"GITEA_ACTIONS": "true", "GITEA_TOKEN": forge.env["GITHUB_TOKEN"]}
    publish(forge, result, env=variables).expect(0)
    assert f"/actions/runs/{run}>" in json.loads(sent[-1])["body"]


def test_gitlab_is_given_time_to_see_the_branch(forge):
    lags = [(400, json.dumps({"message": {"source_branch": ["does not exist"]}}))] * 2
    forge.interfere = lambda request, serve: (
        lags.pop() if lags and request.path.endswith("/merge_requests") else serve()
    )
    publish(forge, night(forge, "touch one")).expect(0)
    assert (lags, len(forge.proposals)) == ([], 1)


@pytest.mark.parametrize("forge", [GitHub, GITEA], indirect=True)
def test_a_refused_label_names_its_cause_and_the_request(forge):
    result = night(forge, "touch one")
    if isinstance(forge, GitHub):
        forge.interfere = lambda request, serve: (
            (403, "{}") if request.path.endswith("/labels") else serve()
        )
        env, cause = {}, "issues: write"
    else:
        env, cause = {"GITEA_TOKEN": forge.server.make_token("write:repository")}, "write:issue"
    done = publish(forge, result, "--label", "new", env=env).expect(125)
    assert cause in done.stderr
    assert re.fullmatch(r"http://\S+/1\n", done.stdout)
    assert publish(forge, result, env=env).expect(0).stdout == done.stdout


@on_gitea
def test_a_renamed_repository_is_named_as_the_cause(forge):
    result, name = night(forge, "touch one"), f"{forge.repository}-new"
    forge.call("PATCH", "", {"name": name.split("/")[1]})
    assert "renamed" in publish(forge, result).expect(125).stderr
    assert "renamed" in ask(forge).expect(125).stderr
    forge.env = {"SBX_PUBLISH_TOKEN": forge.server.token}
    options = "--forge", "gitea", "--repository", name
    assert "give --server-url" in publish(forge, result, *options).expect(125).stderr
    bare = publish(forge, result, *options, "--server-url", forge.server.url.split("//")[1])
    assert "--server-url must start with https://" in bare.expect(125).stderr
    cloned = publish(forge, result, "--forge", "gitea", "--repository", f"{name}.git")
    assert "without a server or .git" in cloned.expect(125).stderr
    publish(forge, result, *options, "--server-url", forge.server.url).expect(0)


def test_a_list_is_paged_though_its_links_name_another_host(sbx):
    forge = GitHub(sbx)
    forge.proposals += [Proposal(1, BRANCH), *(Proposal(number, "other") for number in range(2, 7))]

    def behind_a_proxy(_, serve):
        code, body, headers = serve()
        return (
            code,
            body,
            {name: value.replace("http:", "https:") for name, value in headers.items()},
        )

    forge.interfere = behind_a_proxy
    assert status(forge) == "open"


def test_a_wrong_command_line_names_the_fix(sbx, forge):
    assert_refused(
        forge, night(forge, "touch one"), "refuse or replace", "--if-open", "add", code=125
    )
    assert "has no option --draft" in ask(forge, "--draft").expect(125).stderr
    assert "only options" in ask(forge, "result").expect(125).stderr
    assert "needs --branch" in sbx.run("request-status").expect(125).stderr
    assert "declined" in sbx.run("request-status", "--help").expect(0).stdout
    assert status(forge) == "none"
    forge.env["GITLAB_TOKEN"] = "wrong-token"
    failed = ask(forge).expect(125)
    assert "401" in failed.stderr and "read_api" in failed.stderr
    assert not re.search(r"[{}\\]|write", failed.stderr)
    assert failed.stdout == ""
