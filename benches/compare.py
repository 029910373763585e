"""Runs the peers and mixtime side by side, and prints the table in docs/performance.md.

    cargo build --release
    pip install -r benches/peers/requirements.txt    # in a virtual environment
    python benches/compare.py [--gpu] [--data FOLDER] [WORKLOAD ...]

A peer is timed inside its process with compilation left out. mixtime is timed as a whole process
that also writes its states to a file, on the fastest peer's chains and as many times its steps as
take about a second. Each time is the best of three.

Besides the models in models/, a workload may be exact, or gradients or draws (see posteriors.py).
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "peers"))

import peers  # noqa: E402

POSTERIORS = ["gradients", "draws"]
COLUMNS = [
    "workload",
    "fastest peer",
    "its rate",
    "mixtime, same job",
    "ratio",
    "mixtime, longer job",
    "ratio",
]


def best_seconds(command: list[str]) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    return min(once() for _ in range(3))


def sampling_row(workload: str, program: str, gpu: bool, folder: str) -> str:
    command = [sys.executable, str(HERE / "peers" / "peers.py"), workload]
    command += ["--scale", "64", "--only", "jax", "blackjax"] if gpu else []
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [json.loads(line) for line in lines.splitlines()]
    if not rows:
        return f"| {workload} | none | | | | | |"
    peer = max(rows, key=lambda row: row["per_second"])
    proposals = peer["chains"] * peers.WORKLOADS[workload][0]

    def rate(steps: int) -> float:
        model = str(HERE / "models" / f"{workload}.toml")
        options = f"--chains {peer['chains']} --steps {steps} --backend {'gpu' if gpu else 'cpu'}"
        command = [program, "sample", model, *options.split(), "--out", f"{folder}/states.npy"]
        return float(proposals * steps / best_seconds(command))

    same = rate(peer["steps"])
    steps = peer["steps"]
    longer = same
    while proposals * steps / longer < 1:
        steps *= 4
        longer = rate(steps)
    theirs = peer["per_second"]
    ratios = " | ".join(f"{ours:.2e} | {ours / theirs:.1f}×" for ours in (same, longer))
    return f"| {workload} | {peer['peer']} | {theirs:.2e} | {ratios} |"


def exact_rows(program: str) -> list[str]:
    import with_scipy

    rows = []
    for name, (arguments, prepare) in with_scipy.JOBS.items():
        job = prepare()
        theirs = peers.measure(lambda *_, job=job: job(), 0, 0)[0]
        ours = best_seconds([program, *arguments.split(), "--json"])
        rows.append(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}× |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=[*peers.WORKLOADS, "exact", *POSTERIORS])
    parser.add_argument(
        "--gpu", action="store_true", help="the GPU against JAX, with 64 times the chains"
    )
    parser.add_argument("--program", default=str(HERE.parent / "target" / "release" / "mixtime"))
    parser.add_argument("--data", type=Path, help="a folder with credit.csv and radon.csv")
    args = parser.parse_args()
    sampled = [name for name in args.workloads if name not in ["exact", *POSTERIORS]]
    if sampled:
        print(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    with tempfile.TemporaryDirectory() as folder:
        for workload in sampled:
            print(sampling_row(workload, args.program, args.gpu, folder), flush=True)
        for name in POSTERIORS:
            if name in args.workloads and not args.gpu:
                import posteriors

                rows = posteriors.TABLES[name](args.program, args.data, Path(folder))
                print("", *rows, sep="\n", flush=True)
    if "exact" in args.workloads and not args.gpu:
        print("\n| job | scipy, s | mixtime, s | ratio |\n| --- | --- | --- | --- |")
        print("\n".join(exact_rows(args.program)))


if __name__ == "__main__":
    main()
