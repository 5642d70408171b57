"""The release archive runs in a root that has none of its libraries.

That is one with only busybox, and each folder in $SBX_TEST_ROOTS; see `scripts/test debian`.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import yaml

from ci_support import component_script
from forge_support import GitHub
from harness import BUILD, REPOSITORY, need
from harness.isolation import remove_tree
from network_support import ALLOW, DEGRADED, Internet

pytestmark = [pytest.mark.slow, pytest.mark.as_user]

ROOTS = ["busybox", *filter(None, os.environ.get("SBX_TEST_ROOTS", "").split(":"))]
TOOLS = "/usr/local/lib/tools"


@pytest.fixture(scope="module")
def prefix(isolation):
    """To the loader, a colon would end a folder's name."""
    folder = isolation.scratch / "some: place"
    subprocess.run([REPOSITORY / "scripts/bundle", BUILD, folder], check=True)
    yield folder
    remove_tree(folder)


class Image:
    """A root with no certificates, locale or modules. The test's folder keeps its path there."""

    def __init__(self, sbx, prefix, base):
        self.sbx, self.prefix, self.program = sbx, prefix, prefix / "bin/sbx-run"
        self.root = sbx.mkdir("root")
        self.is_busybox = base == "busybox"
        self.mounts = ["--bind", self.root, "/"]
        if self.is_busybox:
            self._install_busybox()
        else:
            self._mount_system(Path(base))
        self.local = sbx.mkdir("local/bin").parent
        self.mounts += ["--tmpfs", "/tmp"]
        self.mounts += ["--tmpfs", "/var/tmp", "--dev-bind", "/dev", "/dev"]
        for shared in ("/proc", "/sys", sbx.top, prefix):
            self.mounts += ["--bind", shared, shared]
        account = f"tester:x:{sbx.user.uid}:{sbx.user.gid}::{sbx.home}:/bin/sh\n"
        self.write("etc/passwd", account)
        self.write("etc/resolv.conf", "nameserver 127.0.0.1\n")
        self.write("etc/hosts", "127.0.0.1 localhost\n")

    def write(self, path, content, mode=0o644):
        return self.sbx.write(self.root / path, content, mode)

    def _install_busybox(self):
        busybox = self.write("bin/busybox", Path(need("busybox")).read_bytes(), 0o755)
        for applet in subprocess.check_output([busybox, "--list"], text=True).split():
            if applet != "busybox":
                (busybox.parent / applet).symlink_to("busybox")

    def _mount_system(self, base):
        for name in ("usr", "bin", "sbin", "lib", "lib64"):
            if (base / name).is_symlink():
                (self.root / name).symlink_to((base / name).readlink())
            elif (base / name).exists():
                self.mounts += ["--ro-bind", base / name, f"/{name}"]
        self.write("etc/nsswitch.conf", (base / "etc/nsswitch.conf").read_text())
        shutil.copytree(base / "etc/alternatives", self.root / "etc/alternatives", symlinks=True)
        self.write("etc/ssl/openssl.cnf", (base / "etc/ssl/openssl.cnf").read_text())

    def add(self, *names):
        """Programs of this machine, with libraries where no other finds them: as on Alpine."""
        if self.local not in self.mounts:  # until now, the busybox root has no /usr
            self.mounts += ["--bind", self.local, "/usr/local"]
        folder = self.sbx.mkdir(self.local / "lib/tools")
        for name in names:
            if name == "git" and not self.is_busybox:
                continue
            listed = subprocess.check_output(["ldd", need(name)], text=True)
            libraries = re.findall(r"(/\S+) \(0x", listed)
            for file in (need(name), *libraries):
                shutil.copy(file, folder)
            (loader,) = [Path(file).name for file in libraries if "/ld-" in file]
            script = "#!/bin/sh\n" + ("export GIT_EXEC_PATH=/usr/local/bin\n" * (name == "git"))
            script += f'exec {TOOLS}/{loader} --library-path {TOOLS} {TOOLS}/{name} "$@"\n'
            self.sbx.write(self.local / "bin" / name, script, 0o755)

    def host(self, *argv, env=None, **options):
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin"} | (env or {})
        return self.sbx.host(need("bwrap"), *self.mounts, *argv, env=env, **options)

    def run(self, *arguments, **options):
        return self.host(self.program, *arguments, **options)


@pytest.fixture(params=ROOTS, ids=os.path.basename)
def image(request, sbx, prefix):
    return Image(sbx, prefix, request.param)


