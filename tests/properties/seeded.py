from hypothesis import HealthCheck, settings

# The same examples at each run, and no verdict that depends on the machine's speed.
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
