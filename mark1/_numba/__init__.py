"""The kernel compiler and its cache, SIMD vectors, bit packing, random streams and threads."""
