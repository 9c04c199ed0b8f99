"""Redis as one database, whether it is one server, a set watched by Sentinel, or a Cluster."""
