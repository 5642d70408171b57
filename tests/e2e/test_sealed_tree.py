"""The sealed tree and its history hold the job's work, as git would commit it, and nothing else."""

import pytest

from forge_support import GitLab
from harness import wait_for
from patch_support import changed, each_mode, twin, withheld
from publish_support import BRANCH, assert_refused, publish, requested, subjects

SEALED = "refs/sbx-run/sealed"
LINES = "".join(f"{number}\n" for number in range(20))


def sealed(sbx, result):
    """Fetches the sealed commit into a copy of the checkout, and returns a git that works there."""
    copy = twin(sbx)
    sbx.git("fetch", "-q", result.file("tree.bundle"), f"{SEALED}:sealed", cwd=copy)
    assert (
        sbx.git("rev-parse", "sealed^{tree}", cwd=copy).strip() == result.report["changes"]["tree"]
    )
    return lambda *words: sbx.git(*words, cwd=copy)


def statuses(sbx, result):
    base = result.report["changes"]["newer_base"] or result.report["changes"]["base"]
    return " ".join(
        sealed(sbx, result)("diff", "--name-status", "--no-renames", base, "sealed").split()
    )


def add_submodule(sbx):
    """Its remote has one more commit, which is fetched."""
    library = sbx.make_checkout({"file": "1\n", ".gitignore": "*.o\n"}, at="library")
    sbx.make_checkout()
    sbx.git("submodule", "-q", "add", library, "lib")
    sbx.git("commit", "-qm", "Add the library")
    sbx.write(library / "file", "2\n")
    sbx.git("commit", "-qam", "Second", cwd=library)
    sbx.git("-C", "lib", "fetch", "-q")
    return sbx.git("rev-parse", "HEAD", cwd=library).strip()


@each_mode
def test_what_a_sparse_checkout_leaves_out_is_not_deleted(sbx, mode):
    sbx.make_checkout({"a/f": "1\n", "b/f": "2\n", "c/f": "3\n", "d/f": "4\n"})
    sbx.git("sparse-checkout", "set", "a", "b")
    script = (
        """set -e; git sparse-checkout set a c; echo x | tee -a a/f c/f; git rm -q --sparse d/f"""
    )
    result = sbx.sh(script, *mode).expect(0)
    assert statuses(sbx, result) == "M a/f M c/f D d/f"
    assert changed(result) == {"a/f", "c/f"}
    listed = {entry["path"]: entry["status"] for entry in result.report["changes"]["paths"]}
    assert listed == {"a/f": "M", "c/f": "M", "d/f": "D"}


@each_mode
def test_changes_in_the_index_alone_are_sealed_and_verified(sbx, mode):
    sbx.make_checkout({"tool": "x\n", "local.cfg": "1\n", "dos": "a\r\n", "away": "old\n"})
    sbx.git("config", "core.fileMode", "false")
    script = """set -e; git update-index --chmod=+x tool
        git rm -q --cached local.cfg; echo local.cfg >.gitignore
        echo 'dos text' >.gitattributes; git add --renormalize dos
        git update-index --cacheinfo "100644,$(echo new | git hash-object -w --stdin),away"
        git update-index --skip-worktree away; rm away"""
    verify = "test -x tool; test ! -e local.cfg; grep -qx new away"
    result = sbx.sh(script, *mode, "--verify", verify).expect(0)
    assert statuses(sbx, result) == "A .gitattributes A .gitignore M away M dos D local.cfg M tool"


@each_mode
def test_a_file_that_the_caller_stopped_tracking_is_not_deleted(sbx, mode):
    sbx.make_checkout({"local.cfg": "1\n"})
    sbx.git("rm", "-q", "--cached", "local.cfg")
    sbx.write(sbx.checkout / ".git/info/exclude", "local.cfg\n")
    result = sbx.sh("echo 2 >>local.cfg; touch new; git add new", *mode).expect(0)
    assert changed(result) == {"new"}
    assert statuses(sbx, result) == "A new"


