"""Keeps the widget's threads from fighting over the cores. OpenMP gives each thread a team of its own."""

import functools
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_SOFT_PAUSE = 1


@functools.cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def use_one_core() -> None:
    """On this thread alone, unlike torch.set_num_threads."""
    # torch sets a thread's limit when it is first asked, so that must come first.
    torch.get_num_threads()
    _openmp().limit(limits=1)


def dismiss_idle_team() -> None:
    """This thread's team comes back when it is next needed, and no setting changes.

    While there are more threads than cores, GNU OpenMP sleeps between operations, which slows the worker.
    """
    for library in _openmp().lib_controllers:
        if library.prefix == "libgomp" and hasattr(library.dynlib, "omp_pause_resource_all"):
            library.dynlib.omp_pause_resource_all(_SOFT_PAUSE)
