"""The rules of an invocation, as plain values and functions. No I/O, no clock."""
