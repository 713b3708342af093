"""From a seed to a graph."""

import numpy as np

from . import families  # noqa: F401 (it fills the tables of rules and steps)
from .builder import Builder
from .graph import Graph, walk

FEWEST_NODES = 3


def generate(seed):
    g = Builder(seed)
    with np.errstate(all="ignore"):
        results = [g.grow() for _ in range(g.choice(1, 2, 3, 3, 4, 5, 8))]
        while len(list(walk(g.nodes))) < FEWEST_NODES:
            results.append(g.grow())

    # Returning a value keeps it from being fused away, so few are both outputs and operands.
    read = {x for node in g.nodes for x in node.reads()}
    outputs = [y for y in results if y not in read]
    outputs += [x for x in g.pool if x.kind != "constant" and g.chance(0.1 if x in read else 0.7)]
    kept = {value for pair in g.states for value in pair}
    outputs = [y for y in dict.fromkeys(outputs) if y not in kept]
    return Graph(seed, g.nodes, outputs, g.states, frozenset(g.unspecified), g.chance(0.7))
