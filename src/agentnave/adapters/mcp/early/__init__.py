"""Answers a host's first requests on stdio while the SDK loads, which takes about a second.

Some hosts begin their first turn without a server that is so slow. Nothing here imports the SDK,
pydantic or anyio. A request is answered only if the SDK is sure to give the same result; every
other message, and so every error, waits for the SDK.
"""
