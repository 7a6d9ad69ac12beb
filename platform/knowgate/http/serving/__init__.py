"""Between the socket and Django: bodies, places for requests, and sharing the load between processes."""
