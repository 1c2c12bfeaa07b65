"""Moves bytes between client and upstream. It is handed an observer and knows no provider.

A `Listener` accepts a connection as an `Opening`. The `ProxyPort` may put TLS on it, and gives it to the `Relay`, where
it is a `ClientConnection` with aiohttp's server on top. Each request becomes an `Exchange` with an `Upstream`, over an
`UpstreamConnection` that belongs to that client connection alone. A `Reading` shows the observer a copy.
"""
