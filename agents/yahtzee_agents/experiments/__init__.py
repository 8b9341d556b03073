"""Many runs at once: sweeps, on one machine or a cluster, and the benchmark."""
