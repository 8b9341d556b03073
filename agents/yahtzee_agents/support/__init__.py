"""General utilities: run folders, schemas, CSV files, optional extras and Ctrl-C."""
