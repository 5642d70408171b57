"""The ecosystems' data files, and the presets that come from them."""

import json
from urllib.parse import urlsplit

import jsonschema
import pytest

from harness import REPOSITORY
from network_support import CURL, Internet
from settings_support import explain, values

FOLDER = REPOSITORY / "runner/settings/ecosystems"
ECOSYSTEMS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
PLACE = r"(/|~/|\./|\$\w+(/|$))"


def texts(pattern=""):
    return {"type": "array", "uniqueItems": True, "items": {"type": "string", "pattern": pattern}}


def pairs(pattern=""):
    return {"type": "object", "additionalProperties": {"type": "string", "pattern": pattern}}


def fields(**properties):
    properties["description"] = {"type": "string"}
    return {"properties": properties, "required": ["description"], "additionalProperties": False}


SCHEMA = fields(
    **dict.fromkeys(["folders", "bases", "pins"], pairs(f"^({PLACE}|$)")),
    **dict.fromkeys(
        ["programs", "caches", "settings", "credentials", "unneeded"], texts(f"^{PLACE}")
    ),
    **dict.fromkeys(["offline", "relocation"], pairs()),
    interpreters=texts("^[^/]+$"),
    besideBin=texts("^[^/]+$"),
    **dict.fromkeys(["marks", "inherited"], texts("^[^/]")),
    **dict.fromkeys(["sources", "commands"], texts("^[^/]+$")),
    stamps=texts("^~/"),
    rootsHome={"type": "string", "pattern": "^/"},
    unpacked=texts(r"^\*"),
    unchanging=texts(r"^\*"),
    onlyWithPreset={"const": True},
    ignoresHome={"const": True},
    variables=texts(r"^\w+\*?$"),
    manifests=texts("^[^/]"),
    installed=texts("^[^/]+$"),
    sites=texts("^[^/]"),
    packageFolders=texts("^[^/]"),
    packageFolderMarks=texts("^[^/]+$"),
    includes=texts(),
    registry=fields(hosts=texts(), urls=texts()),
)


def test_each_file_fits_the_format_and_is_in_the_manual():
    manual = (REPOSITORY / "docs/ecosystems.md").read_text()
    for ecosystem in ECOSYSTEMS.values():
        jsonschema.validate(ecosystem, SCHEMA)
    assert [
        name for name in [*ECOSYSTEMS, *SCHEMA["properties"]] if f"`{name}`" not in manual
    ] == []


@pytest.mark.parametrize("name", [name for name in ECOSYSTEMS if "registry" in ECOSYSTEMS[name]])
def test_a_registry_is_the_preset_of_that_name(sbx, name):
    registry = ECOSYSTEMS[name]["registry"]
    explanation = explain(sbx, "--preset", name)
    assert values(explanation, "sandbox.network.allowedDomains") == registry.get("hosts", [])
    assert values(explanation, "sbxRun.allowUrl") == registry.get("urls", [])
    assert explanation["warnings"] == []
    row = f"| `{name}` | {registry['description']}"
    assert row in (REPOSITORY / "docs/settings.md").read_text()


def test_an_ecosystem_without_a_registry_is_no_preset(sbx):
    assert 'no preset "git"' in sbx.run("--preset", "git", "true").expect(125).stderr


