"""The share of the machine that this process may use."""


def usable_cores() -> int:
    """The number of cores that `taskset`, Slurm or a container's quota allow."""
    import joblib  # slow to import, and needed only to start a solve or a sweep

    return int(joblib.cpu_count())
