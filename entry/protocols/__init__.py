"""Wire formats: bytes in, actions out. Nothing here touches a socket or knows another protocol."""
