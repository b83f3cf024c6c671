"""The front end against CPython, on seeded random programs and on each construct that it refuses."""

import importlib.util
import math
import random
from typing import NamedTuple

import numpy as np
import pytest
from both_ways import both_ways

from distal.compiler import vectors
from distal.compiler.kernel import Bytes, Constant, Doubles, Flags, Floats, Ints, kernel

HEADER = """
import math
import numpy as np
from distal.compiler.kernel import *
from distal.compiler.vectors import *
"""
SIZE = 7


def module_of(source, folder):
    (path := folder / "program.py").write_text(HEADER + source)
    spec = importlib.util.spec_from_file_location("program", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


class Program:
    """Writes a random function. Its integers stay small, its indices inside, and its divisors away from 0."""

    def __init__(self, seed, helpers=()):
        self.random, self.helpers, self.loops = random.Random(seed), helpers, 0

    def pick(self, depth, leaves, *forms):
        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice(leaves)
        form, makers = self.random.choice(forms), {"I": self.integer, "F": self.real, "B": self.condition}
        return "(" + "".join(makers[c](depth - 1) if c in makers else c for c in form) + ")"

    def integer(self, depth=2):
        forms = ["I + I", "I - I", "I * I % 1009", "I // 4", "I // -3"]
        forms += ["I % 8", "I % (abs(I) + 1)", "I % (-1 - abs(I))"]
        forms += ["I // (I | 1)", "I & I", "I ^ I", "I >> (I & 3)", "I << 2", "-I", "~I", "min(I, I)", "max(I, I, I)"]
        forms += ["I if B else I", "B + B", f"wide[I % {SIZE}]", f"narrow[I % 2, I % {SIZE}]", "len(wide[I % 3 : 5])"]
        forms += [f"{name}(I, F, wide, narrow, reals, singles)" for name in self.helpers]
        return self.pick(depth, ["i", "j", "3", "-2", "0"], *forms)

    def real(self, depth=2):
        forms = ["F + F", "F - I", "F * F", "I * 0.5", "I / (I | 1)", "F / (abs(I) + 0.5)", "-F", "abs(F)", "float(I)"]
        forms += ["min(F, F)", "max(F, F)", "F if B else F", "math.sqrt(abs(F))"]
        forms += [f"reals[I % {SIZE}]", f"singles[I % {SIZE}]"]
        return self.pick(depth, ["x", "y", "x", "y", "0.1", "-2.5", "math.inf", "math.nan"], *forms)

    def condition(self, depth=2):
        forms = ["I < I", "I == I", "F <= F", "F != F", "I > F", "I <= I < I", "not B", "B and B", "B or B or B"]
        return self.pick(
            depth, ["p", "(i != j)", "(x > y)", "True"], *forms, "B & B", "B != B", "math.isnan(F)", "bool(I)"
        )

    def block(self, depth, in_loop=False):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]
        if self.random.random() < 0.25:
            lines.append(self.random.choice([f"return {self.integer()}", *["break", "continue"] * 2 * in_loop]))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        kind, place = self.random.randrange(12 if depth else 7), f"{self.integer(1)} % {SIZE}"
        if kind < 7:
            return [
                [
                    f"i = {self.integer()} % 1009",
                    f"i, j = j, {self.integer()} % 1009",
                    f"x, p = {self.real()}, {self.condition()}",
                    f"y += {self.real()}",
                    f"wide[{place}] = j = narrow[1, {place}] = {self.integer()} % -1009",
                    f"reals[{place}] -= {self.real()}",
                    f"singles[{place}], wide[i % {SIZE}] = {self.real()}, {self.condition()}",
                ][kind]
            ]
        self.loops += 1
        inner, counter = depth - 1, f"turn{self.loops}"
        if kind == 7:
            return [f"if {self.condition()}:", *self.block(inner, in_loop)]
        if kind == 8:
            heads = [f"if {self.condition()}:", f"elif {self.condition()}:", "else:"]
            return [line for head in heads for line in (head, *self.block(inner, in_loop))]
        if kind == 9:
            head = [f"{counter} = 0", f"while {counter} < 4 and {self.condition()}:", f"    {counter} += 1"]
            return [*head, *self.block(inner, True)]
        step = self.random.choice(["1", "-2", "j % 4 - 2 | 1"])
        ends = f"{self.integer(1)} % 9 - 4, {self.integer(1)} % 9 - 4, {step}"
        values = f"range({ends})" if kind == 10 else f"({self.integer(1)} % 99, j)"
        return [f"for j in {values}:", *self.block(inner, True)]

    def function(self, name, depth):
        head = f"def {name}(i: int, x: float, wide: Ints, narrow: Int32s, reals: Doubles, singles: Singles) -> int:"
        body = [line for _ in range(depth + 1) for line in self.statement(depth, False)]
        ending = ["reals[0], reals[1] = x, y", "return (i + 3 * j + p) % 1009"]
        return "\n".join([head, *("    " + line for line in ["j, y, p = 1, 0.25, False", *body, *ending])]) + "\n"


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_give_what_cpython_does(seed, tmp_path):
    source = Program(-seed - 1).function("helper", 1) + "@kernel\n" + Program(seed, ["helper"]).function("main", 2)
    main, rng = module_of(source, tmp_path).main, np.random.default_rng(seed)
    for _ in range(8):
        integers = rng.integers(-50, 50, SIZE), rng.integers(-50, 50, (2, SIZE + 2), np.int32)[:, 1:-1]
        reals = rng.normal(size=SIZE), rng.normal(size=SIZE).astype(np.float32)
        both_ways(main, int(rng.integers(-20, 20)), rng.normal(), *integers, *reals)


