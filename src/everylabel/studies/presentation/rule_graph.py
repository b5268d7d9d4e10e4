"""Draws the workflow's rules as SVG, without Graphviz."""

from collections.abc import Mapping, Sequence
from html import escape
from statistics import mean

import networkx as nx

_CHARACTER, _PADDING, _GAP, _BOX, _ROW = 6.7, 14, 10, 22, 50  # pixels


def rule_graph_svg(jobs: Mapping[str, int], edges: Sequence[Sequence[str]]) -> str:
    """`jobs` counts each rule's jobs, and an edge leads from a rule to one that reads its output."""
    graph = nx.DiGraph()
    graph.add_nodes_from(jobs)
    for edge in sorted(map(tuple, edges)):
        if not nx.has_path(graph, edge[1], edge[0]):  # jobs form no cycle, but rules that serve two datasets may
            graph.add_edge(*edge)
    graph = nx.transitive_reduction(graph)
    labels = {rule: f"{rule} ×{count}" if count > 1 else rule for rule, count in jobs.items()}
    widths = {rule: _CHARACTER * len(label) + _PADDING for rule, label in labels.items()}

    # Each rule lies as late as it can, and near the rules that it feeds, so that edges stay short.
    layers = list(nx.topological_generations(graph.reverse()))
    places: dict[str, tuple[float, float]] = {}
    for height, layer in enumerate(layers):
        wanted = {rule: mean([places[reader][0] for reader in graph[rule]] or [0]) for rule in layer}
        centres, right = {}, -float("inf")
        for rule in sorted(layer, key=lambda rule: (wanted[rule], rule)):
            centres[rule] = max(wanted[rule], right + _GAP + widths[rule] / 2)
            right = centres[rule] + widths[rule] / 2
        drift = mean(centres[rule] - wanted[rule] for rule in layer)
        places |= {rule: (centres[rule] - drift, (len(layers) - 1 - height) * _ROW + 1) for rule in layer}

    shapes = []
    for source, reader in sorted(graph.edges):
        (x, top), (to_x, to_y) = places[source], places[reader]
        y = top + _BOX
        shapes.append(f'<path d="M{x:.0f} {y} C{x:.0f} {y + 18} {to_x:.0f} {to_y - 18} {to_x:.0f} {to_y}"/>')
    for rule, (x, y) in sorted(places.items()):
        shapes.append(
            f'<rect x="{x - widths[rule] / 2:.0f}" y="{y}" width="{widths[rule]:.0f}" height="{_BOX}" rx="4"/>'
        )
        shapes.append(f'<text x="{x:.0f}" y="{y + 15}">{escape(labels[rule])}</text>')
    left = min(x - widths[rule] / 2 for rule, (x, _) in places.items()) - 2
    width = max(x + widths[rule] / 2 for rule, (x, _) in places.items()) + 2 - left
    box = f"{left:.0f} 0 {width:.0f} {(len(layers) - 1) * _ROW + _BOX + 2}"
    return f'<svg role="img" aria-label="The rules" viewBox="{box}" width="{width:.0f}">{"".join(shapes)}</svg>'
