"""The widget: settings as traits, and frames back to the browser."""

import os
import sys
import threading
import uuid
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from xai_widget.engine.job import Job
from xai_widget.engine.session import Session
from xai_widget.engine.settings import DEFAULTS, Settings
from xai_widget.export.code import references
from xai_widget.export.page import write_page
from xai_widget.export.result import Result
from xai_widget.inputs.arrays import own_copy
from xai_widget.model.heap import trim
from xai_widget.model.snapshot import NotAWrapper
from xai_widget.widget import lifetime
from xai_widget.widget.agenda import Agenda
from xai_widget.widget.frames import Framer, Json
from xai_widget.widget.painter import Painter
from xai_widget.widget.panels import checked_view
from xai_widget.widget.questions import answer
from xai_widget.widget.schema import schema
from xai_widget.widget.still import Still, is_unattended, picture_of
from xai_widget.widget.worker import Worker

_STATIC = files("xai_widget.widget") / "static"
# A new request waits for at most one step. Until a control is moved, longer steps fill the grid sooner.
_STEP_SECONDS, _UNTOUCHED_STEP_SECONDS = 0.1, 0.25


class SettingError(traitlets.TraitError, ValueError):
    """A refused value. The previous one stands."""


class _Setting(traitlets.Any):
    def set(self, obj: Any, value: Any) -> None:
        with obj._lock:
            super().set(obj, value)


_SettingTraits: Any = type(
    "_SettingTraits", (anywidget.AnyWidget,), {name: _Setting().tag(sync=True) for name in DEFAULTS}
)