# For each preset, what its tools fetch, redirects included, and requests that it must refuse.
# test_toolchains.py runs some of the tools themselves.
REQUESTS = {
    "npm": (
        """https://repo.yarnpkg.com/tags
        https://repo.yarnpkg.com/4.1.1/packages/yarnpkg-cli/bin/yarn.js
        https://registry.npmjs.org/-/npm/v1/keys
        https://nodejs.org/download/release/v20.1.0/node-v20.1.0-headers.tar.gz
        https://nodejs.org/dist/v20.1.0/SHASUMS256.txt""",
        ["PUT https://registry.npmjs.org/tiny", "PUT https://registry.yarnpkg.com/tiny"],
    ),
    "pypi": (
        "https://pypi.org/pypi/tiny/1/json https://files.pythonhosted.org/packages/a/tiny-1.tar.gz",
        ["POST https://upload.pypi.org/legacy/", "POST https://pypi.org/account/login/"],
    ),
    "cargo": (
        """https://index.crates.io/config.json https://static.crates.io/crates/tiny/1.0.0/download
        https://sh.rustup.rs https://static.rust-lang.org/dist/channel-rust-stable.toml.sha256""",
        ["PUT https://crates.io/api/v1/crates/new"],
    ),
    "go": (
        """https://sum.golang.org/latest
        https://storage.googleapis.com/proxy-golang-org-prod/a-example.test:tiny-v1.zip?Expires=1""",
        ["GET https://storage.googleapis.com/other/file"],
    ),
    "maven": ("https://repo1.maven.org/maven2/t/t.pom", ["PUT https://repo1.maven.org/maven2/t"]),
    "gradle": (
        """https://services.gradle.org/distributions/gradle-8.5-bin.zip
        https://github.com/gradle/gradle-distributions/releases/download/v8.5.0/gradle-8.5-bin.zip
        https://release-assets.githubusercontent.com/github-production-release-asset/696192900/a?b=c
        https://plugins.gradle.org/m2/t/t.pom https://plugins-artifacts.gradle.org/t/t.jar
        https://repo.maven.apache.org/maven2/t/t.pom""",
        ["POST https://plugins.gradle.org/api/v1/publish", "GET https://github.com/other/project"],
    ),
    "rubygems": (
        "https://index.rubygems.org/versions https://rubygems.org/gems/tiny-1.gem",
        ["POST https://rubygems.org/api/v1/gems"],
    ),
    "nuget": (
        "https://api.nuget.org/v3/index.json https://globalcdn.nuget.org/packages/tiny.1.nupkg",
        ["PUT https://www.nuget.org/api/v2/package"],
    ),
    "apt": (
        """http://deb.debian.org/debian/pool/main/t/tiny/tiny_1%2b2%7e3_all.deb
        http://azure.archive.ubuntu.com/ubuntu/dists/noble/InRelease
        https://security.ubuntu.com/ubuntu/dists/noble-security/InRelease""",
        ["POST http://deb.debian.org/debian"],
    ),
    "github": (
        "https://codeload.github.com/a/b/tar.gz/main https://api.github.com/repos/a/b",
        ["POST https://github.com/a/b/git-receive-pack", "POST https://api.github.com/gists"],
    ),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_preset_passes_downloads_and_refuses_uploads(sbx, name):
    downloads, refused = REQUESTS[name]
    allowed = [f"GET {url}" for url in downloads.split()]
    requests = [request.split() for request in allowed + refused]
    net = Internet(sbx, sorted({urlsplit(url).hostname for _, url in requests}))
    servers = net.http(), net.https()
    script = "".join(f"{CURL} -f -X {method} '{url}' || echo no\n" for method, url in requests)
    result = sbx.sh(script, "--preset", name, *net.trust).expect(0)
    assert result.stdout == "hello\n" * len(allowed) + "no\n" * len(refused)
    assert result.stderr.count(" 403") >= len(refused)
    assert sum(len(server.requests) for server in servers) == len(allowed)


@pytest.mark.parametrize("how", ["", "--noproxy '*'"], ids=["proxy", "direct"])
def test_a_refused_registry_is_answered_with_its_preset_and_not_with_the_whole_host(sbx, how):
    net = Internet(sbx, ["registry.npmjs.org", "nodejs.org"])
    net.https()
    fetch = f"{CURL} -f {how} https://registry.npmjs.org/tiny"
    script = f"! {fetch} && ! {CURL} -f https://nodejs.org/en"
    first = sbx.sh(script, "--allow-domain", "good.test", *net.trust).expect(0)
    assert "to allow it: --preset npm" in first.stderr
    assert "--allow-domain registry" not in first.stderr
    assert "to allow it: --allow-domain nodejs.org" in first.stderr  # the preset has only parts

    suggested = "--settings", first.file("suggested-settings.json")
    second = sbx.sh(f"{fetch} && ! {fetch} -X PUT", *suggested, *net.trust).expect(0)
    assert second.stdout == "hello\n"
