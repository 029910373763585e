"""What every job does around its work: the engine, progress, Ctrl-C and warnings."""

import functools
import os
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, wait
from threading import Thread
from typing import Any, TypeVar

from ._errors import DeviceError, MixtimeWarning
from ._native import Answer, Call
from ._progress import POLL_SECONDS, Status, watcher
from ._records import Result
from ._values import Path, Recorded, plain_key

T = TypeVar("T")
R = TypeVar("R", bound=Result)

_ENGINE_OPTIONS = ("backend", "device", "threads", "simd")
SHARED_OPTIONS = (*_ENGINE_OPTIONS, "progress")
_GRACE_SECONDS = 0.6
"""How long a cancelled job with nothing to keep has to return by itself."""


@functools.cache
def _engine(process: int, *options: object) -> Call:
    """Opening a GPU is slow, so engines are kept. Their threads do not survive a fork."""
    _silence_mesa()
    return Call(dict(zip(_ENGINE_OPTIONS, options, strict=True)))


def _silence_mesa() -> None:
    """Mesa's layer that orders GPUs prints an error where it cannot look for a Wayland display.

    It is turned off there, unless the user has told it which GPU to put first.
    """
    has_use = any(map(os.environ.get, ("XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME")))
    if sys.platform == "linux" and not has_use:
        os.environ.setdefault("NODEVICE_SELECT", "1")


def given(model: Path, keywords: Mapping[str, Any]) -> tuple[str, dict[str, object], list[str]]:
    """The model, the keywords that are its keys, and the keys and parameters that were chosen."""
    keys = {
        key: plain_key(key, value)
        for key, value in keywords.items()
        if key not in SHARED_OPTIONS and value is not None
    }
    params = keys.get("params")
    names = [*keys, *(map(str, params) if isinstance(params, dict) else ())]
    chosen = [] if isinstance(model, Recorded) else [name for name in names if name != "params"]
    return os.fspath(model), keys, chosen


def run(job: Callable[[Call], T], keywords: Mapping[str, Any], stacklevel: int = 3) -> T:
    """Does a job on another thread, which leaves this one free for signals and progress."""
    call = _engine(os.getpid(), *map(keywords.get, _ENGINE_OPTIONS)).another()
    future: Future[T] = Future()
    try:
        # A job that has been given up on must not keep the interpreter from exiting.
        Thread(target=_settle, args=(future, job, call), daemon=True).start()
        with watcher(keywords.get("progress")) as watch:
            while not wait([future], POLL_SECONDS).done:
                watch(Status(*call.status()))
        result = future.result()
    except DeviceError:
        _engine.cache_clear()
        raise
    except BaseException as cause:
        partial = _stop(call, future)
        if isinstance(cause, KeyboardInterrupt | SystemExit):
            vars(cause)["partial"] = partial
        raise
    for message in call.warnings():
        warnings.warn(message, MixtimeWarning, stacklevel=stacklevel)
    return result


def _settle(future: Future[T], job: Callable[[Call], T], call: Call) -> None:
    try:
        future.set_result(job(call))
    except BaseException as error:
        future.set_exception(error)


def _stop(call: Call, future: Future[T]) -> T | None:
    """Cancels a job, and gives what it had finished. One that cannot stop soon is left to end."""
    call.cancel()
    last_wanted = time.monotonic()
    try:
        while not wait([future], POLL_SECONDS).done:
            if call.has_work_to_keep():
                last_wanted = time.monotonic()
            elif time.monotonic() - last_wanted > _GRACE_SECONDS:
                return None
    finally:
        if not future.done():
            # Later calls would have to wait for its threads.
            _engine.cache_clear()
    return None if future.exception() else future.result()


def report(kind: type[R], job: Callable[[Call], Answer], keywords: Mapping[str, Any]) -> R:
    """Runs a job that has a result, and passes its warnings on to the job's caller."""
    result = run(lambda call: kind._of(job(call)), keywords, stacklevel=4)
    for message in result._answer.warnings():
        warnings.warn(message, MixtimeWarning, stacklevel=3)
    return result


def gather(executor: Executor, jobs: list[Callable[[], T]], keywords: Mapping[str, Any]) -> list[T]:
    """Runs jobs on an executor. A failure or Ctrl-C cancels those that have not begun."""
    futures: list[Future[T]] = []
    try:
        futures.extend(executor.submit(_afresh, job, uuid.uuid4().hex) for job in jobs)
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


def _afresh(job: Callable[[], T], token: str) -> T:
    """Dask reuses the outcome of a task with equal arguments, though a file may have changed since.

    The token makes each task unlike any other.
    """
    return job()
