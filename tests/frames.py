"""Watching a widget from Python, as a browser would."""

import threading
import time


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def idle():
    eventually(lambda: not any(thread.name.startswith("xai-widget") for thread in threading.enumerate()))


def finished_frame(widget):
    def answer():
        frame = widget._frame
        current = frame and frame["settings"] == widget._settings() and frame["view"] == widget._view
        return current and not frame["busy"] and frame

    return eventually(answer)


def record_frames(widget):
    frames = []
    widget.observe(lambda change: change["new"] and frames.append(change["new"]), "_frame")
    return frames


def tile(frame, name):
    return next(each for each in frame["tiles"] if each["name"] == name)


def show(widget, **view):
    widget.set_state({"_view": {**widget._view, **view}})
    return finished_frame(widget)
