"""Translating a function in a fixed subset of Python into the builder's instructions.

docs/architecture.md lists the subset. Whatever is constant is worked out here, so an `if` on a constant emits one side,
and every call is inlined. Variables are kept in static single assignment form: each path through the function has its
own value for each name, and where paths meet, a `phi` chooses between those that differ.
"""

import ast
import builtins
import linecache
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from distal.compiler.builder import BIT, Code, Value
from distal.compiler.values import Array, Span, feed, operate, phi, promoted, type_of, typed, widened
from distal.compiler.vectors import EMITTERS, Rare, sequence


class Emitter(NamedTuple):
    """Code that is written with the builder, as a function that Python in the subset can call."""

    emit: Callable[..., Any]


class _Path(NamedTuple):
    """A block that has yet to end in a jump, with the variables there and any value that it carries."""

    block: Any
    variables: dict[str, Any]
    value: Any = None


@cache
def _definitions(filename: str) -> dict[int, ast.FunctionDef]:
    """Return a file's functions and methods by their first lines."""
    found, statements = {}, ast.parse("".join(linecache.getlines(filename))).body
    for node in statements:
        if isinstance(node, ast.FunctionDef):
            found[min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])] = node
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            statements.extend(node.body)
    return found


@cache
def _assigned(loop: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(loop) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def inline(code: Code, function: Callable[..., Any], *arguments: Any) -> Any:
    """Emit a function's body at the builder's present place, and return its result."""
    return _Translator(code, function, ()).call(arguments, {})


class _Translator:
    """One call of one function."""

    def __init__(self, code: Code, function: Any, callers: tuple[Any, ...]) -> None:
        self._code, self._builder, self._function, self._callers = code, code.builder, function, (*callers, function)
        self._variables: dict[str, Any] = {}
        #: False after a `return`, `break` or `continue`, until another path is taken up.
        self._reached = True
        self._returns: list[_Path] = []
        #: For each loop round this place, the paths that leave it and those that go on to its next turn.
        self._loops: list[tuple[list[_Path], list[_Path]]] = []

    def call(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        compiled = self._function.__code__
        definition = _definitions(compiled.co_filename).get(compiled.co_firstlineno)
        if definition is None or definition.name != compiled.co_name:
            raise TypeError(f"a kernel is compiled from its source, and that of {compiled.co_name} is not at hand")
        names = [parameter.arg for parameter in definition.args.args]
        defaults = zip(names[::-1], (self._function.__defaults__ or ())[::-1], strict=False)
        self._variables = dict(defaults) | dict(zip(names, arguments, strict=False)) | keywords
        if len(arguments) > len(names) or self._variables.keys() != set(names):
            raise TypeError(f"{definition.name} takes the arguments {', '.join(names)}")
        self._statements(definition.body)
        self._variables = {}
        self._leave(self._returns)
        if not self._returns:
            raise TypeError(f"{definition.name} never returns")
        return self._meet(self._returns)

    def _leave(self, paths: list[_Path], value: Any = None) -> None:
        """Add the present path to those that will meet somewhere else."""
        if self._reached:
            paths.append(_Path(self._builder.block, self._variables, value))
        self._reached = False

    def _meet(self, paths: list[_Path]) -> Any:
        """Go on from where these paths meet, and return the value that they carry."""
        self._reached = bool(paths)
        if len(paths) < 2:
            for path in paths:
                self._builder.position_at_end(path.block)
                self._variables = path.variables
            return paths[0].value if paths else None
        after = self._builder.append_basic_block()
        for path in paths:
            self._builder.position_at_end(path.block)
            self._builder.branch(after)
        self._builder.position_at_end(after)

        def agree(values: list[Any]) -> bool:
            return all(value is values[0] or type_of(value) == type_of(values[0]) for value in values)

        def joined(values: list[Any]) -> Any:
            if all(value is values[0] for value in values):
                return values[0]
            choice = phi(self._code, values[0])
            for value, path in zip(values, paths, strict=True):
                feed(choice, value, path.block)
            return choice

        shared = (name for name in paths[0].variables if all(name in path.variables for path in paths))
        found = {name: [path.variables[name] for path in paths] for name in shared}
        self._variables = {name: joined(values) for name, values in found.items() if agree(values)}
        if not agree(carried := [path.value for path in paths]):
            raise TypeError("the result has another type on each path. For a float, write 0.0 and not 0")
        return joined(carried)

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if not self._reached:
                return
            try:
                self._statement(node)
            except (TypeError, AttributeError, IndexError, ValueError) as error:
                filename = self._function.__code__.co_filename
                place = filename, node.lineno, node.col_offset + 1, linecache.getline(filename, node.lineno)
                raise SyntaxError(f"cannot compile this: {error}", place) from error

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self._value(value)
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(ast.Subscript() as target, operation, value):
                element = self._element(target)
                element.write(operate(self._code, operation, element.read(), self._value(value)))
            case ast.AugAssign(ast.Name() as target, operation, value):
                if getattr(old := self._value(target), "lanes", None):
                    raise TypeError("NumPy would change this vector in place, for all its names. Write v = v + ...")
                self._assign(target, operate(self._code, operation, old, self._value(value)))
            case ast.If(test, body, orelse):
                after: list[_Path] = []
                for paths, statements in zip(self._test(test), (body, orelse), strict=True):
                    self._meet(paths)
                    self._statements(statements)
                    self._leave(after)
                self._meet(after)
            case ast.While(_, _, []):
                self._loop(node, None)
            case ast.For(target, values, body, []):
                if isinstance(items := self._value(values), range | Span):
                    self._loop(node, Span(items.start, items.stop, items.step))
                else:
                    self._unrolled(target, sequence(items), body)
            case ast.Break() | ast.Continue():
                self._leave(self._loops[-1][isinstance(node, ast.Continue)])
            case ast.Return(value):
                result, self._variables = None if value is None else self._value(value), {}
                self._leave(self._returns, result)
            case ast.Pass():
                pass
            case _:
                raise TypeError(f"a kernel has no {type(node).__name__} statement of this form")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._variables[name] = value
            case ast.Subscript():
                self._element(target).write(value)
            case ast.Tuple(targets):
                for pair in zip(targets, sequence(value), strict=True):
                    self._assign(*pair)
            case _:
                raise TypeError("a kernel assigns only to names and to the elements of arrays")

    def _turn(self, body: list[ast.stmt], after: list[_Path]) -> None:
        """Emit a loop's body, and go on from where its next turn starts."""
        self._loops.append((after, []))
        self._statements(body)
        self._leave(again := self._loops.pop()[1])
        self._meet(again)

    def _unrolled(self, target: ast.expr, items: Sequence[Any], body: list[ast.stmt]) -> None:
        after: list[_Path] = []
        for item in items:
            if self._reached:
                self._assign(target, item)
                self._turn(body, after)
        self._leave(after)
        self._meet(after)

    def _loop(self, node: Any, span: Span | None) -> None:
        """Emit a `for` over a span, or else a `while`."""
        code, before, header = self._code, self._builder.block, self._builder.append_basic_block()
        self._builder.branch(header)
        self._builder.position_at_end(header)
        first = {name: value for name, value in self._variables.items() if name in _assigned(node)}
        carried, counter = {name: phi(code, value) for name, value in first.items()}, span and phi(code, span.start)
        feed([counter, *carried.values()], [span and span.start, *first.values()], before)
        self._variables |= carried
        if span is None:
            inside, after = self._test(node.test)
        elif isinstance(span.step, Value):
            inside, after = self._branch((span.step > 0).choose(counter < span.stop, counter > span.stop))
        else:
            inside, after = self._branch(counter < span.stop if span.step > 0 else counter > span.stop)
        self._meet(inside)
        if span:
            self._assign(node.target, counter)
        self._turn(node.body, after)
        if self._reached:
            for name, value in carried.items():
                if name not in self._variables or type_of(self._variables[name]) != type_of(value):
                    raise TypeError(f"{name} changes its type in this loop. For a float, start from 0.0 and not 0")
                feed(value, self._variables[name], self._builder.block)
            feed(counter, span and counter + span.step, self._builder.block)
            self._builder.branch(header)
        self._meet(after)

    def _branch(self, condition: Any) -> tuple[list[_Path], list[_Path]]:
        """Return the paths on which a value holds, and those on which it does not."""
        if type_of(condition) != BIT:
            raise TypeError("a condition must be one bool. Compare a number with 0")
        if not isinstance(condition, Value):
            here = [_Path(self._builder.block, self._variables)]
            return (here, []) if condition else ([], here)
        yes, no = (_Path(self._builder.append_basic_block(), dict(self._variables)) for _ in range(2))
        jump = self._builder.cbranch(condition.raw, yes.block, no.block)
        if isinstance(condition, Rare):
            jump.set_weights([1, 99])
        return [yes], [no]

    def _test(self, node: ast.expr) -> tuple[list[_Path], list[_Path]]:
        """Like `_branch`, for an expression that is worked out only as far as Python would."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self._test(operand)[::-1]
            case ast.BoolOp(operation, operands):
                return self._in_turn([partial(self._test, each) for each in operands], isinstance(operation, ast.And))
            case ast.Compare(left, [_, _, *_] as operations, operands):
                sides = [self._value(left)]

                def link(operation: ast.cmpop, operand: ast.expr) -> tuple[list[_Path], list[_Path]]:
                    sides.append(self._value(operand))
                    return self._branch(operate(self._code, operation, *sides[-2:]))

                return self._in_turn([partial(link, *pair) for pair in zip(operations, operands, strict=True)], True)
        return self._branch(self._value(node))

    def _in_turn(self, tests: Sequence[Callable[[], Any]], needs_all: bool) -> tuple[list[_Path], list[_Path]]:
        """Return the paths of `and` or `or` over some tests."""
        order = 1 if needs_all else -1
        undecided, decided = tests[0]()[::order]
        for test in tests[1:]:
            if undecided:
                self._meet(undecided)
                undecided, more = test()[::order]
                decided += more
        return (undecided, decided) if needs_all else (decided, undecided)

    def _either(self, test: ast.expr, yes: ast.expr, no: ast.expr) -> Any:
        after: list[_Path] = []
        for paths, side in zip(self._test(test), (yes, no), strict=True):
            if paths:
                self._meet(paths)
                self._leave(after, self._value(side))
        return self._meet(after)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name(name):
                return self._lookup(name)
            case ast.BinOp(left, operation, right) | ast.Compare(left, [operation], [right]):
                return operate(self._code, operation, self._value(left), self._value(right))
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return self._either(node, ast.Constant(True), ast.Constant(False))
            case ast.UnaryOp(ast.USub() | ast.Invert() as operation, operand):
                number = self._value(operand)
                if isinstance(number, Value) and not number.lanes:
                    (number,) = promoted(self._code, number)
                return -number if isinstance(operation, ast.USub) else ~number
            case ast.IfExp(test, yes, no):
                return self._either(test, yes, no)
            case ast.Attribute(owner, name):
                if isinstance(getattr(type(value := self._value(owner)), name, None), property):
                    raise TypeError(f"{name} is a property. A kernel can call a method in its place")
                return getattr(value, name)
            case ast.Subscript(owner, index):
                if isinstance(value := self._value(owner), Array):
                    return self._view(value, index).read()
                return sequence(value)[self._value(index)]
            case ast.Tuple(items) | ast.List(items):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(self._value, items))
            case ast.ListComp(item, [ast.comprehension(target, values, [], 0)]):
                outer, results = self._variables, []
                for value in sequence(self._value(values)):
                    self._variables = dict(outer)
                    self._assign(target, value)
                    results.append(self._value(item))
                self._variables = outer
                return results
            case ast.Call(function, arguments, keywords):
                callee, given = self._value(function), list(map(self._value, arguments))
                return self._call(callee, given, {str(each.arg): self._value(each.value) for each in keywords})
        raise TypeError(f"a kernel has no {type(node).__name__} expression of this form")

    def _lookup(self, name: str) -> Any:
        if name in self._variables:
            return self._variables[name]
        compiled = self._function.__code__
        if name in compiled.co_varnames + compiled.co_cellvars + compiled.co_freevars:
            raise TypeError(f"{name} is not set on every path to here, or not to values of one type")
        return self._function.__globals__[name] if name in self._function.__globals__ else getattr(builtins, name)

    def _element(self, node: ast.Subscript) -> Array:
        if not isinstance(array := self._value(node.value), Array):
            raise TypeError("only the elements of an array can be changed")
        return self._view(array, node.slice)

    def _view(self, array: Array, index: ast.expr) -> Array:
        *leading, last = index.elts if isinstance(index, ast.Tuple) else [index]
        for part in leading:
            array = array.item(self._value(part))
        if isinstance(last, ast.Slice) and last.step is None:
            start = 0 if last.lower is None else self._value(last.lower)
            return array.sliced(start, array.shape[0] if last.upper is None else self._value(last.upper))
        return array.item(self._value(last))

    def _call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(function, Emitter):
            result = function.emit(*(typed(self._code, argument) for argument in arguments))
            return None if result is None else widened(result)
        if isinstance(function, MethodType):
            function, arguments = function.__func__, [function.__self__, *arguments]
        elif function in EMITTERS:
            return EMITTERS[function](self._code, *arguments, **keywords)
        elif isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_make"):
            return function(*arguments, **keywords)
        function = getattr(function, "as_written", function)
        if not isinstance(function, FunctionType) or function in self._callers:
            raise TypeError(f"a kernel cannot call {getattr(function, '__name__', function)} here")
        return _Translator(self._code, function, self._callers).call(arguments, keywords)
