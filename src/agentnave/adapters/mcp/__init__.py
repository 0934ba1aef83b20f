"""The MCP front end. It translates between the protocol and the use cases.

Each tool is one module in `core/` or `opt_in/`, with its arguments, its reply model, its handler
and its description. A call takes this path:

    transports/ -> server.py -> tool.py (checks the arguments) -> the handler -> a `Reply`
    -> server.py (makes JSON of it) -> fitting.py (shortens that, if it is too long)

A handler whose reply depends on a wait returns a `Wait` instead, which `waiting/` carries out.
On stdio, `early/` answers the handshake and the lists while all that is still being imported.
"""
