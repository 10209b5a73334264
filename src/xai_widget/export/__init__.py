"""A finished result, and what it can become: a figure, a file, code or a page."""
