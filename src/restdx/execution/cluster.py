"""Running tasks on dask.distributed, with no shared disk."""

from collections.abc import Iterator, Sequence
from uuid import uuid4

from distributed import Client, WorkerPlugin, as_completed, get_worker

from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.execution.tasks import Fit, Task, run_task
from restdx.models.identity import version_of
from restdx.progress import say

SECONDS_TO_CONNECT = 15


class CohortHolder(WorkerPlugin):
    """Dask sends a plugin to each worker once, and to any that joins later.

    Args:
        cohort: Everyone, without their diagnoses.
    """

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort


def on_cluster(tasks: Sequence[Task], cohort: Cohort, address: str) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, as they end.

    Args:
        tasks: The fits to run.
        cohort: Everyone, without their diagnoses.
        address: The scheduler's.
    """
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address} ({error}). Check --scheduler.") from None
    name = f"restdx-{uuid4().hex}"
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        client.register_plugin(CohortHolder(cohort), name)
        try:
            futures = {client.submit(_run, task, name, pure=False): task for task in tasks}
            for future in as_completed(futures, loop=client.loop):
                try:
                    fit = future.result()
                except Exception as error:  # The fit itself raises nothing: its workers kept dying, or it was lost.
                    fit = Fit(error=f"On the cluster: {error!r}")
                yield futures.pop(future), fit
        finally:
            client.unregister_worker_plugin(name)


def _run(task: Task, name: str) -> Fit:
    if version_of(task.model) != task.version:
        return Fit(error="The worker has other code or libraries for this model. Install the client's versions there.")
    holder = get_worker().plugins[name]
    assert isinstance(holder, CohortHolder)
    return run_task(task, holder.cohort)
