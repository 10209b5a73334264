"""Dask: the model goes to each worker once, and images are read here, so workers need no shared disk."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from distributed import WorkerPlugin, as_completed, get_worker

from xai_widget.engine.job import Job
from xai_widget.engine.session import Session
from xai_widget.engine.settings import Settings
from xai_widget.inputs.images import Images, Sample
from xai_widget.tuning.runners import Runner

_FOR_WORKERS = ("output", "task", "metrics", "methods", "cache_bytes")
_TASKS_PER_WORKER = 3


class _Delivered(Images):
    """Stands in for the client's images, holding only the one in hand."""

    def __init__(self, count: int, has_masks: bool) -> None:
        self._count = count
        self._masks = [] if has_masks else None
        self.sample: Sample | None = None

    def __len__(self) -> int:
        return self._count

    def load(self, index: int) -> Sample:
        assert self.sample is not None
        return self.sample


class _Resident(WorkerPlugin):
    """Dask also hands it to workers that start later, such as the replacement of one that died."""

    def __init__(self, model: Any, images: _Delivered, keywords: dict[str, Any]) -> None:
        self._model, self._images, self._keywords = model, images, keywords
        self._session: Session | None = None

    def setup(self, worker: Any) -> None:
        # One image at a time on a worker: a session is not for two threads, and torch uses the cores itself.
        self._lock = threading.Lock()

    def run(self, work: Callable[[Job], Any], settings: Settings, sample: Sample) -> Any:
        with self._lock:
            self._session = self._session or Session(
                self._model, self._images, self._keywords, share_weights=True
            )
            self._images.sample = sample
            return work(Job(self._session, settings))


class _Task:
    """An object, since Dask would look inside plain arguments for keys and rebuild their containers."""

    def __init__(self, plugin: str, work: Callable[[Job], Any], settings: Settings, sample: Sample) -> None:
        self._plugin, self._arguments = plugin, (work, settings, sample)

    def __call__(self) -> Any:
        try:
            return get_worker().plugins[self._plugin].run(*self._arguments)
        except Exception as error:
            return error


@contextmanager
def cluster_runner(
    client: Any, session: Session, model: Any, keywords: Mapping[str, Any]
) -> Iterator[Runner]:
    settings, name = session.settings, f"xai-widget-{uuid.uuid4().hex}"
    if settings.ensemble == "supervised":
        raise ValueError(
            'ensemble "supervised" learns from all images at once, so it cannot run with client='
        )
    if settings.target is not None:
        settings = settings.but(target=session.class_index(settings.target))

    def run(work: Callable[[Job], Any], indices: Iterable[int]) -> Iterator[tuple[int, Any]]:
        running, images = as_completed(loop=client.loop), dict[Any, int]()
        window = _TASKS_PER_WORKER * max(1, len(client.nthreads()))

        def collect() -> tuple[int, Any]:
            future = next(running)
            return images.pop(future), future.exception() or future.result()

        for index in indices:
            try:
                task = _Task(
                    name, work, settings.but(image_index=index), _compact(session.images.load(index))
                )
            except Exception as error:
                yield index, error
                continue
            future = client.submit(task, key=f"explain-{uuid.uuid4().hex}")
            images[future] = index
            running.add(future)
            if len(images) >= window:
                yield collect()
        while images:
            yield collect()

    delivered = _Delivered(len(session.images), session.images.has_masks)
    shipped = {key: keywords[key] for key in _FOR_WORKERS if key in keywords}
    client.register_plugin(_Resident(model, delivered, shipped), name=name)
    try:
        yield run
    finally:
        client.unregister_worker_plugin(name)


def _compact(sample: Sample) -> Sample:
    """A view of a batch would be pickled with the whole batch."""
    return Sample(sample.name, sample.tensor.clone(), sample.backdrop, sample.mask)
