"""Prints a Markdown table of ratios of medians. The two sides of a row take turns."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path
from statistics import median

import pytest

from harness import Sandbox
from harness.isolation import ORDINARY, ROOT, STARTED_BY_ROOT, Isolation, gain_capabilities
from lab import Lab
from rows import ROWS, Row


def medians(row: Row, lab: Lab, rounds: int) -> list[float]:
    """The first round warms the caches and does not count."""
    sides = [side(lab) for side in (row.ours, row.peer) if side]
    samples: list[list[float]] = [[] for _ in sides]
    for number in range(rounds + 1):
        for index in sorted(range(len(sides)), reverse=number % 2 == 1):
            samples[index].append(sides[index]())
    return [median(values[1:]) for values in samples]


def judge(row: Row, figure: float) -> tuple[str, bool]:
    if row.at_most:
        return f"{row.at_most:g} or less", figure <= row.at_most
    if row.at_least:
        return f"{row.at_least:g} or more", figure >= row.at_least
    return "none", True


def measure(row: Row, lab: Lab, rounds: int | None) -> bool:
    try:
        values = medians(row, lab, rounds or row.rounds)
    except pytest.skip.Exception as reason:
        print(f"| `{row.name}` | {row.what} | | | skipped: {reason} | |", flush=True)
        return False
    if row.peer:
        ours, peer = values
        figure = peer / ours if row.at_least or row.as_speed else ours / peer
        scale, unit = (2**-20, "MiB") if row.in_bytes else (1000, "ms")
        cells = f"{ours * scale:.1f} {unit} | {peer * scale:.1f} {unit} | {figure:.2f}x"
    else:
        figure = values[0]
        cells = f"{figure:.2f} {row.unit} | | {figure:.2f}"
    target, met = judge(row, figure)
    print(f"| `{row.name}` | {row.what} | {cells} | {target}{'' if met else ': **missed**'} |")
    sys.stdout.flush()
    return met


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    load = os.getloadavg()[0]
    return f"{os.cpu_count()} x {processor}, Linux {platform.release()}, load {load:.1f}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="rows: " + " ".join(row.name for row in ROWS),
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a row's name, or the start of it")
    parser.add_argument("--rounds", type=int, metavar="N", help="in place of each row's own")
    parser.add_argument("--user", action="store_true", help="as an ordinary user, not as root")
    parser.add_argument("--check", action="store_true", help="fail on a missed target or a skip")
    options = parser.parse_args()
    options.rows = [row for row in ROWS if row.name.startswith(tuple(options.rows) or "")]
    if not options.rows:
        parser.error("no such row")
    return options


def main() -> int:
    options = parse_options()
    if not STARTED_BY_ROOT:
        gain_capabilities()
    isolation = Isolation()
    sbx = Sandbox(isolation, ROOT if STARTED_BY_ROOT and not options.user else ORDINARY)
    print(f"{describe_machine()}, as {sbx.user.name}\n")
    print("| Row | Measures | sbx-run | Peer | Figure | Target |\n|---|---|---|---|---|---|")
    try:
        lab = Lab(isolation, sbx)
        met = [measure(row, lab, options.rounds) for row in options.rows]
    finally:
        sbx.close()
        isolation.close()
    return 1 if options.check and not all(met) else 0


if __name__ == "__main__":
    sys.exit(main())