@pytest.fixture(params=["bwrap", "landlock"])
def mode(request, image):
    image.add("git")
    if request.param == "landlock":
        return DEGRADED
    image.add("bwrap")
    return "--backend", "bwrap"


def test_every_helper_starts_with_nothing_else_installed(image):
    gaps = json.loads(image.run("doctor", "--json").expect(1).stdout)["gaps"]
    subjects = [gap["subject"] for gap in gaps]
    assert [subject for subject in subjects if subject.startswith("sbx-")] == []
    assert ("patch" in subjects) == image.is_busybox
    assert "session" in image.host(image.prefix / "bin/sbx-bash", "-c", "true").expect(125).stderr


def test_a_job_needs_dev_null_and_no_folder_of_libraries(image):
    job = image.program, *DEGRADED, "echo", "hello"
    assert image.host(*job).expect(0).stdout == "hello\n"
    assert (image.root / "usr").exists() != image.is_busybox
    refusal = image.host("--tmpfs", "/dev", *job).expect(125).stderr
    assert "cannot open /dev/null" in refusal and "fix: mount /dev" in refusal


def test_the_installed_manual_links_to_nothing_outside_it(prefix):
    text = "".join(page.read_text() for page in prefix.glob("share/doc/sbx-run/*.md"))
    assert "](../" not in text
    assert re.search(r"\]\(https://\S+/blob/v[\d.]+/templates/run.yml\)", text)


def test_work_is_made_verified_resumed_and_applied(sbx, image, mode):
    steps = "--setup", "true | true", "--setup", "true", "--verify", "grep -x one new"
    script = "env >variables; echo one >new; echo log >kept.log"
    first = "--artifact", "*.log", "--out", "../first", "-c", script
    image.run(*mode, *steps, *first).expect(0)
    assert (sbx.top / "first/artifacts.tar.gz").exists()
    image.run(*mode, "--resume", "../first", "--out", "../second", "-c", "echo two >>new").expect(0)
    image.run("apply", "../second").expect(0)
    assert (sbx.checkout / "new").read_text() == "one\ntwo\n"
    variables = (sbx.checkout / "variables").read_text()
    assert "PATH=" in variables
    assert not re.search("^(LD_|LOCPATH|GCONV)|/bundle$", variables, re.MULTILINE)


def test_the_images_git_bundles_publishes_and_resumes_the_jobs_commits(sbx, image):
    image.add("git")
    forge = GitHub(sbx)
    script = "touch one two; git add one; git -c user.name=A -c user.email=a@b.test commit -qm One"
    image.run(*DEGRADED, "--out", "../out", "-c", script).expect(0)
    for name, tip in ("commits", "HEAD"), ("tree", "refs/sbx-run/sealed"):
        assert tip in sbx.git("bundle", "list-heads", sbx.top / f"out/{name}.bundle").split()
    if not image.is_busybox:  # there, git has none of its transports
        image.run("publish", "../out", "--branch", "night", env=forge.env).expect(0)
        assert forge.git("diff", "--name-only", "main", "night").split() == ["one", "two"]
        assert forge.git("log", "--format=%s", "-1", "night~") == "One"
    sbx.git("commit", "--allow-empty", "-qm", "Meanwhile")
    resumed = image.run(*DEGRADED, "--resume", "../out", "git", "log", "-2", "--format=%s %an")
    assert resumed.expect(0).stdout == "One A\nMeanwhile Test\n"


def test_verification_lacks_what_the_patch_stops_ignoring_in_an_untracked_folder(sbx, image):
    image.add("git")
    sbx.make_checkout({".gitignore": "*.gen\n*.o\n"})
    for name in ("a.gen", "a.o"):
        sbx.write(sbx.checkout / "made" / name, "")
    check = "test -e made/a.o -a ! -e made/a.gen"
    image.run(*DEGRADED, "--verify", check, "sed", "-i", "/gen/d", ".gitignore").expect(0)


def test_the_proxy_looks_up_names_and_checks_certificates(sbx, image, mode):
    net = Internet(sbx)
    net.leave_hosts_file()
    net.https("fetched\n")
    image.add("curl")
    job = "--allow-domain", "bücher.test", "curl", "-fsS", "https://xn--bcher-kva.test/"
    assert "certificate" in image.run(*mode, *job).expect(22).stderr
    image.write("etc/ssl/cert.pem", net.ca.read_text())
    assert image.run(*mode, *job).expect(0).stdout == "fetched\n"


