"""Responses that did not come through the proxy: files, and the objects of SDKs. The proxy's own readers read them."""
