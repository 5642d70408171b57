"""What is measured. Each side of a row takes the Lab and returns a function that takes a sample."""

from collections.abc import Callable
from dataclasses import dataclass

from lab import Lab, Sampler
from network_lab import BIG_FILE, BIG_TLS_FILE, CURL, MANY_FILES, MANY_TLS_FILES

Side = Callable[[Lab], Sampler]


@dataclass
class Row:
    name: str
    what: str
    ours: Side
    peer: Side | None  # without one, the figure is ours in `unit`
    at_most: float | None = None  # our time over the peer's
    at_least: float | None = None  # our speed over the peer's
    as_speed: bool = False  # the figure is our speed over the peer's, though there is no target
    rounds: int = 200
    in_bytes: bool = False  # the two sides' samples, which are seconds otherwise
    unit: str = "MiB"


BWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"]
QUOTAS = ["--memory", "1G", "--cpus", "2", "--pids", "512", "--disk", "1G"]
RESULTS = ["--out", "../result"]
EVERYTHING = [*QUOTAS, "--allow-domain", "example.test", *RESULTS]
DEGRADED = ["--weaker-nested", "--backend", "landlock"]
EDIT = [*RESULTS, "-c", "echo edit >> 0/0"]
BUILD = 'cmake -B build && cmake --build build -j "$(nproc)" -t sbx-run && rm -r build'
DEADLINE = ["--timeout", "500ms", "--grace", "500ms", "-c", "trap '' TERM; date >new; sleep 60"]


def bare_bwrap(lab: Lab) -> Sampler:
    return lab.timed(*BWRAP, "true")


def run_true(lab: Lab) -> Sampler:
    return lab.timed("sbx-run", "--", "true")


def run_true_with_everything(lab: Lab) -> Sampler:
    return lab.timed("sbx-run", *EVERYTHING, "--", "true", quotas=True)


def native_build(lab: Lab) -> Sampler:
    return lab.timed("bash", "-c", BUILD, cwd=lab.project)


def changed_files(_: Lab, scale: int) -> list[str]:
    return ["-c", f"mkdir new && seq {500 * scale} | split -l 1 -a 4 - new/"]


def rules(_: Lab, scale: int) -> list[str]:
    hosts = [f"--allow-domain=host{n}.test" for n in range(500 * scale)]
    return [*hosts, *(f"--deny-read={n // 100}/{n % 100}" for n in range(500 * scale)), "true"]


def connections(lab: Lab, scale: int) -> list[str]:
    return [*lab.network.grants, *CURL, MANY_FILES.replace("2000", str(300 * scale))]


def output(_: Lab, scale: int) -> list[str]:
    return ["head", "-c", f"{50 * scale}M", "/dev/zero"]


def growth(work: Callable[[Lab, int], list[str]]) -> list[Row]:
    """Ten times the work over once, in time and in the memory of the largest process."""

    def side(scale: int, memory: bool) -> Side:
        measure = Lab.largest_process if memory else Lab.timed
        return lambda lab: measure(lab, "sbx-run", *RESULTS, *work(lab, scale), cwd=lab.medium)

    what = work.__name__.replace("_", " ")
    return [
        Row(
            f"grow-{what.split()[-1]}-{measure}",
            f"{measure} at ten times the {what}",
            side(10, memory),
            side(1, memory),
            at_most=10,
            rounds=3,
            in_bytes=memory,
        )
        for measure, memory in (("time", False), ("memory", True))
    ]


def tree_work(work: str, what: str) -> list[Row]:
    """An ordinary user's whole run in 10,000 files, over the same work by hand."""

    def in_a_run(*mode: str) -> Side:
        return lambda lab: lab.ordinary.timed(
            "sbx-run",
            *mode,
            *RESULTS,
            *lab.ordinary.tree.in_a_run(work),
            cwd=lab.ordinary.tree.checkout,
        )

    def by_hand(lab: Lab) -> Sampler:
        tree = lab.ordinary.tree
        return lab.ordinary.timed(*tree.by_hand(work), cwd=tree.checkout)

    sides = [
        (f"tree-{work}", f"time of {what}, over by hand", in_a_run()),
        (f"tree-{work}-degraded", "the same in degraded mode", in_a_run(*DEGRADED)),
    ]
    return [Row(*side, by_hand, at_most=0.9, rounds=7) for side in sides]


