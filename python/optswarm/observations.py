"""Observations as Python values, and their Gymnasium spaces."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from .errors import ObservationError
from .messages import Message

_MOST = np.iinfo(np.int64).max - 1


def _array(tensor: Message) -> Any:
    array = np.frombuffer(bytearray(tensor.data), dtype="<i8")
    return array if len(tensor.shape) == 1 else array.reshape(tuple(tensor.shape))


def value_of(name: str, observation: Message) -> Any:
    """An int, a str, bytes, an array, or for a graph a dict of arrays and its "vocabulary"."""
    kind = observation.WhichOneof("value")
    if kind == "tensor":
        return _array(observation.tensor)
    if kind == "error":
        raise ObservationError(f"{name}: {observation.error}")
    if kind == "graph":
        arrays = {key: _array(tensor) for key, tensor in observation.graph.arrays.items()}
        return {**arrays, "vocabulary": list(observation.graph.vocabulary)}
    return getattr(observation, kind)


def _graph_instance(graph: dict[str, Any]) -> spaces.GraphInstance:
    nodes = np.stack([graph["node_type"], graph["node_text"]], axis=1)
    edges = np.stack([graph["edge_flow"], graph["edge_position"]], axis=1)
    return spaces.GraphInstance(nodes, edges, graph["edges"])


class _AnyText(spaces.Text):
    def __init__(self) -> None:
        super().__init__(max_length=64, min_length=0)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


def _counts(*shape: int) -> spaces.Box:
    return spaces.Box(0, _MOST, shape, np.int64)


def space_of(described: Message) -> tuple[spaces.Space[Any], Callable[[Any], Any]]:
    """The space of an observation, and what makes a member of it from the plain value."""
    if described.kind == "tensor":
        return _counts(len(described.labels)), lambda value: value
    if described.kind == "scalar":
        return _counts(1), lambda value: np.array([value], np.int64)
    if described.kind == "graph":
        return spaces.Graph(_counts(2), _counts(2)), _graph_instance
    if described.kind == "binary":
        return spaces.Sequence(
            spaces.Box(0, 255, (), np.uint8), stack=True
        ), lambda value: np.frombuffer(value, np.uint8)
    return _AnyText(), lambda value: value


class LazyObservations(Mapping[str, Any]):
    """`env.observation["size"]` is computed when it is asked for."""

    def __init__(self, described: Mapping[str, Message], observe: Callable[[str], Any]) -> None:
        self._described = described
        self._observe = observe

    def __getitem__(self, name: str) -> Any:
        if name not in self._described:
            raise KeyError(f"there is no observation {name!r}, only {', '.join(self._described)}")
        return self._observe(name)

    def __contains__(self, name: object) -> bool:
        return name in self._described

    def __iter__(self) -> Iterator[str]:
        return iter(self._described)

    def __len__(self) -> int:
        return len(self._described)

    def labels(self, name: str) -> list[str]:
        """What each element of a vector means."""
        return list(self._described[name].labels)