@each_mode
def test_the_users_ignore_file_counts_and_the_jobs_edit_of_it_does_not(sbx, mode):
    sbx.write(sbx.home / ".gitconfig", "[core]\nexcludesFile = ~/.ignored\n")
    sbx.write(sbx.home / ".ignored", "*.scratch\n")
    result = sbx.sh("touch plan.scratch work; echo work >>~/.ignored", *mode).expect(0)
    assert statuses(sbx, result) == "A work"


@each_mode
def test_only_the_jobs_work_is_in_the_tree_and_its_history(sbx, mode):
    files = {".gitignore": "*.ini\n", "edited": "1\n", "deleted": "1\n", "shared": LINES}
    sbx.make_checkout(files)
    for name in ("edited", "untracked", "local.ini"):
        sbx.write(sbx.checkout / name, "MARKER\n")
    (sbx.checkout / "deleted").unlink()
    script = """set -e; sed -i 2s/.*/job/ shared; echo MARKER >built.ini; git add -Af
        git commit -qm All; git rm -q --cached *.ini; git commit -qm Tidy; touch left"""
    setup = "echo MARKER | tee -a installed shared >/dev/null"
    result = sbx.sh(script, *mode, "--setup", setup).expect(0)
    git = sealed(sbx, result)
    assert statuses(sbx, result) == "A left M shared"
    assert git("show", "sealed:shared") == LINES.replace("\n1\n", "\njob\n")
    git("fetch", "-q", result.file("commits.bundle"), "HEAD:job")
    assert git("log", "--format=%s", "main..job").split() == ["Tidy", "All"]
    assert "MARKER" not in git("log", "-p", "job", "sealed")
    assert "deleted" in git("ls-tree", "job")


@each_mode
def test_what_only_moves_with_its_folder_does_not_reach_the_branch(sbx, mode):
    sbx.make_checkout({".gitignore": "/conf/local\n/conf/cache/\n", "conf/a": "1\n"})
    forge = GitLab(sbx)
    for name in ("conf/local", "conf/cache/deep/entry"):
        sbx.write(sbx.checkout / name, "MARKER\n")
    script = "git mv conf config; echo new >config/new; git add -A; git commit -qm Move"
    options = [*mode, "--setup", "echo MARKER >conf/made"]
    publish(forge, sbx.sh(script, *options).expect(0)).expect(0)
    assert requested(forge) == ["config/a", "config/new"]
    assert "MARKER" not in forge.git("log", "-p", BRANCH)

    sbx.write(sbx.checkout / "conf/notes", "mine\n")
    result = sbx.sh(script, *mode).expect(0)
    assert_refused(forge, result, "config/notes: it is your untracked file conf/notes")
    sbx.run("apply", result.out).expect(0)
    assert (sbx.checkout / "config/notes").read_text() == "mine\n"


def test_a_file_with_the_callers_edit_and_the_jobs_goes_in_whole_with_a_warning(sbx):
    assert "uncommitted" not in sbx.sh("echo job >>README").expect(0).stderr
    sbx.write(sbx.checkout / "README", "hello\nmine\n")
    result = sbx.sh("echo job >>README").expect(0)
    assert sealed(sbx, result)("show", "sealed:README") == "hello\nmine\njob\n"
    assert "gets all of README, with what was uncommitted there" in result.stderr


@each_mode
def test_a_moved_submodule_is_a_pointer_in_the_tree_and_files_in_the_patch(sbx, mode):
    commit = add_submodule(sbx)
    forge = GitLab(sbx)
    script = "git -C lib checkout -q origin/HEAD; touch lib/built.o"
    result = sbx.sh(script, *mode, "--verify", "grep -qx 2 lib/file").expect(0)
    assert changed(result) == {"lib/file"}
    assert result.report["changes"]["submodules"] == [{"path": "lib", "commit": commit}]
    publish(forge, result).expect(0)
    assert forge.git("rev-parse", f"{BRANCH}:lib") == commit

    edit = "echo mine >>lib/file"
    assert_refused(forge, sbx.sh(edit, *mode).expect(0), "file in it is not committed")
    own = sbx.sh(f"{edit}; git -C lib commit -qam Own", *mode).expect(0)
    assert_refused(forge, own, "none of its remotes")
    hollow = sbx.sh("git -C lib reset -q --soft origin/HEAD", *mode).expect(0)
    assert_refused(forge, hollow, "lib: it is a submodule")


