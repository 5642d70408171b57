"""A checkout of 10,000 files, and work on it in a run or by hand."""

from pathlib import Path

from harness import Sandbox

FOLDERS, FILES, LINES = 100, 100, 60

WORK = {
    "sed": "sed -i s/value_7_/renamed_/ src/?/*",
    "mv": "git mv src lib",
    "unpack": 'tar -xf "$1"',
}

BY_HAND = """
set -e
cp -a . ../by-hand
cd ../by-hand
{work}
git add -A
git diff --cached --binary -M >../by-hand.patch
cd ..
rm -rf by-hand
"""


def _write_tree(top: Path) -> None:
    for folder in range(FOLDERS):
        (top / str(folder)).mkdir(parents=True)
        for file in range(FILES):
            lines = (f"int value_{line}_{folder}_{file} = {line};\n" for line in range(LINES))
            (top / f"{folder}/{file}.c").write_text("".join(lines))


class TreeLab:
    def __init__(self, sbx: Sandbox) -> None:
        self.checkout = sbx.mkdir("tree")
        _write_tree(self.checkout / "src")
        sbx.own(self.checkout)
        self.archive = sbx.top / "packages.tar"
        tar = ["tar", "-cf", self.archive, "--transform=s/^src/node_modules/", "src"]
        sbx.host(*tar, cwd=self.checkout).expect(0)
        sbx.write(self.checkout / ".gitignore", "node_modules\n")
        # Packed, as a clone is, and not in the background.
        for words in ("init -q --template=", "add -A", "-c gc.auto=0 commit -qm Start", "gc -q"):
            sbx.git(*words.split(), cwd=self.checkout)
        sbx.host("sync", "-f", ".", cwd=self.checkout).expect(0)

    def in_a_run(self, work: str) -> list[str]:
        """The arguments of sbx-run."""
        archive = str(self.archive)
        return ["--allow-read", archive, "--", "sh", "-c", WORK[work], "sh", archive]

    def by_hand(self, work: str) -> list[str]:
        return ["sh", "-c", BY_HAND.format(work=WORK[work]), "sh", str(self.archive)]
