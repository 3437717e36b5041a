"""Between the HTTP server and Flask: connections, request bodies and the fast path for cached pages."""
