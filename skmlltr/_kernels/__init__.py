"""The numba code, and the threads that run it."""
