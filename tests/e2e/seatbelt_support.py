"""A reader for Seatbelt profiles, a model of how they decide, and the profiles of two peers."""

import json
import os
import re
import shlex
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import REPOSITORY, need
from settings_support import explain

TOOLS = Path(os.environ.get("SBX_TOOLS", "/var/cache/sbx-run-tools"))
TOKEN = re.compile(r';[^\n]*|#?"(?:[^"\\]|\\.)*"|[()]|[^\s()]+')


class Text(str):
    """A string of the profile, as opposed to a name."""


def parse(source, parameters=None):
    """The rules as nested lists, with each parameter in its place."""
    open_lists = [[]]
    for token in TOKEN.findall(source):
        if token == "(":
            open_lists.append([])
        elif token == ")":
            form = open_lists.pop()
            open_lists[-1].append(Text(parameters[form[1]]) if form[0] == "param" else form)
        elif not token.startswith(";"):
            open_lists[-1].append(Text(token.lstrip("#")[1:-1]) if token[-1] == '"' else token)
    (rules,) = open_lists
    return rules


def names(form):
    """Each action, operation, filter and constant in it."""
    if isinstance(form, list):
        return {name for part in form for name in names(part)}
    return set() if isinstance(form, Text) else {form}


def matches(condition, subject, is_folder):
    kind, *arguments = condition
    if kind == "require-all":
        return all(matches(each, subject, is_folder) for each in arguments)
    if kind in ("remote", "local"):
        (protocol, address) = arguments
        if protocol == "unix-socket":
            return matches(address, subject, is_folder)
        place = subject.removeprefix("udp ")
        if protocol == "tcp" and place != subject:
            return False
        return address in (place, "*:*", place.split(":")[0] + ":*")
    (value,) = arguments
    return {
        "require-not": lambda: not matches(value, subject, is_folder),
        "literal": lambda: subject == value,
        "global-name": lambda: subject == value,
        "preference-domain": lambda: subject == value,
        "local-name": lambda: False,
        "sysctl-name": lambda: subject == value,
        "global-name-prefix": lambda: subject.startswith(value),
        "sysctl-name-prefix": lambda: subject.startswith(value),
        "subpath": lambda: f"{subject}/".startswith(value.rstrip("/") + "/"),
        "regex": lambda: re.search(value, subject),
        "path-regex": lambda: re.search(value, subject),
        "vnode-type": lambda: is_folder and value == "DIRECTORY",
        "xpc-service-name-prefix": lambda: False,
        "extension": lambda: False,
    }[kind]()


@dataclass
class Profile:
    rules: list

    def allows(self, operation, subject="", is_folder=False):
        """The last matching rule that names the operation, else the last on its family."""
        family = "-".join(operation.split("-")[:2]) + "*"
        for name in (operation, family, "default"):
            for action, *rest in reversed(self.rules):
                filters = [each for each in rest if isinstance(each, list) and each[0] != "with"]
                if name in rest and (
                    not filters or any(matches(each, str(subject), is_folder) for each in filters)
                ):
                    return action == "allow"
        raise AssertionError("the profile has no default")


def on_a_mac(path):
    return Path(re.sub("^/(tmp|var|etc)/", r"/private/\1/", str(path)))


def reviewed(file):
    text = file.read_text()
    return parse(text, dict(re.findall(r"^; ([A-Z]+_\d+)=(.*)", text, re.MULTILINE)))


def reviewed_rules():
    for file in REPOSITORY.glob("tests/unit/seatbelt/*.sb"):
        yield from reviewed(file)


def our_profile(sbx, *options):
    explanation = explain(sbx, "--backend", "seatbelt", *options)
    parameters = dict(each.split("=", 1) for each in explanation["profile_parameters"])
    return Profile(parse("\n".join(explanation["profile"]), parameters))


def runtime_profile(sbx, **parameters):
    """What the sandbox runtime generates; nothing is run under it."""
    module = TOOLS / "bench-npm/node_modules/@anthropic-ai/sandbox-runtime"
    if not module.exists():
        pytest.skip("needs the sandbox runtime, which scripts/test installs")
    parameters |= {"command": "true", "needsNetworkRestriction": True, "httpProxyPort": 49152}
    script = f"""import * as macos from "{module}/dist/sandbox/macos-sandbox-utils.js";
        console.log(macos.wrapCommandWithSandboxMacOS({json.dumps(parameters, default=str)}))"""
    result = sbx.host(need("node"), "--input-type=module", input=script).expect(0)
    words = shlex.split(result.stdout)
    return Profile(parse(words[words.index("/usr/bin/sandbox-exec") + 2]))


def codex_profile_text():
    """Codex joins its profile from pieces, which lie among the strings of its program."""
    archives = list(TOOLS.glob("npm-archive/openai-codex-*-darwin-arm64.tgz"))
    if not archives:
        pytest.skip("needs Codex for macOS, which scripts/test fetches")
    with tarfile.open(archives[0], "r|gz") as archive:
        program = next(member for member in archive if member.name.endswith("/bin/codex"))
        content = archive.extractfile(program).read()
    pieces = re.findall(rb"\((?:version 1|allow|deny)[\n -~]+", content)
    return b"\n".join(pieces).decode()
