"""Times each workload through each way of calling it, and prints the table in docs/performance.md.

    cargo build --release
    pip install .    # in a virtual environment
    python benches/interfaces.py [WORKLOAD ...]

Each time is on the CPU, and is the best of three if it is under a second.
`cargo bench` times the Rust library's `sample`.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mixtime

HERE = Path(__file__).resolve().parent

# Chains, and steps that take them about half a second on two cores.
JOBS = {
    "path": (65536, 64_000),
    "ising-random": (1024, 1_000_000),
    "ising-sweep": (1024, 6000),
    "grid": (16384, 40_000),
    "ball": (16384, 16_000),
    "mallows": (16384, 40_000),
    "regression": (4096, 2000),
    "potts-sweep": (1024, 1000),
    "swendsen-wang": (256, 400),
    "tempering": (256, 1500),
}
COLUMNS = [
    "`sample`",
    "from Python",
    "10× the chains",
    "10× the steps",
    "`tv`",
    "`tv` from Python",
    "32 chains, 10 steps",
]


def best_seconds(job: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    first = once()
    return first if first >= 1 else min(first, once(), once())


def row(workload: str, program: str, folder: str) -> list[float]:
    model, (chains, steps) = str(HERE / "models" / f"{workload}.toml"), JOBS[workload]

    def run(command: str, chains: int, steps: int) -> float:
        options = f"--chains {chains} --steps {steps} --backend cpu --quiet".split()
        options += ["--out", f"{folder}/states.npy"] if command == "sample" else []
        line = [program, command, model, *options]
        return best_seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))

    def call(job: Callable[..., object]) -> float:
        return best_seconds(lambda: job(model, chains=chains, steps=steps, backend="cpu"))

    return [
        run("sample", chains, steps),
        call(mixtime.sample),
        run("sample", 10 * chains, steps),
        run("sample", chains, 10 * steps),
        run("tv", chains, steps),
        call(mixtime.tv),
        run("sample", 32, 10),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=list(JOBS))
    parser.add_argument("--program", default=str(HERE.parent / "target" / "release" / "mixtime"))
    args = parser.parse_args()
    print(f"| workload | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        for workload in args.workloads:
            times = " | ".join(f"{seconds:.3g}" for seconds in row(workload, args.program, folder))
            print(f"| {workload} | {times} |", flush=True)


if __name__ == "__main__":
    main()
