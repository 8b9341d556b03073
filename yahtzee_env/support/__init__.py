"""General utilities: compiling, the cache, errors, and reading and writing files."""
