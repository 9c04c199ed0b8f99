"""Router knows, in Redis, where users and subscribers are and which nodes are alive."""
