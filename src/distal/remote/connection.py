"""Reaching a scheduler, or starting a cluster on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from distal.engine.machine import cores
from distal.errors import DistalError, option, require_extra

#: Seconds that a scheduler has to answer.
_PATIENCE = 4
_OWN_CLUSTER = {
    # The profiler wakes every process a hundred times a second, and there is no dashboard to show it.
    "distributed.worker.profile.enabled": False,
    # Workers would give each task's memory back to the system, and have it cleared again for the next.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 28,
}


def checked_client(client: Any) -> Any:
    """Return a client that is connected and blocks."""
    require_extra("distributed", "running on a cluster", "dask")
    from distributed import Client

    if not isinstance(client, Client) or client.asynchronous:
        raise DistalError(
            f"{option('client')} takes a blocking dask.distributed.Client, not {type(client).__name__!r}. "
            "Make one with Client(address), or with Client(cluster)."
        )
    if client.status != "running":
        raise DistalError(f"the Dask client is {client.status}. Connect a new one, and fit again with it.")
    return client


@contextmanager
def connected(scheduler: str | None, workers: int | None, threads: int | None = None) -> Iterator[Any]:
    """Give a client of the scheduler at an address, or of so many new workers, which share the threads."""
    if scheduler is not None and workers is not None:
        raise DistalError(
            f"{option('scheduler')} joins a cluster, and {option('workers')} starts one. Give one of them."
        )
    if workers is not None and workers < 1:
        raise DistalError(f"{option('workers', workers)} is not a count. Give a whole number from 1 up.")
    require_extra("distributed", "running on a cluster", "dask")
    import dask

    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(dask.config.set(_OWN_CLUSTER))
            environment = dict(os.environ)
            scheduler = stack.enter_context(local_cluster(workers, threads)).scheduler_address
            # Dask sets the workers' variables in this process too, which would leave it one thread.
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
        yield stack.enter_context(_client(str(scheduler)))


def local_cluster(workers: int, threads: int | None = None) -> Any:
    """Start a scheduler and worker processes that listen on loopback alone."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=max(1, (threads or cores()) // workers),
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        # Dask serves HTTP even without a dashboard, and by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _client(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise DistalError(
            f"cannot reach a Dask scheduler at {address!r} ({str(error).rstrip('.')}). Give the address that "
            f"`dask scheduler` prints, such as tcp://HOST:8786, or start a cluster here with {option('workers', 2)}."
        ) from error
