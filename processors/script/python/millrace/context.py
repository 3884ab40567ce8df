"""What code knows of its processor: properties, state and the log."""

from __future__ import annotations

import re
from enum import Enum
from typing import Any

from millrace import link
from millrace.flowfile import Relationship
from millrace.objects import ArrayList, HashMap, JavaObject, text_of
from millrace.session import ProcessSession
from millrace.state import StateManager

_ONE_ATTRIBUTE = re.compile(r"\$\{([A-Za-z_][\w.]*)\}")


class TimeUnit(Enum):
    NANOSECONDS = 1
    MICROSECONDS = 10**3
    MILLISECONDS = 10**6
    SECONDS = 10**9
    MINUTES = 60 * 10**9
    HOURS = 3600 * 10**9
    DAYS = 86400 * 10**9


class DataUnit(Enum):
    B = 1
    KB = 1 << 10
    MB = 1 << 20
    GB = 1 << 30
    TB = 1 << 40


class PropertyValue(JavaObject):
    def __init__(self, value: str | None, key: str = "", expressions: bool = True) -> None:
        self.value, self._key = value, key
        self._expressions = expressions and value is not None and "${" in value

    def evaluateAttributeExpressions(self, *sources: Any) -> PropertyValue:
        if not self._expressions:
            return self
        attributes: dict[str, str] = {}
        for source in sources:
            if source is not None:
                attributes.update(source if isinstance(source, dict) else source.getAttributes())
        plain = _ONE_ATTRIBUTE.fullmatch(str(self.value))
        if plain and plain[1] in attributes:
            return PropertyValue(attributes[plain[1]], expressions=False)
        attributes = {name: text_of(value) for name, value in attributes.items()}
        value = link.ask("evaluate", name=self._key, text=self.value, attributes=attributes)
        return PropertyValue(value, expressions=False)

    def getValue(self) -> str | None:
        return self.value

    def isSet(self) -> bool:
        return self.value is not None

    def isExpressionLanguagePresent(self) -> bool:
        return self._expressions

    def asInteger(self) -> int | None:
        return None if self.value is None else int(self.value)

    def asFloat(self) -> float | None:
        return None if self.value is None else float(self.value)

    asLong, asDouble = asInteger, asFloat

    def asBoolean(self) -> bool | None:
        return None if self.value is None else self.value.strip().lower() == "true"

    def asTimePeriod(self, unit: TimeUnit) -> int | None:
        return None if self.value is None else int(link.ask("duration", text=self.value) // unit.value)

    def asDataSize(self, unit: DataUnit) -> float | None:
        return None if self.value is None else float(link.ask("dataSize", text=self.value) / unit.value)

    def __str__(self) -> str:
        return text_of(self.value)


class DynamicDescriptor(JavaObject):
    def __init__(self, name: str) -> None:
        self.name = name

    def getName(self) -> str:
        return self.name

    getDisplayName = getName

    def isDynamic(self) -> bool:
        return True


class ProcessContext(JavaObject):
    def __init__(self, program: dict[str, Any], session: ProcessSession) -> None:
        self._program, self._session = program, session
        self.values = {key: PropertyValue(value, key) for key, value in program["properties"].items()}
        session.state.only_scope = program.get("scope")
        self.descriptors: list[Any] = [DynamicDescriptor(key) for key in self.values]

    def getProperty(self, key: Any) -> PropertyValue | None:
        return self.values.get(key if isinstance(key, str) else key.name)

    def getProperties(self) -> HashMap:
        return HashMap((descriptor, self.values[descriptor.name].value) for descriptor in self.descriptors)

    def getAllProperties(self) -> HashMap:
        return HashMap(self._program["properties"])

    def newPropertyValue(self, text: str) -> PropertyValue:
        return PropertyValue(text)

    def getName(self) -> str:
        return str(self._program["name"])

    def getStateManager(self) -> StateManager:
        return self._session.state

    def getAvailableRelationships(self) -> ArrayList:
        return ArrayList(map(Relationship, sorted(self._session.relationships)))

    def yield_resources(self) -> None:
        self._session.yielded = True


setattr(ProcessContext, "yield", ProcessContext.yield_resources)


class ComponentLog(JavaObject):
    """Takes Java's {} placeholders, with the arguments loose or in a list, and an exception last."""

    def __init__(self, session: ProcessSession, debug: bool) -> None:
        self._session, self._debug = session, debug

    def _log(self, level: int, message: object, arguments: tuple[Any, ...]) -> str:
        left = list(arguments)
        if left and isinstance(left[0], (list, tuple)):
            left[:1] = left[0]
        text, *parts = text_of(message).split("{}")
        for part in parts:
            text += (text_of(left.pop(0)) if left else "{}") + part
        text = ": ".join([text, *map(text_of, left)])
        link.send({"op": "log", "level": ("DEBUG", "INFO", "WARN", "ERROR")[level], "text": text})
        return text

    def debug(self, message: object, *arguments: Any) -> None:
        if self._debug:
            self._log(0, message, arguments)

    def info(self, message: object, *arguments: Any) -> None:
        self._log(1, message, arguments)

    def warn(self, message: object, *arguments: Any) -> None:
        self._log(2, message, arguments)

    def error(self, message: object, *arguments: Any) -> None:
        self._session.last_error = self._log(3, message, arguments)

    def isDebugEnabled(self) -> bool:
        return self._debug

    def isInfoEnabled(self) -> bool:
        return True

    trace, warning, isTraceEnabled = debug, warn, isDebugEnabled
    isWarnEnabled = isErrorEnabled = isInfoEnabled
