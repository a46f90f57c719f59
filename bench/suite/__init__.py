"""The benchmark suite that bench/run starts."""
