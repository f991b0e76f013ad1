"""Regions as decorators."""
from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable, Generator

from . import _regions

Function = Callable[..., Any]


@types.coroutine
def _in_steps(region: _regions.Region, steps: Any) -> Generator[Any, Any, Any]:
    """Runs a generator or a coroutine with the region open only while it has the thread."""
    resume, value = steps.send, None
    while True:
        try:
            with region:
                yielded = resume(value)
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = steps.send, (yield yielded)
        except GeneratorExit:
            steps.close()
            raise
        except BaseException as exception:
            resume, value = steps.throw, exception


def _wrap(region: _regions.Region, function: Function) -> Function:
    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        return await _in_steps(region, function(*arguments, **keywords))

    def generator(*arguments: Any, **keywords: Any) -> Any:
        return (yield from _in_steps(region, function(*arguments, **keywords)))

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with region:
            return function(*arguments, **keywords)

    if inspect.iscoroutinefunction(function):
        return coroutine
    return generator if inspect.isgeneratorfunction(function) else plain


def decorate(region: _regions.Region | None, function: Function) -> Function:
    """Refuses the same things with and without metrihost, so that recording breaks no program."""
    if isinstance(function, (type, staticmethod, classmethod)) or not callable(function):
        raise TypeError("a region decorates a function or a method: put it right above `def`")
    if inspect.isasyncgenfunction(function):
        raise TypeError("a region cannot decorate an asynchronous generator; use `with` inside it")
    if not _regions.is_active():
        return function
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return functools.wraps(function)(_wrap(region or _regions.region(name), function))