@kernel
def vector_operations(values: Floats, count: int, out: Doubles, bits: Bytes) -> int:
    mask = vectors.lanes_below(count, 8)
    a, b = vectors.load(values, 0, 8), vectors.load(values, 8, 8, mask)
    results = [vectors.fused(a, b, a), vectors.lesser(a, b), vectors.greater(a, 0.5), np.where(a < b, a / 3, -b)]
    for row, vector in enumerate(results):
        vectors.store(out[row], 0, vector, ~mask | (a > 0))
        out[row, 8], out[row, 9] = vectors.lane_sum(vector), vectors.lane_min(vector)
    for row, vector in enumerate(vectors.transposed([a + r for r in range(8)])):
        vectors.store(out[4 + row], 1, vector)
    vectors.store_bits(bits, 1, a > b)
    return vectors.lowest_bit(vectors.lane_bits(a > b)) + vectors.lane_min(vectors.float_bits(abs(a)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("count", [-1, 0, 3, 8, 1 << 40])
def test_vector_functions_emit_what_their_python_does(dtype, count):
    values = np.random.default_rng(0).normal(size=8 + min(max(count, 0), 8)).astype(dtype)
    both_ways(vector_operations, values, count, np.zeros((12, 10)), np.zeros(3, np.int8))


class Account(NamedTuple):
    doubled: Constant[bool]
    totals: Doubles
    open: Flags

    def add(self, index, amount=1.0):
        if self.open[index]:
            self.totals[index] += 2 * amount if self.doubled else amount


@kernel
def deposit(account: Account, amount: float, indices: range) -> bool:
    for index in indices:
        account.add(index, amount=amount)
        account.add(index)
    return math.isnan(amount)


@pytest.mark.parametrize(("doubled", "expected"), [(False, [0, 4, 0]), (True, [0, 8, 0])])
def test_records_carry_arrays_constants_and_methods(doubled, expected):
    account = Account(doubled, np.zeros(3), np.array([True, True, False]))
    assert both_ways(deposit, account, 3, range(1, 3)) is False
    assert account.totals.tolist() == expected


@kernel
def count_bits(words: Ints, dtype: Constant[type], lanes: Constant[int]) -> int:
    narrow = vectors.reinterpreted(words, dtype)
    vectors.store(narrow, 0, vectors.bit_count(vectors.load(narrow, 0, lanes)))
    return len(narrow)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_bits_are_counted_in_lanes_of_any_width(dtype):
    words = np.array([-1, 0, -(2**63), 0x0123456789ABCDEF])
    lanes = words.view(dtype).tolist()
    for run in (count_bits, count_bits.as_python):
        assert run(counts := words.copy(), dtype, len(lanes)) == len(lanes)
        assert counts.view(dtype).tolist() == [(lane % 2 ** np.iinfo(dtype).bits).bit_count() for lane in lanes]


@kernel
def element(values: Ints, index: int) -> int:
    return values[index]


@pytest.mark.parametrize("index", [-1, 3])
def test_plain_python_refuses_an_index_outside_the_array(index):
    with pytest.raises(IndexError, match=f"index {index} is outside an axis of length 3"):
        element.as_python(np.arange(3), index)
    with pytest.raises(IndexError):
        vector_operations.as_python(np.zeros(10), 3, np.zeros((12, 10)), np.zeros(3, np.int8))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(3), 0), "values must be an array of int64, not float64"),
        ((np.zeros(3, ">i8" if np.little_endian else "<i8"), 0), "must be an array of int64"),
        (([1, 2], 0), "not list"),
        ((np.arange(6)[::2], 0), "values must be contiguous"),
        ((np.arange(3), 0.5), "cannot be interpreted as an integer"),
        ((np.arange(3),), "takes values, index"),
    ],
)
def test_arguments_are_checked_at_the_call(arguments, message):
    with pytest.raises(TypeError, match=message):
        element(*arguments)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print(n)", "cannot call print"),
        ("main(n, values)", "cannot call main"),
        ("assert n > 0", "no Assert statement"),
        ("n = {1: 2}", "no Dict expression"),
        ("n = n**2", "only constants"),
        ("n = 1 if n else 2", "must be one bool"),
        ("n = n > 0 and n", "must be one bool"),
        ("n = 0.5 if n > 0 else 0", "another type on each path"),
        ("values[0] = 0.5", "int64 cannot take"),
        ("values[0.5] = 1", "index must be an integer"),
        ("values[0, 0] = 1", "more indices than axes"),
        ("for value in values: pass", "a constant range is needed"),
        ("while n > 0: n /= 2", "n changes its type"),
        ("if n > 0: m = 1\n    n = m", "m is not set on every path"),
        ("v = load(values, 0, 4)\n    v += 1", "in place"),
        ("v = load(values, 0, 4) * 0.5", "wider type"),
        ("v = load(values, 0, 4) + load(values, 0, 8)", "differ in their type or length"),
    ],
)
def test_what_is_outside_the_subset_is_an_error_with_its_line(body, message, tmp_path):
    main = module_of(f"@kernel\ndef main(n: int, values: Ints) -> None:\n    {body}\n", tmp_path).main
    with pytest.raises(SyntaxError, match=message) as caught:
        main(1, np.arange(8))
    assert caught.value.text.strip() == body.splitlines()[-1].strip()
    assert caught.value.filename.endswith("program.py")
