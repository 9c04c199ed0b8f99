"""Logic authenticates, authorises, stores and routes. It keeps no state of its own."""
