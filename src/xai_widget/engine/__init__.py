"""From settings to a result, in small resumable steps over a cache. No widget and no thread."""
