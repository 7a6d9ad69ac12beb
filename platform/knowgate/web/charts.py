"""Geometry for the pictures. They are SVG drawn on the server, because the policy allows no inline style."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from context.result import Context
from knowledge.graph.relations import Neighbour

GRAPH_WIDTH = 900
_NODE_WIDTH, _ROW_HEIGHT = 250, 48
_NODE_CHARACTERS = 32
_LEAST_COLUMNS = 7


@dataclass(frozen=True)
class Column:
    """In percent of the plot. `heights` are drawn over one another, the first at the back."""

    x: float
    width: float
    heights: list[float]
    label: str


@dataclass(frozen=True)
class Columns:
    columns: list[Column]
    ticks: list[float]


def columns(values: Sequence[Sequence[float]], labels: Sequence[str], top: float = 0) -> Columns:
    top = top or _round_above(max((value for column in values for value in column), default=0))
    # A few columns would otherwise be as wide as the plot. They stand at its right.
    slots = max(len(values), _LEAST_COLUMNS)
    step = 100 / slots
    drawn = [
        Column(
            round((index + 0.15) * step, 2),
            round(0.7 * step, 2),
            [round(100 * v / top, 2) for v in column],
            label,
        )
        for index, (column, label) in enumerate(zip(values, labels, strict=True), slots - len(values))
    ]
    return Columns(drawn, [top, top / 2, 0])


def _round_above(most: float) -> float:
    """A round number whose half is whole."""
    scale = 10 ** math.floor(math.log10(max(most, 1)))
    return float(next(scale * factor for factor in (2, 4, 6, 8, 10) if scale * factor >= most))


@dataclass(frozen=True)
class Segment:
    name: str
    tokens: int
    x: float
    width: float


def token_bar(context: Context) -> list[Segment]:
    """The layers from the left, and the room kept for the output at the right."""

    def segment(name: str, tokens: int, start: int) -> Segment:
        return Segment(name, tokens, *(round(100 * n / context.max_tokens, 3) for n in (start, tokens)))

    segments, used = [], 0
    for layer in context.layers:
        segments.append(segment(layer.name, layer.tokens, used))
        used += layer.tokens
    return [*segments, segment("output", context.output_reserve, context.max_tokens - context.output_reserve)]


@dataclass(frozen=True)
class Node:
    neighbour: Neighbour
    label: str
    x: int
    y: int
    edge: str


@dataclass(frozen=True)
class Graph:
    label: str
    x: int
    y: int
    height: int
    nodes: list[Node]


def graph(title: str, neighbours: Sequence[Neighbour]) -> Graph:
    """What refers to the document stands on its left, and what it refers to on its right."""
    incoming, outgoing = ([n for n in neighbours if n.direction == side] for side in ("in", "out"))
    height = (max(len(incoming), len(outgoing), 1) + 1) * _ROW_HEIGHT
    middle, left = height // 2, (GRAPH_WIDTH - _NODE_WIDTH) // 2
    nodes = []
    for side, x in ((incoming, 1), (outgoing, GRAPH_WIDTH - _NODE_WIDTH - 1)):
        for index, neighbour in enumerate(side):
            y = middle + (2 * index - len(side) + 1) * _ROW_HEIGHT // 2
            ends = (
                (x + _NODE_WIDTH, y, left, middle) if side is incoming else (left + _NODE_WIDTH, middle, x, y)
            )
            nodes.append(Node(neighbour, _fitted(neighbour.title), x, y, _curve(*ends)))
    return Graph(_fitted(title), left, middle, height, nodes)


def _curve(x1: int, y1: int, x2: int, y2: int) -> str:
    bend = (x1 + x2) // 2
    return f"M{x1} {y1}C{bend} {y1} {bend - 8} {y2} {x2 - 10} {y2}h8"


def _fitted(title: str) -> str:
    """SVG text does not clip itself."""
    width = 0.0
    for index, character in enumerate(title):
        width += 2 if unicodedata.east_asian_width(character) in "WF" else 1.3 if character.isupper() else 1
        if width > _NODE_CHARACTERS:
            return title[:index] + "…"
    return title
