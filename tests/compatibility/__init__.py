"""Tests that hold this code to what each release promised. See docs/compatibility.md.

Nothing here may import more of `agentnave` than its public names, because every other module can
move. The one exception is the hook command, which a released window runs by its module's name.
"""
