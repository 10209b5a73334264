"""Reserved room costs no memory, and is no reason to fail."""

import platform
import subprocess
import sys

import psutil
import pytest

from xai_widget.model.heap import reserve

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


def test_reserved_room_is_not_resident():
    before = psutil.Process().memory_info().rss
    assert reserve(2**30) is not None
    # A block's header may take one huge page.
    assert psutil.Process().memory_info().rss - before < 2**30 / 8


def test_a_limit_on_address_space_gives_no_room_and_no_error():
    code = """
import psutil, resource
from xai_widget.model.heap import reserve
limit = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(reserve(2**30))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None"