class Explorer(_SettingTraits, NotAWrapper):
    """Heatmaps of `model` on `images` that follow the sliders.

    Every setting of `explain` is a keyword and a trait. It explains the weights that the model has now,
    until `refresh()`.
    """

    _esm = traitlets.Unicode((_STATIC / "index.js").read_text("utf-8")).tag(sync=True)
    _css = traitlets.Unicode((_STATIC / "index.css").read_text("utf-8")).tag(sync=True)
    _schema = traitlets.Any().tag(sync=True)
    _frame = traitlets.Any().tag(sync=True)
    _view = _Setting(checked_view({})).tag(sync=True)
    prefetch = traitlets.Bool(True)

    _session: Session | None = None
    _worker: Worker | None = None
    #: A browser has shown this widget.
    _seen = False

    def __init__(
        self,
        model: Any,
        images: Any,
        masks: Any = None,
        labels: Any = None,
        transform: Callable[[Any], Any] | None = None,
        *,
        prefetch: bool = True,
        **settings: Any,
    ) -> None:
        # Guards the traits: the browser's messages, the user's cells and the painter each have a thread.
        self._lock = threading.RLock()
        self._model = model
        self._keywords = {"masks": masks, "labels": labels, "transform": transform, **settings}
        session = self._start_session(own_copy(images))
        self._references = references(model, images, self._keywords, session)
        model_id = uuid.uuid4().hex
        super().__init__(
            **session.settings, prefetch=prefetch, model_id=model_id, _schema=schema(session, model_id)
        )
        lifetime.hold_weakly(self)
        # ipykernel 7.4 would route the browser's messages to the shell that last sent one. Our threads send
        # as the main shell, so the sliders would wait behind a running cell.
        self.comm._reply_subshell_for = None
        self._unattended = is_unattended()
        self._still = Still()
        self._session = session
        self._painter = Painter(_weakly(self._agenda_to_paint), _weakly(self._publish))
        self._worker = Worker(
            self._painter.poke, (lambda agenda: None) if self._unattended else self._still.update_when_quiet
        )
        self._submit()

    def wait(self, timeout: float | None = None) -> Result:
        """The finished result for the current settings. Raises what made it fail, or TimeoutError."""
        result = self._open_worker().wait(timeout).result()
        if self._unattended:
            self._still.update(result)
        return result

    def refresh(self) -> None:
        """Take the model's current weights."""
        with self._lock:
            self._open_worker()
            assert self._session is not None
            self._session = self._start_session(self._session.images)
            self._submit()

    def to_code(self) -> str:
        """Python that computes the current maps, as `result`."""
        return self.wait().to_code()

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the finished result as one page that needs no kernel and no network."""
        agenda = self._open_worker().wait(None)
        title = agenda.result().image_name
        shown = Agenda(agenda.request.job, checked_view({"tab": "trust"}), self._references, False, agenda)
        # The page is made to be passed on, so it leaves out local paths and the other images.
        shown.thumbnails = []
        frame: Json = {**Framer().frame(shown), "number": 0, "code": None}
        state = {**frame["settings"], "_view": checked_view({}), "_schema": self._schema, "_frame": frame}
        write_page(path, title, self._esm, self._css, state)

    def close(self) -> None:
        """Stop all work, and free the copy of the model and the cache."""
        if self._worker and self._worker.agenda and self._worker.agenda.outcome.done:
            self._still.update_from(self._worker.agenda)
        self._shut_down(wait_seconds=2)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self._shut_down(wait_seconds=0)

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in ("noise_level", "variant", "n_samples"))
        return f"Explorer({', '.join(shown)})"

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Takes the browser's changes together or not at all."""
        with self._lock:
            changes = {
                name: value for name, value in sync_data.items() if name in DEFAULTS or name == "_view"
            }
            try:
                self._checked(changes)
            except SettingError as refusal:
                self.send_state(list(changes))
                self.send({"type": "refused", "message": str(refusal)})
            else:
                super().set_state(changes)

    def _ipython_display_(self) -> None:
        worker = self._open_worker()
        lifetime.keep_while_shown(self)
        data, metadata = super()._repr_mimebundle_()
        display(data, metadata=metadata, raw=True)
        self._still.show(live=not self._unattended)
        if self._unattended:
            self.wait()
        worker.poke()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """For callers that take one bundle: the widget, and its picture if that is finished."""
        lifetime.keep_while_shown(self)
        data, metadata = super()._repr_mimebundle_(**kwargs)
        with suppress(Exception):
            data |= picture_of(self.wait(timeout=0))
        return data, metadata

    def _handle_custom_msg(self, content: Any, buffers: Any) -> None:
        agenda = self._worker and self._worker.agenda
        if not agenda or not isinstance(content, dict):
            return
        self._seen = True
        if content.get("type") == "retry":
            self._submit(again=True)
        elif content.get("type") == "ping":
            if content.get("frame") != self._painter.number or content.get("incomplete") or not self._frame:
                self._painter.resend()
            if content.get("outOfStep"):
                self.send_state([*DEFAULTS, "_view"])
            self.send({"type": "pong"})
        else:
            self.send(*answer(content, agenda))

    @traitlets.validate(*DEFAULTS, "_view")
    def _validate(self, proposal: Any) -> Any:
        name = proposal["trait"].name
        return self._checked({name: proposal["value"]})[name] if self._session else proposal["value"]

    @traitlets.observe(*DEFAULTS, "_view", "prefetch")
    def _on_change(self, change: Any) -> None:
        if self._session:
            self._session.pace.step_seconds = _STEP_SECONDS
        self._submit()

    def _checked(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        assert self._session is not None
        try:
            settings = self._session.changed(
                self._settings(), {k: v for k, v in changes.items() if k != "_view"}
            )
            return {**settings, "_view": checked_view(changes.get("_view", {}))}
        except (ValueError, TypeError) as error:
            raise SettingError(str(error)) from None

    def _settings(self) -> Settings:
        return Settings({name: getattr(self, name) for name in DEFAULTS})

    def _start_session(self, images: Any) -> Session:
        session = Session(self._model, images, self._keywords)
        session.pace.step_seconds = _UNTOUCHED_STEP_SECONDS
        return session

    def _open_worker(self) -> Worker:
        if self._worker is None:
            raise RuntimeError("This Explorer is closed")
        return self._worker

    def _submit(self, again: bool = False) -> None:
        with self._lock:
            if self._worker and self._session:
                job = Job(self._session, self._settings(), self._worker.sidelines)
                self._worker.submit(
                    Agenda(
                        job,
                        self._view,
                        self._references,
                        self.prefetch,
                        None if again else self._worker.agenda,
                    )
                )

    def _agenda_to_paint(self) -> Agenda | None:
        # nbclient would save every frame's pictures in the notebook.
        worker = self._worker
        return worker.agenda if worker and (self._seen or not self._unattended) else None

    def _publish(self, frame: Json) -> None:
        with self._lock:
            self._frame = frame

    def _shut_down(self, wait_seconds: float) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close(wait_seconds)
            self._painter.close(wait_seconds)
            self._still.close()
            self.layout.close()
            lifetime.forget(self)
            self._session = self._model = self._frame = None
            self._keywords = {}
            trim()
        super().close()


def _weakly(method: Callable[..., Any]) -> Callable[..., Any]:
    """So that a widget's threads do not keep it alive."""
    reference = weakref.WeakMethod(method)
    return lambda *arguments: (alive := reference()) and alive(*arguments)
