"""Settings, logs and the running of processes."""
