"""Showing how far a call has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, NoReturn, TypeAlias

from tqdm import tqdm

POLL_SECONDS = 0.1


class Status(NamedTuple):
    """How far a call has come."""

    stage: str
    """What is being done, in a word or two."""
    done: int
    """The work done in this stage, in arbitrary units."""
    expected: int
    """The work expected in this stage, or 0 if that is unknown. It may grow."""


Watcher: TypeAlias = Callable[[Status], object]


@contextmanager
def watcher(progress: Watcher | bool | None) -> Iterator[Watcher]:
    """The function to which a call reports. By default a terminal or a notebook gets a bar."""
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if callable(progress):
        yield progress
    elif progress:
        with _Bar() as bar:
            yield bar.show
    else:
        yield lambda _: None


class _Bar(ExitStack):
    """A bar for each stage in turn."""

    _stage: tuple[str, bool] | None = None
    _bar: "tqdm[NoReturn]"

    def show(self, status: Status) -> None:
        stage = (status.stage, status.expected > 0)
        if stage != self._stage:
            self.close()
            measured = "{desc} {bar} {percentage:3.0f}%, {remaining} left"
            layout = measured if status.expected else "{desc} {elapsed}"
            bar = tqdm(
                desc=status.stage, bar_format=layout, initial=status.done, leave=False, miniters=0
            )
            self._stage, self._bar = stage, self.enter_context(bar)
        self._bar.total = max(status.expected, status.done)
        self._bar.update(status.done - self._bar.n)
