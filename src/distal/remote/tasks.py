"""Calls on a Dask cluster.

Data is sent as a task, never with `scatter`, so that the scheduler can recompute whatever a worker loses.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import cloudpickle
import dask
from dask.sizeof import sizeof
from distributed import KilledWorker, as_completed
from distributed.client import ClosedClientError

from distal.cluster.hierarchy.cluster_distances import ClusterDistances
from distal.engine.local import Rows
from distal.errors import DistalError, spelling
from distal.remote.connection import check_client
from distal.tables.table import Table, is_sparse

T = TypeVar("T")
Future = Any


def stored_bytes(matrix: Any) -> int:
    """Return the size of an array, `Bits` or sparse rows."""
    return int(
        matrix.data.nbytes + matrix.indices.nbytes if is_sparse(matrix) else getattr(matrix, "packed", matrix).nbytes
    )


# Dask places, moves and spills results by their size.
sizeof.register((Rows, ClusterDistances))(lambda rows: stored_bytes(rows.values))
sizeof.register(Table)(lambda table: sizeof(table.cells) if table.is_frame else stored_bytes(table.cells))


class _Refusal(NamedTuple):
    """Bad input, passed on as a result: Dask would log an exception as a fault, with a traceback."""

    error: DistalError


def _run(packed: bytes, *inputs: Any) -> Any:
    if refusal := next((given for given in inputs if isinstance(given, _Refusal)), None):
        return refusal
    call, spell = pickle.loads(packed)
    token = spelling.set(spell)
    try:
        return call(*inputs)
    except DistalError as error:
        return _Refusal(error.with_traceback(None))
    finally:
        spelling.reset(token)


@dataclass(frozen=True)
class Workers:
    """The workers of a client's cluster."""

    client: Any

    def threads(self) -> int:
        """Return how many tasks run at once."""
        with self._answering():
            return int(sum(self.client.nthreads().values()))

    def submit(self, name: str, call: Callable[..., Any], *inputs: Future) -> Future:
        """Start a call on the results of other tasks. Dask keeps the mean duration of each `name`."""
        try:
            packed = cloudpickle.dumps((call, spelling.get()))
        except (pickle.PicklingError, TypeError) as error:
            raise DistalError(
                f"the measure or the rows cannot be sent to the workers: {error}. Let a measure of your own refer "
                "only to numbers, arrays and functions."
            ) from error
        with self._answering(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            return self.client.submit(_run, packed, *inputs, key=f"distal_{name}-{uuid4().hex}")

    def put(self, value: Any) -> Future:
        """Send a value to the cluster."""
        return self.submit("put", lambda: value)

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        """Wait for results, or raise the first refusal among them."""
        with self._answering():
            results: list[Any] = self.client.gather(list(futures))
        for refusal in (result for result in results if isinstance(result, _Refusal)):
            raise refusal.error
        return results

    def stream(self, jobs: Iterable[tuple[T, Future]]) -> Iterator[tuple[T, Any]]:
        """Yield each job's tag and result as it ends.

        Jobs are submitted as earlier ones end. So however many there are, the scheduler holds only two for each
        thread, and a lost worker loses no more than those.
        """
        waiting, tags, ending = iter(jobs), dict[Future, T](), as_completed(loop=self.client.loop)
        count = room = 0
        try:
            while True:
                if count % 64 == 0:
                    room = 2 * max(1, self.threads())
                for tag, future in islice(waiting, max(0, room - len(tags))):
                    tags[future] = tag
                    ending.add(future)
                if not tags:
                    return
                future, count = next(ending), count + 1
                yield tags.pop(future), self.gather([future])[0]
        finally:
            for future in tags:
                future.release()

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Turn the loss of the cluster into one message."""
        check_client(self.client)
        try:
            yield
        except KilledWorker as error:
            raise DistalError(
                f"{error.allowed_failures + 1} workers in turn died on one task, most likely out of memory. "
                "Give each worker more memory or fewer threads."
            ) from error
        except (CancelledError, ClosedClientError, ConnectionError, TimeoutError) as error:
            raise DistalError(
                "the Dask scheduler was lost, or it dropped the work. Connect a new client, and fit again with it."
            ) from error
