"""Sealing writes a plain rename itself. The result is still the one that git would give."""

import pytest

from patch_support import assert_exact, twin, withheld

LINES = "".join(f"line {number}\n" for number in range(12))
NAMES = ["a", "a.c", "b/one", "b/two words", "b0", "edited", "program", 'q"', "é", "z"]
FILES = {**{name: name + LINES * 2 for name in NAMES}, "x/same": "1\n", "y/alike": "1\n"}


def assert_as_git(sbx, script):
    by_hand = twin(sbx)
    sbx.host("sh", "-ec", f"{script}; git add -A", cwd=by_hand).expect(0)
    result = assert_exact(sbx, script)
    words = ["diff", "--cached", "--binary", "--full-index", "-M"]
    assert result.patch.decode() == sbx.git(*words, cwd=by_hand)
    assert result.report["changes"]["tree"] == sbx.git("write-tree", cwd=by_hand).strip()


@pytest.mark.parametrize(
    "script",
    [
        "git mv b c",
        "mv b c; mv a aside; mkdir a; mv aside a/a; echo 1 >>a.c; rm b0; echo new >c.c; mv z 0",
        "mv edited e; echo more >>e; mv program p; chmod +x p; mv z f; ln -sf a a.c",
        """mv é plain; mv 'q"' quoted; mv a 'back\\slash'; mv z ü""",
        "mkdir v w; mv x/same w; mv y/alike v; cp z y/z; mv z x/a",
    ],
    ids=["only", "among-others", "changed", "quoted", "ambiguous"],
)
def test_the_patch_and_the_tree_are_gits(sbx, script):
    sbx.make_checkout(FILES)
    assert_as_git(sbx, script)


@pytest.mark.slow
def test_thousands_of_files_move_at_once(sbx):
    sbx.make_checkout({f"src/{number % 7}/{number}": f"{number}\n" for number in range(1100)})
    assert_as_git(sbx, "git mv src lib; echo more >>lib/0/0; rm lib/1/1")


@pytest.mark.parametrize("script", ["mv a new", "git checkout -q a; mv a new"])
def test_the_patch_leads_from_the_callers_bytes_and_not_the_commits(sbx, script):
    sbx.make_checkout(FILES)
    sbx.write(sbx.checkout / "a", FILES["a"] + "mine\n")
    result = assert_exact(sbx, script)
    assert (b"-mine\n" in result.patch) == ("checkout" in script)


def test_the_tree_gets_a_blob_that_the_repository_lacks(sbx):
    sbx.make_checkout(FILES)
    blob = sbx.git("rev-parse", "HEAD:a").strip()
    (sbx.checkout / ".git/objects" / blob[:2] / blob[2:]).unlink()
    result = assert_exact(sbx, "mv a new")
    assert result.patch.endswith(b"rename to new\n")
    assert result.report["changes"]["tree"]


def test_a_new_name_is_searched_for_secrets(sbx):
    sbx.make_checkout(FILES)
    secret = {"API_TOKEN": "MARKER-0123456789"}
    result = sbx.sh("mv a $API_TOKEN; mv z y/z", "--env", "API_TOKEN", env=secret).expect(123)
    assert "the secret API_TOKEN, in a file's name" in result.stderr
    assert b"rename to [redacted]\n" in result.patch
    assert b"rename to y/z\n" in result.patch


def test_a_name_that_git_refuses_is_withheld(sbx):
    sbx.make_checkout(FILES)
    result = sbx.sh("mv a .GIT").expect(123)
    assert withheld(result) == {".GIT": "it is part of a .git folder"}
    assert b"rename" not in result.patch


@pytest.mark.parametrize(
    ("setting", "script"),
    [
        ("core.autocrlf=input", r"printf 'dos\r\n' >new; echo unix >plain"),
        ("core.fileMode=false", "chmod +x a; echo 1 | tee -a a new; chmod +x new"),
        ("core.fileMode=false", "git update-index --chmod=+x a; echo 1 >>a"),
        ("filter.up.clean=tr a-z A-Z", "mv a a.up"),
    ],
)
def test_git_is_asked_about_a_file_that_it_may_store_otherwise(sbx, setting, script):
    sbx.make_checkout({**FILES, ".gitattributes": "*.up filter=up\n"})
    sbx.git("config", *setting.split("="))
    by_hand = twin(sbx)
    sbx.host("sh", "-ec", f"{script}; git add -A", cwd=by_hand).expect(0)
    tree = sbx.sh(script).expect(0).report["changes"]["tree"]
    assert tree == sbx.git("write-tree", cwd=by_hand).strip()


@pytest.mark.no_sanitizers
def test_large_stacks_do_not_use_up_the_helpers_memory(sbx):
    sbx.make_checkout({f"src/{size}": "x" * (size or 2 << 20) for size in range(40)})
    run = f"ulimit -s {(8 << 20) - 1500}; exec {sbx.binary} --out ../out -- mv src lib"
    sbx.host("sh", "-ec", run).expect(0)
    assert (sbx.top / "out/changes.patch").read_text().count("rename to lib/") == 40


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (["--protect", "/a"], "a,"),
        (["--protect", "/new"], "new,"),
        (["--only", "/new"], "a,"),
        (["--only", "/a"], "new,"),
    ],
)
def test_rules_see_both_ends(sbx, rule, words):
    sbx.make_checkout(FILES)
    assert words in sbx.sh("mv a new", *rule).expect(123).stderr


@pytest.mark.slow
def test_hundreds_of_files_that_are_renamed_and_edited_count_once(sbx):
    sbx.make_checkout(
        {f"{n}.js": "".join(f"{n} {line}\n" for line in range(20)) for n in range(400)}
    )
    script = 'for file in *.js; do { cat "$file"; echo more; } >"${file%js}ts"; done; rm *.js'
    assert sbx.sh(script, "--max-files", "400").expect(0).report["changes"]["files"] == 400
    assert "--max-files" in sbx.sh(script, "--max-files", "399").expect(123).stderr


@pytest.mark.no_sanitizers
def test_after_a_signal_a_large_file_that_only_moved_is_kept(sbx):
    sbx.make_checkout({"large": bytes(7 << 20)})
    job = sbx.spawn("-c", "mv large moved; truncate -s 14M new; echo ready; sleep 60")
    job.wait_for_output("ready")
    job.signal(15)
    result = job.wait().expect(143)
    assert b"rename from large\nrename to moved\n" in result.patch
    assert list(withheld(result)) == ["new"]
