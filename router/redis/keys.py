"""Names of Redis keys."""


def key(kind: str, owner: str) -> str:
    """All keys of one owner share a Cluster slot.

    The owner's name comes last, so no name can pose as another kind of key. The `#` keeps the hash
    tag from being empty when a name starts with `}`.
    """
    return f"ll:{kind}:{{#{owner}}}"
