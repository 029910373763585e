"""What every job does around its work: the engine, progress, Ctrl-C and warnings."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ._errors import DeviceError, MixtimeWarning
from ._native import Answer, Call
from ._progress import POLL_SECONDS, Status, watcher
from ._records import Result
from ._values import Path, plain_key

T = TypeVar("T")
R = TypeVar("R", bound=Result)

_ENGINE_OPTIONS = ("backend", "device", "threads", "simd")
SHARED_OPTIONS = (*_ENGINE_OPTIONS, "progress")


@functools.cache
def _engine(process: int, *options: object) -> Call:
    """Opening a GPU is slow, so engines are kept. Their threads do not survive a fork."""
    return Call(dict(zip(_ENGINE_OPTIONS, options, strict=True)))


def given(model: Path, keywords: Mapping[str, Any]) -> tuple[str, dict[str, object]]:
    """The model, with the keywords that are its keys."""
    keys = (
        key for key, value in keywords.items() if key not in SHARED_OPTIONS and value is not None
    )
    return os.fspath(model), {key: plain_key(key, keywords[key]) for key in keys}


def run(job: Callable[[Call], T], keywords: Mapping[str, Any]) -> T:
    """Does a job on another thread, which leaves this one free for signals and progress."""
    call = _engine(os.getpid(), *map(keywords.get, _ENGINE_OPTIONS)).another()
    thread = ThreadPoolExecutor(1)
    future = thread.submit(job, call)
    try:
        with watcher(keywords.get("progress")) as watch:
            while not wait([future], POLL_SECONDS).done:
                watch(Status(*call.status()))
        return future.result()
    except DeviceError:
        _engine.cache_clear()
        raise
    except KeyboardInterrupt as interrupt:
        call.cancel()
        vars(interrupt)["partial"] = None if future.exception() else future.result()
        raise
    finally:
        call.cancel()
        thread.shutdown()


def report(kind: type[R], job: Callable[[Call], Answer], keywords: Mapping[str, Any]) -> R:
    """Runs a job that has a result, and passes its warnings on to the job's caller."""
    result = run(lambda call: kind._of(job(call)), keywords)
    for message in result._answer.warnings():
        warnings.warn(message, MixtimeWarning, stacklevel=3)
    return result


def gather(executor: Executor, jobs: list[Callable[[], T]], keywords: Mapping[str, Any]) -> list[T]:
    """Runs jobs on an executor. A failure or Ctrl-C cancels those that have not begun."""
    futures: list[Future[T]] = []
    try:
        futures.extend(executor.submit(job) for job in jobs)
        pending = set(futures)
        with watcher(keywords.get("progress")) as watch:
            while pending:
                done, pending = wait(pending, POLL_SECONDS, "FIRST_COMPLETED")
                for future in done:
                    future.result()
                watch(Status("shards", len(futures) - len(pending), len(futures)))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
