"""`pepectl serve`: the dashboard, the WebSocket and the HTTP API, as a client of the socket."""
