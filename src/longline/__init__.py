"""A long-connection gateway, and its Python clients."""
