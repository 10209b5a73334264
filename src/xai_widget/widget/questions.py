"""What the browser can ask for besides frames: classes by name, and the figure as a file."""

from collections.abc import Mapping
from typing import Any

from xai_widget.engine.job import Job
from xai_widget.engine.tiles import describe
from xai_widget.steps import peek
from xai_widget.widget.agenda import Agenda
from xai_widget.widget.frames import Json, prediction

_MATCHES = 30


def answer(question: Mapping[str, Any], agenda: Agenda) -> tuple[Json, list[bytes]]:
    reply = {"type": "answer", "id": question.get("id")}
    try:
        if question["type"] == "classes":
            return {**reply, "classes": _classes(agenda.request.job, str(question["query"]))}, []
        if question["type"] != "figure" or question["format"] not in ("png", "svg"):
            raise ValueError(f"Unknown request: {question!r:.80}")
        if not agenda.outcome.done:
            raise ValueError("The figure can be downloaded once the maps and scores are finished.")
        return reply, [agenda.result().plot(**question["look"]).encoded(question["format"])]
    except Exception as error:
        return {**reply, "error": describe(error)}, []


def _classes(job: Job, query: str) -> list[Json]:
    """Classes whose name contains the query, those where it starts a word first, or whose index it is."""
    session, wanted = job.session, query.strip().casefold()
    count = session.class_count or len(session.labels.names)
    names = {index: name.casefold() for index, name in session.labels.names.items() if 0 <= index < count}
    found = [index for index, name in names.items() if wanted in name]
    found.sort(
        key=lambda index: (wanted not in names[index].split(", "), f" {wanted}" not in f" {names[index]}")
    )
    number = wanted.removeprefix("class").strip()
    exact = [int(number)] if number.isdecimal() and int(number) < count else []
    known = peek(job.confidence)
    return [prediction(job, index, known) for index in list(dict.fromkeys(exact + found))[:_MATCHES]]
