"""Exact analysis as a scipy user writes it. Building the matrix is left out of the time.

Each job is mixtime's arguments for it, and a function that prepares scipy's.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh


def metropolis(log_weights, neighbours):
    """The matrix that proposes each column of `neighbours` equally often; -1 is outside."""
    states, proposals = neighbours.shape
    rows, columns = np.repeat(np.arange(states), proposals), neighbours.ravel()
    rows, columns = rows[columns >= 0], columns[columns >= 0]
    chances = np.exp(np.minimum(0, log_weights[columns] - log_weights[rows])) / proposals
    moves = sparse.csr_array((chances, (rows, columns)), shape=(states, states))
    pi = np.exp(log_weights - log_weights.max())
    return (moves + sparse.diags_array(1 - moves.sum(1))).tocsr(), pi / pi.sum()


def path(states):
    x = np.arange(states)
    return metropolis(np.log(x + 1.0), np.stack([x - 1, np.where(x + 1 < states, x + 1, -1)], 1))


def grid(half):
    side = 2 * half + 1
    index = np.pad(np.arange(side * side).reshape(side, side), 1, constant_values=-1)
    near = [index[:-2, 1:-1], index[2:, 1:-1], index[1:-1, :-2], index[1:-1, 2:]]
    x1, x2 = (np.indices((side, side)).reshape(2, -1) - half) / half
    return metropolis(-(x1**2 + 3 * x2**2 + x1 * x2), np.stack([n.ravel() for n in near], 1))


def ising(beta):
    states = np.arange(1 << 16)
    spins = (2 * (states[:, None] >> np.arange(16) & 1) - 1).reshape(-1, 4, 4)
    bonds = (spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum((1, 2))
    return metropolis(beta * bonds, states[:, None] ^ (1 << np.arange(16)))


def interval(a, mesh):
    near = np.arange(2 * a * mesh + 1)[:, None] + np.arange(-mesh, mesh + 1)
    return metropolis(np.zeros(len(near)), np.where(near < len(near), near, -1))


def curve(chain, steps):
    backward, pi = chain[0].T.tocsr(), chain[1]

    def job():
        law = np.zeros(len(pi))
        law[0] = 1
        for _ in range(steps):
            law = backward @ law
        return np.abs(law - pi).sum() / 2

    return job


def spectrum(chain, count):
    root = np.sqrt(chain[1])
    symmetric = (sparse.diags_array(root) @ chain[0] @ sparse.diags_array(1 / root)).tocsr()
    if count > 50:
        dense = symmetric.toarray()
        return lambda: linalg.eigh(dense, eigvals_only=True).max()
    return lambda: eigsh(symmetric, count, return_eigenvectors=False).max()


GRID = "grid --dim 2 --delta 0.01 --box -1,1 --log-density -(x1^2+3*x2^2+x1*x2) --start -1"
ISING = "ising --size 4x4 --beta 0.5 --start minus"
JOBS = {
    "curve, path of 2,000 states, 800,000 steps": (
        "exact path --min 1 --max 2000 --weight x --start 1 --at 800000",
        lambda: curve(path(2000), 800_000),
    ),
    "curve, 201×201 grid, 20,000 steps": (
        f"exact {GRID} --at 20000",
        lambda: curve(grid(100), 20_000),
    ),
    "curve, 4×4 Ising, 2,000 steps": (f"exact {ISING} --at 2000", lambda: curve(ising(0.5), 2000)),
    "10 eigenvalues, 201×201 grid": (
        f"spectrum {GRID} --count 10",
        lambda: spectrum(grid(100), 10),
    ),
    "10 eigenvalues, 4×4 Ising": (f"spectrum {ISING} --count 10", lambda: spectrum(ising(0.5), 10)),
    "201 eigenvalues, interval of 3,201 states": (
        "spectrum interval --a 20 --mesh 80 --count 201",
        lambda: spectrum(interval(20, 80), 201),
    ),
}
