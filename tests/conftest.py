import os

from hypothesis import HealthCheck, settings

# Two test processes on two cores: library thread pools would only fight.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, max_examples=50, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.outside", "tests.support.health_record", "tests.support.service"]
