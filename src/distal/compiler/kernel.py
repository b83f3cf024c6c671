"""`@kernel`: a Python function that runs as machine code, without the GIL.

Each parameter is annotated as `int`, `float`, `bool`, `range`, one of the array types below, a `NamedTuple` of these,
or `Constant[...]`. Arguments are checked at the call. The function is compiled at its first call, and again for each
other combination of array types and constants.

>>> @kernel
... def count_below(values: Floats, limit: float) -> int:
...     count = 0
...     for index in range(len(values)):
...         count += values[index] < limit
...     return count
>>> count_below.as_python(np.array([0.5, 3.0, 1.0]), 2)
2
"""

import operator
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cached_property, update_wrapper
from itertools import count
from typing import Annotated, Any, Generic, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal.compiler.builder import Code, element_of
from distal.compiler.cpu import host
from distal.compiler.frontend import inline
from distal.compiler.jit import Call, MachineCode, address, compiled
from distal.compiler.strict import strict
from distal.compiler.values import Array, Span

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

#: Arrays have any number of axes, and the last must be contiguous.
Floats: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Int32s: TypeAlias = NDArray[np.int32]
Bytes: TypeAlias = NDArray[np.int8]
Flags: TypeAlias = NDArray[np.bool_]
#: A hashable value that is known while the kernel is compiled.
Constant: TypeAlias = Annotated[T, "constant"]

_DTYPES: dict[Any, str] = {Floats: "fd", Doubles: "d", Singles: "f", Ints: "q", Int32s: "i", Bytes: "b", Flags: "?"}
_SCALARS: dict[Any, Callable[[Any], Any]] = {int: operator.index, float: float, bool: bool}

#: Whether a kernel is running as plain Python. Those that it calls then do too.
_uncompiled = ContextVar("uncompiled", default=False)

#: Checks an argument and appends its numbers and addresses to a list. It returns what the machine code depends on.
_Flattener = Callable[[Any, list[Any]], Hashable]


def _is_constant(annotation: Any) -> bool:
    return getattr(annotation, "__metadata__", None) == ("constant",)


def _flattener(annotation: Any, name: str) -> _Flattener:
    if _is_constant(annotation):
        return lambda value, words: value
    if annotation in _DTYPES:
        dtypes = frozenset(map(np.dtype, _DTYPES[annotation]))

        def array(value: Any, words: list[Any]) -> Hashable:
            if not isinstance(value, np.ndarray) or value.dtype not in dtypes:
                given = getattr(value, "dtype", type(value).__name__)
                raise TypeError(f"{name} must be an array of {' or '.join(sorted(map(str, dtypes)))}, not {given}")
            shape, strides = value.shape, value.strides
            if not shape or (strides[-1] != value.itemsize and shape[-1] > 1 and value.size):
                raise TypeError(f"{name} must be contiguous along its last axis")
            words += address(value), *shape, *strides[:-1]
            return value.dtype, len(shape)

        return array
    if annotation in _SCALARS:
        convert = _SCALARS[annotation]
        return lambda value, words: words.append(convert(value))
    if annotation is range:
        return lambda value, words: words.extend((value.start, value.stop)) if value.step == 1 else _refuse_step(name)
    if hasattr(annotation, "_fields"):
        fields = [_flattener(kind, f"{name}.{field}") for field, kind in annotation.__annotations__.items()]

        def record(value: Any, words: list[Any]) -> Hashable:
            if type(value) is not annotation:
                raise TypeError(f"{name} must be a {annotation.__name__}, not a {type(value).__name__}")
            return tuple([flatten(part, words) for flatten, part in zip(fields, value, strict=True)])

        return record
    raise TypeError(f"{name} has the type {annotation}, which a kernel does not take")


def _refuse_step(name: str) -> None:
    raise TypeError(f"{name} must be a range with the step 1")


def _parameter(code: Code, annotation: Any, key: Any, places: Iterator[str]) -> Any:
    """Return an argument as the kernel sees it. Its words are read in the order in which they were flattened."""
    if annotation in _DTYPES:
        (dtype, axes), first = key, code.array(next(places), element_of(key[0]))
        numbers = tuple(code.integer(next(places)) for _ in range(2 * axes - 1))
        return Array(first, dtype, numbers[:axes], numbers[axes:])
    if annotation in _SCALARS:
        value = (code.real if annotation is float else code.integer)(next(places))
        return value > 0 if annotation is bool else value
    if annotation is range:
        return Span(code.integer(next(places)), code.integer(next(places)))
    if _is_constant(annotation):
        return key
    fields = zip(annotation.__annotations__.values(), key, strict=True)
    return annotation._make(_parameter(code, kind, part, places) for kind, part in fields)


class Kernel(Generic[P, R]):
    """A function in the subset of Python that `frontend` translates. Its arguments go by position."""

    def __init__(self, function: Callable[P, R]) -> None:
        update_wrapper(self, function)
        self.as_written = function
        self._annotations = dict(function.__annotations__)
        #: None, or the type of the result. That comes back through an array, after the other arguments.
        self._returns = self._annotations.pop("return")

    @cached_property
    def _flatteners(self) -> list[_Flattener]:
        return [_flattener(kind, f"{self.as_written.__name__}'s {name}") for name, kind in self._annotations.items()]

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        if _uncompiled.get():
            return self.as_written(*arguments, **keywords)
        return self.bind(*arguments, **keywords)()  # type: ignore[no-any-return]

    def bind(self, *arguments: P.args, **keywords: P.kwargs) -> Call:
        """Check the arguments, and return a call that can be made later, again, or on another thread."""
        if keywords or len(arguments) != len(self._annotations):
            raise TypeError(f"{self.as_written.__name__} takes {', '.join(self._annotations)}, by position")
        words: list[Any] = []
        keys = tuple([flatten(value, words) for flatten, value in zip(self._flatteners, arguments, strict=True)])
        code: MachineCode = _compile(self, keys)
        if self._returns is None:
            return Call(code, code.pack(*words), arguments)
        result = np.zeros(1, self._returns)
        return Call(code, code.pack(*words, address(result)), arguments, result)

    def as_python(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        """Run the function uncompiled, for a test or a debugger. An index outside its array raises IndexError."""
        token = _uncompiled.set(True)
        try:
            with np.errstate(all="ignore"):
                return self.as_written(*map(strict, arguments), **keywords)
        finally:
            _uncompiled.reset(token)


@compiled
def _compile(function: Kernel[..., Any], keys: tuple[Hashable, ...]) -> Code:
    code, places = Code(host()), map(str, count())
    parameters = [_parameter(code, *pair, places) for pair in zip(function._annotations.values(), keys, strict=True)]
    result = inline(code, function.as_written, *parameters)
    if function._returns is not None:
        dtype = np.dtype(function._returns)
        Array(code.array(next(places), element_of(dtype)), dtype, ()).write(result)
    return code


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Make a function a kernel."""
    return Kernel(function)
