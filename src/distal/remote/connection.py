"""Reaching a scheduler, or starting a cluster on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from distal.engine.machine import cores
from distal.errors import DistalError, option, require_extra

#: Seconds that a scheduler has to answer.
_CONNECT_SECONDS = 4
_LOCAL_CLUSTER_CONFIG = {
    # The profiler wakes every process a hundred times a second, and there is no dashboard to show it.
    "distributed.worker.profile.enabled": False,
    # By default a worker returns each task's memory to the system, and the next task pays to have it zeroed again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 28,
}


def check_client(client: Any) -> None:
    """Refuse anything but a connected, blocking client."""
    require_extra("distributed", "running on a cluster", "dask")
    from distributed import Client

    if not isinstance(client, Client) or client.asynchronous:
        raise DistalError(
            f"{option('client')} takes a blocking dask.distributed.Client, not {type(client).__name__!r}. "
            "Make one with Client(address), or with Client(cluster)."
        )
    if client.status != "running":
        raise DistalError(f"the Dask client is {client.status}. Connect a new one, and fit again with it.")


@contextmanager
def connected(scheduler: str | None, workers: int | None, threads: int | None = None) -> Iterator[Any]:
    """Yield a client of the scheduler at an address, or of new local `workers`, which share out the `threads`."""
    if scheduler is not None and workers is not None:
        raise DistalError(
            f"{option('scheduler')} joins a cluster, and {option('workers')} starts one. Give one of them."
        )
    if workers is not None and workers < 1:
        raise DistalError(f"{option('workers', workers)} is not a count. Give a whole number from 1 up.")
    require_extra("distributed", "running on a cluster", "dask")
    import dask
    from distributed import Client

    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(dask.config.set(_LOCAL_CLUSTER_CONFIG))
            environment = dict(os.environ)
            scheduler = stack.enter_context(_local_cluster(workers, threads)).scheduler_address
            # Dask sets the workers' variables in this process too, which would leave it one thread.
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
        try:
            client = Client(str(scheduler), timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise DistalError(
                f"cannot reach a Dask scheduler at {scheduler!r} ({str(error).rstrip('.')}). Give the address that "
                f"`dask scheduler` prints, such as tcp://HOST:8786, or start one here with {option('workers', 2)}."
            ) from error
        yield stack.enter_context(client)


def _local_cluster(workers: int, threads: int | None = None) -> Any:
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
