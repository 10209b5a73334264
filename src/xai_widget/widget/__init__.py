"""The Jupyter widget: traits, the worker that computes and the frames that it sends."""
