"""Bytes -> JSON documents, the same however the bytes are split. No I/O."""
