"""Runs CLIs on other machines.

The operator names a connection command, such as `ssh build1`, that runs a program there and passes
its stdin and stdout through. That program is a keeper.
"""
