"""The application's own rules.

In Logic, `gate` finds a batch's hooked requests. `rules`, `login` and `calls` put each to its hook and check the
answer, `runner` keeps the time limit, and `child` holds the hooks' process. In that process, `worker` has the
threads, `loading` finds the hooks and `invoking` calls one.
"""
