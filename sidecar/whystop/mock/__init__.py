"""A fake provider that speaks every dialect and ends any way it is asked to.

`endings` says what can happen, `wishes` reads what the request wants, `fitting` and `answer` make up one answer, `apis`
spells it in each dialect, and `replies` and `sockets` deliver it. Nothing here imports the code that reads responses,
so each can check the other.
"""
