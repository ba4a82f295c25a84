"""The max-flow solvers, on SciPy. The engine calls :func:`minimum_cut` for ``solver="maxflow"``."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

# SciPy's capacities are int32, and a residual can reach twice a capacity.
_QUANTA = 2**28


def minimum_cut(
    row_start: NDArray[np.int32],
    neighbour: NDArray[np.int32],
    blocks: NDArray[np.float32],
    unary: NDArray[np.float32],
    clamp: NDArray[np.int8] | None,
    unary_weight: float,
    printed: bool,
) -> NDArray[np.float32]:
    """Return the labels of least energy, 1 for foreground. Ties go to the background.

    A node pays ``unary_weight`` times one minus its label's probability (Eq. 21). An edge earns twice its
    probability FF or BB if both ends take that label, so cutting similar neighbours costs most. With
    ``printed``, a cut edge pays FB + BF instead, as Eq. 22 reads. ``blocks`` holds FF, FB, BF and BB for
    each CSR entry. Costs are rounded to 2^-28 of the largest sum of costs at one node.
    """
    nodes = len(unary)
    source, sink = nodes, nodes + 1
    rows = np.repeat(np.arange(nodes, dtype=np.int32), np.diff(row_start))
    # An edge has two entries, and each brings half of its energy. Loops bring none.
    ff, fb, bf, bb = blocks.T.astype(np.float64) * (rows != neighbour) / 2
    lean = unary_weight * (2 * unary.astype(np.float64) - 1)  # what a node saves by being foreground
    if not printed:
        lean += np.bincount(rows, ff - bb, nodes) + np.bincount(neighbour, ff - bb, nodes)
    halves = csr_array((fb + bf if printed else ff + bb, neighbour, row_start), shape=(nodes, nodes))
    cuts = coo_array(halves + halves.T)

    scale = _QUANTA / ((np.bincount(cuts.row, cuts.data, nodes) + np.abs(lean)).max() or 1)
    capacity, lean = np.rint(cuts.data * scale), np.rint(lean * scale)
    if clamp is not None:
        lean = np.where(clamp, np.sign(clamp) * (np.bincount(cuts.row, capacity, nodes) + 1), lean)
    each = np.arange(nodes)
    tails = np.concatenate([cuts.row, np.where(lean > 0, source, each)]).astype(np.int32)
    heads = np.concatenate([cuts.col, np.where(lean > 0, each, sink)]).astype(np.int32)
    capacities = np.concatenate([capacity, np.abs(lean)]).astype(np.int32)
    network = csr_array((capacities, (tails, heads)), shape=(nodes + 2, nodes + 2))

    unsaturated = (network - maximum_flow(network, source, sink).flow) > 0
    labels = np.zeros(nodes + 2, np.float32)
    labels[breadth_first_order(unsaturated, source, return_predecessors=False)] = 1
    return labels[:nodes]
