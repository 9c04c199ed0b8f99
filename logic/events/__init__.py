"""What the backend is told on `$events/<type>`, and the webhooks that carry it."""
