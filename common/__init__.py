"""What every tier shares: the model, names, errors, settings and the RPC layer."""