def test_without_authorities_of_the_host_mozillas_are_trusted(sbx, image):
    image.add("git")
    net = Internet(sbx)
    net.leave_hosts_file()
    net.https("fetched\n")
    image.add("curl")
    script = 'curl -fsS https://good.test/ >/dev/null && grep -c BEGIN "$SSL_CERT_FILE"'
    assert int(image.run(*DEGRADED, *ALLOW, *net.trust, "-c", script).expect(0).stdout) > 100


def test_a_zip_with_any_names_is_fetched_by_name_over_tls(sbx, image, mode):
    with zipfile.ZipFile(sbx.top / "source.zip", "w") as archive:
        archive.writestr("größe", "inside\n")
        archive.writestr("other", "")
    net = Internet(sbx)
    net.leave_hosts_file()
    net.https((sbx.top / "source.zip").read_bytes())
    job = "--source", "https://good.test/source.zip", "cat", "größe"
    assert "certificate" in image.run(*mode, *job).expect(125).stderr
    image.write("etc/pki/tls/certs/ca-bundle.crt", net.ca.read_text())
    assert image.run(*mode, *job).expect(0).stdout == "inside\n"


def test_a_forge_is_asked_under_the_hosts_authorities(sbx, image):
    image.add("git")
    net = Internet(sbx)
    net.leave_hosts_file()
    net.https("[]")
    words = "request-status --branch b --base main --forge github --repository a/b --server-url"
    ask = *words.split(), "https://good.test"
    env = {"GITHUB_TOKEN": "made-up-token"}
    assert "certificate" in image.run(*ask, env=env).expect(125).stderr
    image.write("etc/pki/tls/certs/ca-bundle.crt", net.ca.read_text())
    assert image.run(*ask, env=env).expect(0).stdout == "none\n"


def test_utf16_settings_are_found_in_the_home_of_the_account(sbx, image):
    image.add("git")
    settings = '{"sandbox": {"filesystem": {"denyRead": ["/é€😀"]}}}'
    sbx.write(sbx.home / ".claude/settings.json", settings.encode("utf-16"))
    explained = image.run("explain", "--json", *DEGRADED, env={"HOME": None}).expect(0).stdout
    assert "/é€😀" in json.dumps(json.loads(explained), ensure_ascii=False)


@pytest.mark.parametrize("callers", [None, "/the/callers"])
def test_utf16_settings_leave_the_job_the_callers_gconv_path(sbx, image, callers):
    image.add("git")
    sbx.write(sbx.home / ".claude/settings.json", "{}".encode("utf-16"))
    second = sbx.write(sbx.top / "second.json", "\ufeff{}".encode("utf-16-be"))
    job = "--credentials", "none", "--settings", second, "-c", 'echo "${GCONV_PATH-unset}"'
    run = image.run(*DEGRADED, *job, env={"GCONV_PATH": callers}).expect(0)
    assert run.stdout == f"{callers or 'unset'}\n"


@pytest.fixture(scope="module")
def archive(prefix):
    command = ["tar", "-c", "-I", "gzip -1", "-C", prefix.parent, prefix.name]
    return subprocess.check_output(command)


def test_the_gitlab_component_fetches_the_archive_into_any_image(sbx, image, mode, archive):
    if not image.is_busybox:
        image.add("curl")
    url = sbx.serve(lambda got: archive if got.path == "/a.tar.gz" else (404, "")).url
    started = datetime.now(timezone.utc) - timedelta(seconds=200)
    env = {"CI_JOB_TIMEOUT": 900, "CI_JOB_STARTED_AT": started.strftime("%Y-%m-%dT%H:%M:%SZ")}
    env |= {
        "CI_PROJECT_DIR": sbx.checkout,
        "SBX_ARCHIVE_SHA256": hashlib.sha256(archive).hexdigest(),
    }
    temporary = env["RUNNER_TEMP_PROJECT_DIR"] = sbx.mkdir(f"{sbx.checkout}.tmp")

    def job(**inputs):
        inputs |= {"run": 'echo "$A" >new', "args": f"{' '.join(mode)} --env 'A=b c'"}
        script, variables = component_script(sbx, env, **inputs)
        return image.host("sh", script, env=variables, out=sbx.checkout / "sbx-result")

    assert "not installed here" in job().expect(125).stderr
    assert "cannot download" in job(archive_url=f"{url}/none").expect(125).stderr
    wrong = job(archive_url=f"{url}/a.tar.gz", archive_sha256="0" * 64).expect(125)
    assert f"has the digest {env['SBX_ARCHIVE_SHA256']}" in wrong.stderr
    assert f"archive-sha256 is {'0' * 64}\nsbx-run: fix: " in wrong.stderr
    run = job(archive_url=f"{url}/a.tar.gz").expect(0)
    assert b"+b c\n" in run.patch
    assert run.report["limits"]["timeout_seconds"] <= 900 - 200 - 120
    assert list(temporary.iterdir()) == []