@each_mode
def test_a_submodule_that_the_caller_moved_stays_where_the_base_has_it(sbx, mode):
    add_submodule(sbx)
    sbx.git("-C", "lib", "checkout", "-q", "origin/HEAD")
    result = sbx.sh("echo job >>README; git commit -qam Job", *mode).expect(0)
    assert statuses(sbx, result) == "M README"
    assert sealed(sbx, result)("log", "--format=", "--name-only", "main..sealed").split() == [
        "README"
    ]


@each_mode
def test_a_submodule_can_be_removed_or_made_a_plain_folder(sbx, mode):
    add_submodule(sbx)
    removed = sbx.sh("git rm -q lib", *mode).expect(0)
    assert statuses(sbx, removed) == "M .gitmodules D lib"
    assert removed.report["changes"]["uncommitted_lost"] == []
    plain = sbx.sh("git rm -q --cached lib; rm lib/.git; git add lib", *mode).expect(0)
    assert statuses(sbx, plain) == "D lib A lib/.gitignore A lib/file"


@each_mode
def test_fetching_the_content_of_lfs_pointers_changes_nothing(sbx, mode):
    origin = sbx.make_checkout({".gitattributes": "*.big filter=lfs -text\n", "README": "1\n"})
    sbx.git("lfs", "install", "--local")
    sbx.write(origin / "data.big", "content\n")
    sbx.git("add", "-A")
    sbx.git("commit", "-qm", "Large")
    sbx.checkout = sbx.top / "pointers"
    sbx.git("clone", "-q", origin, sbx.checkout, cwd=origin, env={"GIT_LFS_SKIP_SMUDGE": 1})
    sbx.host("cp", "-a", origin / ".git/lfs", ".git/").expect(0)
    script = "set -e; git lfs install; git lfs checkout; grep -qx content data.big; echo 2 >README"
    result = sbx.sh(script, *mode).expect(0)
    assert changed(result) == {"README"}
    assert statuses(sbx, result) == "M README"


def test_a_file_in_another_encoding_is_published(sbx):
    files = {".gitattributes": "*.txt working-tree-encoding=UTF-16LE\n"}
    sbx.make_checkout(files | {"a.txt": "a\n".encode("utf-16le")})
    forge = GitLab(sbx)
    publish(forge, sbx.sh(r"printf 'b\0\n\0' >>a.txt").expect(0)).expect(0)
    assert forge.git("show", f"{BRANCH}:a.txt") == "a\nb"


@each_mode
def test_a_filter_reads_no_more_than_the_job_and_cannot_change_the_tree_unseen(sbx, mode):
    sbx.make_checkout({".gitattributes": "*.f filter=own\n", "clean": "cat\n"})
    sbx.write(sbx.checkout / "hidden", "MARKER\n")
    sbx.git("config", "filter.own.clean", "sh clean")
    sbx.git("config", "http.extraHeader", "Authorization: MARKER")
    places = f"{sbx.checkout} /run/sbx-run/*{sbx.checkout} . $GIT_DIR/.."
    script = f"""echo 'for p in {places}; do cat $p/hidden $p/.git/config; done; cat $GIT_DIR/config
        echo ran' >clean; echo shown >a.f"""
    result = sbx.sh(script, *mode, "--deny-read", "hidden").expect(0)
    blob = sealed(sbx, result)("show", "sealed:a.f")
    assert "[core]" in blob
    assert "MARKER" not in blob
    assert b"+shown" in result.patch
    assert [entry["path"] for entry in result.report["changes"]["unpublishable"]] == ["a.f"]


def test_a_filter_that_fails_costs_no_work(sbx):
    sbx.make_checkout({".gitattributes": "*.f filter=own\n"})
    sbx.git("config", "filter.own.clean", "false")
    sbx.git("config", "filter.own.required", "true")
    result = sbx.sh("echo work >a.f").expect(0)
    assert changed(result) == {"a.f"}
    assert "with no filter" in result.stderr


