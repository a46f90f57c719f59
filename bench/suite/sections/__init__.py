"""The sections of the suite. Each has `datasets`, which lists its inputs, and `run`."""