def test_the_gitlab_fleets_overview_fetches_the_archive(sbx, image, archive):
    image.add("git")
    if not image.is_busybox:
        image.add("curl")
    image.run(*DEGRADED, "--out", "results/api", "true").expect(0)
    example = yaml.safe_load((REPOSITORY / "actions/examples/gitlab-fleet.yml").read_text())
    url = sbx.serve(lambda _: archive).url

    def job(digest):
        env = {"SBX_ARCHIVE_URL": url, "SBX_ARCHIVE_SHA256": digest}
        return image.host("sh", "-c", *example["overview"]["script"], env=env)

    assert "did NOT match" in job("0" * 64).expect(1).stderr
    assert "succeeded" in job(hashlib.sha256(archive).hexdigest()).expect(0).stdout


def test_the_job_cannot_change_the_bundle(sbx, prefix):
    copy = shutil.copytree(prefix, sbx.top / "tools/sbx", symlinks=True)
    sbx.own(copy.parent)
    run = copy / "bin/sbx-run", "--allow-write", copy.parent, "touch"
    sbx.host(*run, copy.parent / "beside").expect(0)
    refused = sbx.host(*run, copy / "libexec/sbx-run/bundle/libc.so.6").expect(1)
    assert "Read-only" in refused.stderr
    for folder in copy, copy / "bin", copy / "libexec":
        moved = sbx.host(*run[:-1], "mv", folder, f"{folder}.away").expect(1)
        assert "busy" in moved.stderr


def test_landlock_refuses_a_writable_folder_that_holds_the_bundle(sbx, prefix):
    copy = shutil.copytree(prefix, sbx.top / "tools/sbx", symlinks=True)
    sbx.own(copy.parent)
    run = copy / "bin/sbx-run", *DEGRADED, "--allow-write"
    sbx.host(*run, copy / "share", "touch", copy / "share/new").expect(0)
    refused = sbx.host(*run, copy, "touch", copy / "new").expect(125)
    assert f"Landlock cannot protect {copy}/libexec/sbx-run," in refused.stderr
    assert not (copy / "new").exists()


@pytest.mark.parametrize("mode", [("--backend", "bwrap"), DEGRADED], ids=["bwrap", "landlock"])
def test_what_a_job_leaves_in_the_prefix_is_never_run(sbx, prefix, mode):
    """As with a prefix of ~/.local, where pip also installs."""
    copy = shutil.copytree(prefix, sbx.top / "tools/sbx", symlinks=True)
    for helper in (BUILD / "libexec").iterdir():
        sbx.write(copy / "bin/libexec" / helper.name, "#!/bin/sh\nexit 99\n", 0o755)
    sbx.own(copy.parent)
    sbx.host(copy / "bin/sbx-run", *mode, "--out", "../out", "-c", "echo one >new").expect(0)
    sbx.host(copy / "bin/sbx-run", "apply", "../out").expect(0)
    assert (sbx.checkout / "new").read_text() == "one\n"


def test_a_launcher_that_was_copied_away_says_so(sbx, prefix):
    linked = sbx.top / "linked"
    linked.symlink_to(prefix / "bin/sbx-run")
    sbx.host(linked, "--version").expect(0)
    copied = shutil.copy(prefix / "bin/sbx-run", sbx.mkdir("bin"))
    assert "unpack the whole archive" in sbx.host(copied, "--version").expect(125).stderr


def test_what_is_bundled_has_its_notice(prefix):
    notices = prefix / "share/doc/sbx-run/bundled"
    packages = re.findall(r"^(\S+) \S+=\S+$", (notices / "README").read_text(), re.MULTILINE)
    assert {"libc6", "libseccomp2", "libmd0", "ca-certificates"} <= set(packages)
    assert all((notices / f"{package}.copyright").stat().st_size for package in packages)
    assert (notices / "common-licenses/LGPL-2.1").exists()