@each_mode
def test_work_beside_a_submodules_tree_rejects_the_run(sbx, mode):
    add_submodule(sbx)
    sbx.git("-C", "lib", "checkout", "-q", "--detach")
    stash = "cd lib; echo work >>file; git stash -q"
    assert "refs/stash of the submodule lib" in sbx.sh(stash, *mode).expect(123).stderr
    branch = "cd lib; git switch -qc side; echo work >>file; git commit -qam Work"
    left = sbx.sh(f"{branch}; git switch -qd side~", *mode).expect(123)
    assert "refs/heads/side of the submodule lib" in left.stderr
    sbx.git("-C", "lib", "commit", "-q", "--allow-empty", "-m", "The caller's")
    sbx.git("-C", "lib", "branch", "mine")
    sbx.git("-C", "lib", "checkout", "-q", "HEAD~")
    tidy = "git stash pop -q; git branch backup; git pack-refs --all"
    sbx.sh(f"set -e; {stash}; {tidy}", *mode).expect(0)


def test_checking_out_a_submodule_does_not_pass_for_work(sbx):
    add_submodule(sbx)
    sbx.git("submodule", "-q", "deinit", "lib")
    script = "git submodule -q update --init; echo work >>README"
    assert "left its work in the stash" in sbx.sh(f"{script}; git stash -q").expect(123).stderr
    assert statuses(sbx, sbx.sh(script).expect(0)) == "M README"


def advance_upstream(sbx):
    """A colleague changes two files on the forge, and the checkout fetches that."""
    sbx.make_checkout({"README": "1\n", "theirs": "1\n", "key": "1\n"})
    forge, colleague = GitLab(sbx), twin(sbx)
    for name in ("theirs", "key"):
        sbx.write(colleague / name, "2\n")
    sbx.git("commit", "-qam", "Theirs", cwd=colleague)
    sbx.git("push", "-q", forge.folder, "main", cwd=colleague)
    sbx.git("fetch", "-q", forge.folder, "main:refs/remotes/origin/main")
    return forge


@each_mode
@pytest.mark.parametrize("how", ["rebase -q", "merge -q --no-edit"])
def test_the_rules_see_only_the_jobs_own_change_on_a_newer_base(sbx, mode, how):
    forge = advance_upstream(sbx)
    script = f"set -e; echo job >>README; git commit -qam Job; git {how} origin/main"
    rules = ["--protect", "theirs", "--max-files", "1", "--verify", "grep -qx 2 theirs"]
    result = sbx.sh(script, *mode, *rules).expect(0)
    assert result.report["changes"]["newer_base"] == forge.git("rev-parse", "main")
    assert [entry["path"] for entry in result.report["changes"]["paths"]] == ["README"]
    publish(forge, result).expect(0)
    assert requested(forge) == ["README"]
    assert (
        "--protect theirs"
        in sbx.sh(f"{script}; echo 3 >theirs", *mode, *rules[:2]).expect(123).stderr
    )


def test_a_newer_base_keeps_its_change_to_a_hidden_file(sbx):
    forge = advance_upstream(sbx)
    script = "git reset -q --soft origin/main; git checkout -q origin/main theirs; touch new"
    hide = ["--deny-read", "key"]
    # The newer `theirs` has the bytes of the newer `key`, so the job's git lacks them.
    assert "theirs has the stand-in" in sbx.sh(script, *hide).expect(123).stderr
    for job, options in [
        (script, ["--allow-read", ".git"]),
        (f"{script}; echo 2 >theirs", []),
    ]:
        publish(forge, sbx.sh(job, *hide, *options).expect(0)).expect(0)
        assert requested(forge) == ["new"]


