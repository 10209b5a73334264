"""Lets a widget go once nobody can see it or reach it.

ipywidgets keeps every widget until `close()`, and with ours a copy of the model and a cache. Here only the
user's own variables keep one, and the cell that shows it, until that cell is run again.
"""

import weakref
from dataclasses import dataclass
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets.widgets.widget import _instances


@dataclass(frozen=True)
class _Showing:
    widget: Any
    cell_id: str | None
    source: str | None


_showings: list[_Showing] = []


def current_message() -> dict[str, Any]:
    """What the kernel is running now; empty without a kernel."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent() if kernel else {}


def hold_weakly(widget: Any) -> None:
    _instances[widget.model_id] = weakref.proxy(widget)
    handler = weakref.WeakMethod(widget._handle_msg)
    widget.comm.on_msg(lambda message: (handle := handler()) and handle(message))


def keep_while_shown(widget: Any) -> None:
    message, shell = current_message(), get_ipython()
    _showings.append(
        _Showing(widget, message.get("metadata", {}).get("cellId"), message.get("content", {}).get("code"))
    )
    if shell and _release_previous_run not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _release_previous_run)


def forget(widget: Any) -> None:
    _showings[:] = [showing for showing in _showings if showing.widget is not widget]


def _release_previous_run(cell: Any) -> None:
    def is_replaced(showing: _Showing) -> bool:
        if showing.cell_id:
            return bool(showing.cell_id == cell.cell_id)
        # Two cells may have the same source, so this never takes a widget from a browser.
        return showing.source == cell.raw_cell and not showing.widget._seen

    released = [showing.widget for showing in _showings if is_replaced(showing)]
    _showings[:] = [showing for showing in _showings if not is_replaced(showing)]
    shell = get_ipython()
    assert shell is not None
    history = shell.user_ns.get("_oh", {})
    for number, value in list(history.items()):
        if any(value is widget for widget in released):
            del history[number]
            shell.drop_by_id({f"_{number}": value})
    for recent in ("_", "__", "___"):
        value = getattr(shell.displayhook, recent)
        if any(value is widget for widget in released):
            setattr(shell.displayhook, recent, "")
            shell.drop_by_id({recent: value})
