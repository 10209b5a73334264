"""Runs one piece of work on each of many images, here or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from xai_widget.engine.job import Job
from xai_widget.engine.session import Session

#: Yields each image's index with the work's result or failure, in the order in which they finish.
Runner = Callable[[Callable[[Job], Any], Iterable[int]], Iterator[tuple[int, Any]]]


def runner(
    session: Session, model: Any, keywords: Mapping[str, Any], client: Any
) -> AbstractContextManager[Runner]:
    if client is None:
        return nullcontext(partial(_run_here, session))
    from xai_widget.tuning.cluster import cluster_runner

    return cluster_runner(client, session, model, keywords)


def _run_here[T](
    session: Session, work: Callable[[Job], T], indices: Iterable[int]
) -> Iterator[tuple[int, T | Exception]]:
    for index in indices:
        outcome: T | Exception
        try:
            outcome = work(Job(session, session.settings.but(image_index=index)))
        except Exception as error:
            outcome = error
        yield index, outcome
