"""Work over many images: `tune` and `evaluate`."""
