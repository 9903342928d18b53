"""Running tasks on dask.distributed, with no shared disk."""

import time
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker

from restdx.cohort import Cohort
from restdx.errors import InputError, first_few
from restdx.execution.fits import Fit
from restdx.execution.shipping import Shipment
from restdx.execution.tasks import Task, run_task
from restdx.models.identity import version_of
from restdx.progress import say

SECONDS_TO_CONNECT, SECONDS_BETWEEN_LOOKS, MOST_SECONDS_PAUSED = 15, 0.1, 30


class CohortHolder(WorkerPlugin):
    """Dask sends a plugin to each worker once, and to any that joins later."""

    def __init__(self, cohort: Cohort, modules: Shipment) -> None:
        self.cohort, self.modules = cohort, modules


def on_cluster(tasks: Sequence[Task], cohort: Cohort, address: str) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, as they end."""
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address} ({error}). Check --scheduler.") from None
    name = f"restdx-{uuid4().hex}"
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        modules = Shipment.of({module for task in tasks for module in task.version.modules})
        client.register_plugin(CohortHolder(cohort, modules), name)
        try:
            # As bytes: the scheduler would otherwise need the user's modules too.
            futures = {client.submit(_run, cloudpickle.dumps(task), name, pure=False): task for task in tasks}
            for future in _as_they_end(client, list(futures)):
                try:
                    fit = future.result()
                except Exception as error:  # The fit itself raises nothing: its workers kept dying, or it was lost.
                    fit = Fit(error=f"On the cluster: {error!r}")
                yield futures.pop(future), fit
        finally:
            client.unregister_worker_plugin(name)


def _as_they_end(client: Client, futures: list[Any]) -> Iterator[Any]:
    """A worker that dask has paused for memory never resumes, since what it holds is the cohort and its features."""
    paused_since: dict[str, float] = {}
    for look in count():
        ended = [future for future in futures if future.done()]
        yield from ended
        if not (futures := list(set(futures) - set(ended))):
            return
        time.sleep(SECONDS_BETWEEN_LOOKS)
        if look % 10:
            continue
        paused = [address for address, status in client.run(_status, on_error="ignore").items() if status == "paused"]
        for address in paused:
            if address not in paused_since:
                say(f"The worker {address} is paused, because it is near its memory limit.")
        paused_since = {address: paused_since.get(address, time.monotonic()) for address in paused}
        if stuck := [each for each, since in paused_since.items() if time.monotonic() - since > MOST_SECONDS_PAUSED]:
            raise OSError(
                f"dask has paused {first_few(stuck)} for memory, and its fits cannot go on. "
                "The finished fits are kept. Start the workers with --memory-limit 0, or with more memory each"
            )


def _status(dask_worker: Any) -> str:
    return str(dask_worker.status.name)


def _has_the_clients_code(task: Task) -> bool:
    here = version_of(task.model)
    if here.has_source and task.version.has_source:
        return here.digest == task.version.digest
    # A user's own code came with the task, and its source did not.
    return here.libraries == task.version.libraries


def _run(packed: bytes, name: str) -> Fit:
    holder = get_worker().plugins[name]
    assert isinstance(holder, CohortHolder)
    with holder.modules.imported():
        if not _has_the_clients_code(task := cloudpickle.loads(packed)):
            return Fit(error="The worker has other code or libraries for this model. Install the client's there.")
        return run_task(task, holder.cohort)
