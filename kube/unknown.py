"""Values that are not known yet, such as a Pulumi Output at preview. Each is text that says what it is."""

from collections.abc import Iterator
from typing import Any

Location = tuple[int | str, ...]

_PREFIX = "deferred.invalid/"


def unknown(source: str) -> str:
    return _PREFIX + source


def is_unknown(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_PREFIX)


def leaves(tree: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    if not isinstance(tree, dict | list):
        yield at, tree
        return
    for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from leaves(branch, (*at, key))


def unknowns_in(tree: Any) -> dict[Location, str]:
    """By where each is, what it stands for."""
    return {at: value.removeprefix(_PREFIX) for at, value in leaves(tree) if is_unknown(value)}


def replaced(tree: Any, changes: dict[Location, Any], at: Location = ()) -> Any:
    """A copy with these values. A None removes its key or item."""
    if isinstance(tree, list):
        return list(replaced(dict(enumerate(tree)), changes, at).values())
    if not isinstance(tree, dict):
        return tree
    own = {where[-1]: value for where, value in changes.items() if where[:-1] == at}
    copy = {key: replaced(branch, changes, (*at, key)) for key, branch in tree.items()} | own
    return {key: value for key, value in copy.items() if key not in own or value is not None}