ROWS = [
    Row("start", "time of `true`, over bare bwrap", run_true, bare_bwrap, at_most=3),
    Row(
        "start-full",
        "the same with quotas, proxy and results",
        run_true_with_everything,
        bare_bwrap,
        at_most=2.5,
    ),
    Row(
        "start-srt",
        "speed of that, over srt",
        run_true_with_everything,
        lambda lab: lab.timed("srt", "true"),
        as_speed=True,
        rounds=10,
    ),
    Row(
        "large",
        "time of `true` in 100,000 files, over 10",
        lambda lab: lab.timed("sbx-run", "--", "true", cwd=lab.large),
        run_true,
        at_most=1.1,
    ),
    Row(
        "large-edit",
        "the same for one edit and its patch",
        lambda lab: lab.timed("sbx-run", *EDIT, cwd=lab.large),
        lambda lab: lab.timed("sbx-run", *EDIT),
        at_most=1.5,
        rounds=40,
    ),
    *tree_work("sed", "`sed` on 1,000 of 10,000 files"),
    *tree_work("mv", "`git mv` of all 10,000"),
    *tree_work("unpack", "unpacking 10,000 ignored files"),
    Row(
        "deadline",
        "time to end a job that ignores SIGTERM, over its timeout and grace",
        lambda lab: lab.timed("sbx-run", *RESULTS, *DEADLINE, status=124),
        lambda lab: lab.timed("sleep", "1"),
        at_most=2,
        rounds=3,
    ),
    Row(
        "build",
        "time to configure this project and build `sbx-run`, over native",
        lambda lab: lab.timed("sbx-run", "-c", BUILD, cwd=lab.project),
        native_build,
        at_most=1.05,
        rounds=3,
    ),
    Row(
        "build-degraded",
        "the same in degraded mode",
        lambda lab: lab.timed("sbx-run", *DEGRADED, "-c", BUILD, cwd=lab.project),
        native_build,
        at_most=1.15,
        rounds=3,
    ),
    Row(
        "download",
        "speed of 1 GiB through CONNECT, over direct",
        lambda lab: lab.network.sandboxed(BIG_FILE),
        lambda lab: lab.network.direct(BIG_FILE),
        at_least=0.7,
        rounds=7,
    ),
    Row(
        "download-squid",
        "the same, over squid",
        lambda lab: lab.network.sandboxed(BIG_FILE),
        lambda lab: lab.network.proxied(lab.network.squid, BIG_FILE),
        at_least=2,
        rounds=7,
    ),
    Row(
        "download-tls",
        "speed of 1 GiB with TLS inspected, over direct TLS",
        lambda lab: lab.network.sandboxed(BIG_TLS_FILE),
        lambda lab: lab.network.direct(BIG_TLS_FILE),
        at_least=0.75,
        rounds=7,
    ),
    Row(
        "connect-squid",
        "speed of 2,000 new connections, over squid",
        lambda lab: lab.network.sandboxed(MANY_FILES),
        lambda lab: lab.network.proxied(lab.network.squid, MANY_FILES),
        at_least=1,
        rounds=7,
    ),
    Row(
        "connect-tinyproxy",
        "the same, over tinyproxy",
        lambda lab: lab.network.sandboxed(MANY_FILES),
        lambda lab: lab.network.proxied(lab.network.tinyproxy, MANY_FILES),
        at_least=1,
        rounds=7,
    ),
    Row(
        "connect-tls",
        "speed of 500 new TLS connections, inspected, over direct TLS",
        lambda lab: lab.network.sandboxed(MANY_TLS_FILES),
        lambda lab: lab.network.direct(MANY_TLS_FILES),
        at_least=0.4,
        rounds=2,
    ),
    Row(
        "memory",
        "summed PSS of our processes, after one request",
        lambda lab: lab.memory("Pss", QUOTAS, MANY_FILES.replace("2000", "1")),
        None,
        at_most=8,
        rounds=3,
    ),
    Row(
        "memory-traffic",
        "the same after 1 GiB and 2,000 connections",
        lambda lab: lab.memory("Pss", QUOTAS, BIG_FILE, MANY_FILES),
        None,
        at_most=8,
        rounds=3,
    ),
    Row(
        "memory-rss",
        "summed RSS after that traffic",
        lambda lab: lab.memory("Rss", QUOTAS, BIG_FILE, MANY_FILES),
        None,
        rounds=3,
    ),
    Row(
        "memory-tls",
        "summed PSS after 1 GiB with TLS inspected",
        lambda lab: lab.memory("Pss", QUOTAS, BIG_TLS_FILE),
        None,
        at_most=8,
        rounds=3,
    ),
    Row(
        "model-request",
        "delay of a request to a model, for each MiB of a 4 MiB conversation",
        lambda lab: lab.model.delay("request"),
        None,
        at_most=50,
        rounds=3,
        unit="ms",
    ),
    Row(
        "model-event",
        "delay of an event in a streamed reply",
        lambda lab: lab.model.delay("event"),
        None,
        at_most=2,
        rounds=3,
        unit="ms",
    ),
    Row(
        "model-memory",
        "summed PSS after 1,000 requests to a model, over that after 100",
        lambda lab: lab.model_memory(1000),
        lambda lab: lab.model_memory(100),
        at_most=1.1,
        rounds=3,
        in_bytes=True,
    ),
    *(row for work in (changed_files, rules, connections, output) for row in growth(work)),
    # Last, since its session stays, and would take a share of the memory rows' pages.
    Row(
        "exec",
        "time of `exec -- true`, over bare bwrap",
        lambda lab: lab.timed("sbx-run", "exec", "--session", lab.session, "--", "true"),
        bare_bwrap,
        at_most=0.75,
    ),
]
