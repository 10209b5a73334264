"""Cheaper arithmetic for frozen float32 layers on the CPU."""
