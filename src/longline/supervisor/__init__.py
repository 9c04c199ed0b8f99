"""`longline up`: runs the private Redis and every tier on one machine."""
