"""A processor's stored state. Both of NiFi's scopes share one map, in which local keys have a prefix."""

from __future__ import annotations

from enum import Enum

from millrace import link
from millrace.objects import HashMap, IllegalStateException, JavaObject

_LOCAL = "local:"


class Scope(Enum):
    CLUSTER = 1
    LOCAL = 2


def as_text(value: object, what: str) -> str:
    if isinstance(value, (bytes, bytearray)):
        return value.decode()
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, and is {type(value).__name__}")
    return value


class StateMap(JavaObject):
    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def get(self, key: str) -> str | None:
        return self._values.get(key)

    def toMap(self) -> HashMap:
        return HashMap(self._values)

    def getVersion(self) -> int:
        """Tells empty state from any other; changes are not counted."""
        return 1 if self._values else -1

    getStateVersion = getVersion


class StateManager(JavaObject):
    only_scope: str | None = None  # set in a cluster

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.values: dict[str, str] | None = None
        self.changed = False

    def _part(self, scope: Scope) -> dict[str, str]:
        if self.values is None:
            self.values = link.ask("state")
        local = scope is Scope.LOCAL
        return {key: value for key, value in self.values.items() if key.startswith(_LOCAL) == local}

    def _check(self, scope: Scope) -> None:
        if self.only_scope not in (None, scope.name):
            raise IllegalStateException(
                f"in a cluster this code has only Scope.{self.only_scope}; "
                f"to use Scope.{scope.name}, name it, and no other, in the main file"
            )

    def getState(self, scope: Scope) -> StateMap:
        self._check(scope)
        return StateMap({key.removeprefix(_LOCAL): value for key, value in self._part(scope).items()})

    def setState(self, values: dict[str, str], scope: Scope) -> None:
        self._check(scope)
        prefix, other = (_LOCAL, Scope.CLUSTER) if scope is Scope.LOCAL else ("", Scope.LOCAL)
        new = {prefix + as_text(key, "a state key"): as_text(value, f"the state {key}") for key, value in values.items()}
        self.values, self.changed = {**self._part(other), **new}, True

    def replace(self, old: StateMap, values: dict[str, str], scope: Scope) -> bool:
        unchanged = old.toMap() == self.getState(scope).toMap()
        if unchanged:
            self.setState(values, scope)
        return unchanged

    def clear(self, scope: Scope) -> None:
        self.setState({}, scope)
