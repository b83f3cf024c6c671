"""The sink for rows of X that were picked out of a larger table for one call."""

from collections.abc import Callable
from dataclasses import dataclass

from distal.compiler.builder import INT, Code, Type, Value
from distal.pairwise.epilogue import Pairs
from distal.pairwise.sinks import LimitedSink


@dataclass(frozen=True)
class PickedSink(LimitedSink):
    """Hands another sink row i as row `picked[i]`. The call takes all pairs, and `picked_pairs` says which count."""

    sink: LimitedSink

    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        return self.sink.limit(code, element, code.array("picked", INT)[i], j, lanes, as_limit)

    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        row, pairs = code.array("picked", INT)[i], code.integer("picked_pairs")
        with code.when((j > row) | pairs.equals(Pairs.ALL) | ((j < row) & (pairs < Pairs.UPPER)), likely=True):
            self.sink.take(code, row, j, distance, as_limit)
