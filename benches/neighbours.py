"""Times the neighbours of each workload, and prints the tables in docs/performance.md.

    cargo build --release
    python benches/neighbours.py [--backend gpu] [--simd avx512,avx2] [WORKLOAD ...]

A neighbour is the workload's model file with some keys changed, timed by `mixtime bench`.
One with `--chains` is timed by `mixtime sample`, less the time of a run of one step.
"""

import argparse
import itertools
import json
import math
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Each neighbour has a name, and the options that make it.
Changes = dict[str, str]

PAIRS = {"coupled pairs": "--pairs"}
PATHS = {
    "10 states": "--max 10",
    "4e6 states": "--max 4e6 --start 2e6",
    "lazy Barker": "--rule barker --lazy",
}
LATTICES = {
    "8×8": "--size 8x8",
    "128×128": "--size 128x128",
    "512×512": "--size 512x512",
    "63×65, free": "--size 63x65 --boundary free",
    "16×16×16": "--size 16x16x16",
    "a ring of 4,096": "--size 4096",
    "a frame and a field": "--boundary plus --h 0.1",
    "Barker": "--rule barker",
    "lazy, with a field": "--lazy --h 0.1",
    "a field for each site": "--field field.csv",
    "±J couplings": "--couplings bimodal",
    "Gaussian couplings": "--couplings gaussian",
}
FEW_CHAINS = {
    "64 chains of 512×512": "--size 512x512 --chains 64",
    "32 chains of 2048×1024": "--size 2048x1024 --chains 32",
}
# The site updates that those make, which take about a second.
FEW_CHAINS_UPDATES = 2**35
DENSITIES = {
    **{f"{dim} dimensions": f"--dim {dim}" for dim in (2, 16, 100)},
    "Barker": "--rule barker",
    "in a ball": "--radius 10",
    "a Gaussian": "--log-density -r2/2",
}
DECKS = {
    "8 cards": "--n 8",
    "1,024 cards": "--n 1024",
    **{name: f"--metric {name.lower()}" for name in ("Spearman", "Hamming", "Kendall", "Cayley")},
}
# The workloads that share a table.
TABLES: list[dict[str, Changes]] = [
    {"path": PATHS},
    {
        "ising-random": LATTICES,
        "ising-sweep": LATTICES | {"sequential": "--scan sequential"} | FEW_CHAINS,
    },
    {"grid": DENSITIES, "ball": DENSITIES | {"steps in a ball": "--proposal ball"}},
    {"mallows": DECKS},
]


def write_field(path: Path) -> None:
    """A different field at each site of the workloads' lattice."""
    draw = random.Random(0)
    rows = (",".join(str(draw.gauss(0, 0.5)) for _ in range(64)) for _ in range(64))
    path.write_text("\n".join(rows))


@dataclass
class Timer:
    """Times one workload, with the same options every time."""

    program: Path
    folder: str
    workload: str
    options: list[str]

    def run(self, job: str, change: str) -> bytes:
        model = HERE / "models" / f"{self.workload}.toml"
        command = [str(self.program), job, str(model), "--json", *self.options, *change.split()]
        return subprocess.check_output(command, cwd=self.folder)

    def seconds(self, change: str, steps: int) -> float:
        began = time.perf_counter()
        self.run("sample", f"{change} --steps {steps} --out states.npy --quiet")
        return time.perf_counter() - began

    def rate(self, change: str) -> float:
        if change not in FEW_CHAINS.values():
            return float(json.loads(self.run("bench", change))["results"][0]["per_second"])
        _, size, _, chains = change.split()
        steps = FEW_CHAINS_UPDATES // (int(chains) * math.prod(map(int, size.split("x"))))
        long, short = (
            min(self.seconds(change, length) for _ in range(3)) for length in (1 + steps, 1)
        )
        return FEW_CHAINS_UPDATES / (long - short)

    def column(self, changes: Changes) -> dict[str, str]:
        own = self.rate("")
        shares = {name: self.rate(change) / own for name, change in (changes | PAIRS).items()}
        cells = {
            name: f"{share:.2f}" if 3 * share >= 1 else f"**{share:.2f}**"
            for name, share in shares.items()
        }
        return {"the workload's proposals/s": f"{own:.2e}"} | cells


def print_table(columns: dict[str, dict[str, str]]) -> None:
    print(f"| change | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in max(columns.values(), key=len):
        print(f"| {name} | {' | '.join(cells.get(name, '') for cells in columns.values())} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=[name for it in TABLES for name in it])
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--simd", default="", help="instruction sets, each for a column")
    parser.add_argument("--program", type=Path, default=HERE.parent / "target/release/mixtime")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_field(Path(folder) / "field.csv")
        for table in TABLES:
            columns = {}
            for workload, simd in itertools.product(table, args.simd.split(",")):
                if workload in args.workloads:
                    options = ["--backend", args.backend, *(["--simd", simd] if simd else [])]
                    timer = Timer(args.program.resolve(), folder, workload, options)
                    columns[f"{workload} {simd}".strip()] = timer.column(table[workload])
            if columns:
                print_table(columns)


if __name__ == "__main__":
    main()
