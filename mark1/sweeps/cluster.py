"""Distributing runs among the workers of a Dask cluster, which get their own copies of the input files."""

import logging
import shutil
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from mark1._utils.cache import clear_cache
from mark1._utils.errors import InputError
from mark1._utils.extras import format_install_command
from mark1._utils.version import VERSION
from mark1.sweeps.inputs import InputArchive, pack_inputs, unpack_inputs
from mark1.sweeps.plan import Plan
from mark1.sweeps.runs import FinishedRun, Job, build_failed_row, run_job
from mark1.sweeps.workers import WORKER_DIED_MESSAGE

try:
    from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker
except ImportError:
    raise InputError(f"a scheduler needs Dask; install it with: {format_install_command('dask')}") from None

_MAX_SUBMITTED = 2000
_CLIENT_LOGGER = logging.getLogger("distributed.client")
_WORKER_TIMEOUT = 30  # seconds, for a first worker


class InputFilesPlugin(WorkerPlugin):  # type: ignore[misc]
    """Unpacks the input files on each worker, including one that joins late, and deletes them at the end.

    It also holds the pickled objects, which are thus sent once to each worker.
    """

    def __init__(self, name: str, archive: InputArchive, objects: dict[int, bytes]) -> None:
        self.name = name
        self.objects = objects
        self.archive = archive

    def setup(self, worker: Any) -> None:
        unpack_inputs(self.archive, Path(worker.local_directory, self.name))
        self.archive = {}

    def teardown(self, worker: Any) -> None:
        shutil.rmtree(Path(worker.local_directory, self.name), ignore_errors=True)
        clear_cache()


def run_on_cluster(plan: Plan, indices: list[int], address: str, max_submitted: int | None) -> Generator[FinishedRun]:
    """Yield each run as it finishes, with at most `max_submitted` submitted at a time."""
    # The same name on resuming, so that the copies of a killed sweep are replaced. The fingerprint omits functions.
    identifier = uuid.uuid4().hex if plan.objects else plan.fingerprint
    plugin = InputFilesPlugin(f"mark1-{identifier[:16]}", pack_inputs(plan.inputs), plan.pickled_objects)
    with _connect_client(address) as client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
        except TimeoutError:
            raise InputError(f"{address} has no workers; start some with: dask worker {address}") from None
        pending = iter(indices)
        running = as_completed(loop=client.loop)
        indices_by_key = {}
        object_ids = {object_id: object_id for object_id in plan.objects}  # resolved by `_run_on_worker`

        def submit_runs(count: int) -> None:
            for index in islice(pending, count):
                key = f"mark1-{uuid.uuid4().hex}"
                indices_by_key[key] = index
                job = plan.create_job(index, object_ids)
                running.add(client.submit(_run_on_worker, job, plugin.name, VERSION, key=key))

        try:
            client.register_plugin(plugin, name=plugin.name)
            submit_runs(max_submitted or _MAX_SUBMITTED)
            for future in running:
                index = indices_by_key.pop(future.key)
                try:
                    yield future.result()
                except KilledWorker:
                    yield index, build_failed_row(WORKER_DIED_MESSAGE)
                submit_runs(1)
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(plugin.name)


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    """Yield a client, and convert its failures to `InputError`."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}); give the address that it printed, as tcp://HOST:PORT"
        ) from None

    def is_below_error(record: logging.LogRecord) -> bool:
        # The client also logs, with a traceback, the failures that it raises.
        return record.levelno < logging.ERROR

    _CLIENT_LOGGER.addFilter(is_below_error)
    try:
        with client:
            yield client
    except ImportError as error:
        raise InputError(f"{address}: {error}; install mark1 {VERSION} on the scheduler and workers") from None
    except (OSError, CancelledError) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{address}: the cluster failed ({cause}); the same command resumes the sweep") from None
    finally:
        _CLIENT_LOGGER.removeFilter(is_below_error)


def _run_on_worker(job: Job, plugin_name: str, version: str) -> FinishedRun:
    worker = get_worker()
    if version != VERSION:
        raise InputError(f"the worker at {worker.address} has mark1 {VERSION}; install {version} there")
    objects = {key: worker.plugins[plugin_name].objects[object_id] for key, object_id in job.objects.items()}
    return run_job(replace(job, objects=objects), Path(worker.local_directory, plugin_name))