def partial_clone(sbx, *patterns):
    """A sparse clone without the other blobs, of a forge whose main has moved on since."""
    sbx.make_checkout({"README": "1\n", "in/f": "1\n", "out/f": "2\n", "out/gone": "3\n"})
    forge, colleague = GitLab(sbx), sbx.checkout
    forge.git("config", "uploadpack.allowFilter", "true")
    clone = sbx.top / "partial"
    sbx.git("clone", "-qn", "--filter=blob:none", f"file://{forge.folder}", clone)
    sbx.checkout = clone
    sbx.git("sparse-checkout", "set", *patterns)
    sbx.git("checkout", "-q", "main")
    for name in ("in/f", "out/f", "out/new"):
        sbx.write(colleague / name, f"theirs in {name}\n")
    (colleague / "out/gone").unlink()
    sbx.git("add", "-A", cwd=colleague)
    sbx.git("commit", "-qm", "Theirs", cwd=colleague)
    sbx.git("push", "-q", forge.folder, "main", cwd=colleague)
    sbx.git("fetch", "-q")
    sbx.git("show", "origin/main:in/f")
    return forge


@each_mode
@pytest.mark.parametrize(
    ("patterns", "how"), [(["in"], "merge --no-edit"), (["--no-cone", "/in/"], "rebase")]
)
def test_a_newer_base_needs_no_blob_that_a_partial_clone_lacks(sbx, mode, patterns, how):
    forge = partial_clone(sbx, *patterns)
    sbx.write(sbx.checkout / "in/mine", "MARKER\n")
    script = f"set -e; echo job >in/job; git add -A; git commit -qm Job; git {how} -q origin/main"
    result = sbx.sh(script, *mode).expect(0)
    assert changed(result) == {"in/f", "in/job"}
    publish(forge, result).expect(0)
    assert forge.git("diff", "--name-only", "main", BRANCH) == "in/job"
    assert "Job" in subjects(forge)
    assert "MARKER" not in forge.git("log", "-p", BRANCH)


def test_a_tree_that_a_partial_clone_cannot_bundle_costs_no_patch(sbx):
    forge = partial_clone(sbx, "in")
    result = sbx.sh("git reset -q --soft origin/main; echo job >in/job").expect(0)
    assert changed(result) == {"in/job"}
    assert_refused(forge, result, "git cannot bundle the tree")


def test_a_newer_base_keeps_what_the_caller_already_had_uncommitted(sbx):
    advance_upstream(sbx)
    sbx.write(sbx.checkout / "theirs", "2\n")
    script = "git reset -q --hard origin/main; touch new"
    assert statuses(sbx, sbx.sh(script).expect(0)) == "A new"
    assert statuses(sbx, sbx.sh(f"{script}; echo 1 >key").expect(0)) == "M key A new"


def test_a_switch_to_a_commit_of_another_branch_loses_nothing(sbx):
    sbx.git("switch", "-qc", "side")
    for name in ("one", "two"):
        sbx.write(sbx.checkout / name, "1\n")
        sbx.git("add", name)
        sbx.git("commit", "-qm", name)
    sbx.git("switch", "-q", "main")
    result = sbx.sh("git switch -qd side~").expect(0)
    assert "lost" not in result.stderr
    assert sealed(sbx, result)("log", "--format=%s", "main..sealed^").split() == ["one"]


def test_an_edit_counts_where_git_is_told_to_ignore_stat(sbx):
    sbx.git("config", "core.ignoreStat", "true")
    assert statuses(sbx, sbx.sh("echo job >>README").expect(0)) == "M README"


def test_the_job_cannot_pass_its_commits_off_as_a_newer_base(sbx):
    script = "echo x >>README; git commit -qam Fake; git update-ref refs/remotes/origin/main HEAD"
    assert "--protect README" in sbx.sh(script, "--protect", "README").expect(123).stderr
    sbx.sh(script, "--protect", "src").expect(0)


@each_mode
@pytest.mark.parametrize("linked", [False, True])
def test_a_repository_with_reftables_is_sealed_like_any_other(sbx, mode, linked):
    sbx.use_reftables()
    if linked:
        sbx.git("worktree", "add", "-q", sbx.top / "linked")
        sbx.checkout = sbx.top / "linked"
    base = sbx.git("rev-parse", "HEAD").strip()
    assert sbx.sh("true", *mode).expect(0).report["changes"]["base"] == base
    result = sbx.sh("echo x >>README; git commit -qam Job; touch new", *mode).expect(0)
    assert statuses(sbx, result) == "M README A new"
    assert [commit["subject"] for commit in result.report["changes"]["commits"]] == ["Job"]
    assert "in the stash" in sbx.sh("echo x >>README; git stash -q", *mode).expect(123).stderr


