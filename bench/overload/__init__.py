"""What happens when more is asked of a gateway than it can do."""
