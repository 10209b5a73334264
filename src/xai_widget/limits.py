"""Sizes past which the package refuses, rather than run out of memory or time."""

MAX_INPUT_PIXELS = 4096 * 4096
MAX_SAMPLES = 10_000
MAX_IMAGES = 10_000_000
#: Images whose maps one supervised ensemble may learn from.
MAX_SUPERVISED_IMAGES = 1_000
DEFAULT_CACHE_BYTES = 256 * 2**20
MAX_CACHE_BYTES = 64 * 2**30
