"""The Python clients. Import them from `longline`: the layout of this package is not public.

Each has a core that does no I/O, and a blocking and an asyncio shell around it:

- For a backend, the `…routes` and `retries` say what to request; `backend` and `async_backend` do it.
- For a user, `ops`, `chat_ops` and `session` say what to send; `client` and `async_client` do it.
"""
