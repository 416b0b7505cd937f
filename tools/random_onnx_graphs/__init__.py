"""Small random ONNX graphs, with the values that ONNX Runtime gives them."""

from . import edges, elementwise, layers, movement
from .graph import Graph

RULES = [*edges.RULES, *elementwise.RULES, *layers.RULES, *movement.RULES]
MAX_STEPS = 6


def generate(seed: int) -> Graph:
    """The same graph for the same seed. A rule that does not apply, or that ONNX Runtime rejects, adds nothing."""
    graph = Graph(seed)
    wanted = graph.between(1, MAX_STEPS)
    while len(graph.steps) < wanted:
        graph.attempt(graph.choice(RULES))
    return graph


__all__ = ["Graph", "generate"]
