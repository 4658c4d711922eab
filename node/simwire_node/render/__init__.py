"""The CPU rasteriser, and the cache of compiled kernels that it uses."""