@each_mode
def test_a_folder_with_no_repository_gets_its_patch_and_no_tree(sbx, mode):
    sbx.make_checkout({".gitignore": "*.o\n", "file": "1\n"}, git=False)
    result = sbx.sh("echo 2 >file; touch a.o new", *mode).expect(0)
    assert changed(result) == {"file", "new"}
    assert result.report["changes"]["tree"] is None
    assert withheld(result) == {}
    sbx.run("apply", result.out).expect(0)
    assert (sbx.checkout / "file").read_text() == "2\n"


@each_mode
@pytest.mark.parametrize("killed", [False, True])
def test_the_change_is_the_jobs_alone_whatever_happens_to_the_checkout(sbx, mode, killed):
    names = ("edited", "deleted", "gone/old", "theirs")
    sbx.make_checkout(dict.fromkeys(names, LINES))
    base = sbx.git("rev-parse", "HEAD").strip()
    script = "echo job | tee -a edited deleted >/dev/null; rm -r gone; git status -s; git tag mine"
    job = sbx.spawn(*mode, "-c", f"{script}; echo ready; exec sleep 60")
    job.wait_for_output("ready")
    job.signal(9 if killed else 19)
    edit = """sed -i 1s/.*/person/ edited theirs; rm deleted; echo person | tee added gone/new
        git add -A; git -c user.name=a -c user.email=a commit -qm Person"""
    sbx.host("bash", "-ec", edit).expect(0)
    if not killed:
        job.signal(15)
        job.signal(18)
    result = job.wait()
    if killed:
        wait_for(lambda: not sbx.processes(), "the end of the job")
        sbx.run("gc").expect(0)
    assert result.report["changes"]["base"] == base
    assert result.report["changes"]["commits"] == []
    assert b"person" not in result.patch
    assert statuses(sbx, result) == "M deleted M edited D gone/old"
    assert "deleted" in sbx.run("apply", "--allow-failed", result.out).expect(123).stderr
    sbx.git("checkout", base, "deleted")
    sbx.run("apply", "--allow-failed", result.out).expect(0)
    assert (sbx.checkout / "edited").read_text() == f"person{LINES[1:]}job\n"
    assert (sbx.checkout / "gone/new").exists()


@each_mode
def test_ignore_rules_count_as_the_job_had_them_after_a_switch_of_branches(sbx, mode):
    sbx.make_checkout({".gitignore": "build/\n*.o\n", "src/.gitignore": "*.tmp\n", "doc/f": "1\n"})
    sbx.git("switch", "-qc", "other")
    sbx.write(sbx.checkout / ".gitignore", "*.c\n")
    sbx.write(sbx.checkout / "doc/.gitignore", "*.md\n")
    sbx.git("add", "-A")
    sbx.git("commit", "-qm", "Other rules")
    sbx.git("switch", "-q", "main")
    script = "mkdir build; touch build/a src/a.{c,o,tmp} doc/a.md"
    job = sbx.spawn(*mode, "-c", f"{script}; echo ready; exec sleep 60")
    job.wait_for_output("ready")
    job.signal(9)
    result = job.wait()
    wait_for(lambda: not sbx.processes(), "the end of the job")
    sbx.git("switch", "-q", "other")
    sbx.run("gc").expect(0)
    assert statuses(sbx, result) == "A doc/a.md A src/a.c"


@pytest.mark.parametrize("script", ["mv a x", "echo new >x"])
@pytest.mark.parametrize("entry", ["100644,$(git rev-parse @:b)", "160000,$(git rev-parse @)"])
def test_a_file_outranks_what_only_the_index_has_below_its_name(sbx, script, entry):
    sbx.make_checkout({"a": "1\n", "b": "2\n"})
    stage = f"git update-index --add --cacheinfo {entry},x/y --skip-worktree x/y"
    result = sbx.sh(f"set -e; {stage}; {script}").expect(0)
    assert changed(result) - {"a"} == {"x"}
    assert statuses(sbx, result) == ("D a A x" if "mv" in script else "A x")
