"""For plain locust: `locust -f THIS_FILE Push`. `longline load --locustfile` prints where this file is."""

from longline.loadtest.scenarios import *  # noqa: F403
