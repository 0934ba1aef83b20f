"""Catches the commands that the driver could not rewrite.

CodeBuddy calls no hook for a tool call with an empty id, which some model servers send. Its shell
prefix gets every command, so the stand-in shell there sandboxes whichever has no pass.
"""

from agentnave.adapters.posix.keeper.sandbox import CLIENT_VARIABLE
from agentnave.application.ports.sandbox import StandInShell

# The prefix gets a script that ends in `eval 'COMMAND'`. A quote in the command is escaped, so no
# other command can imitate this start. A rewritten command has no quote in its one word.
_IS_REWRITTEN = rf"""rest=${{2#*"eval '/bin/sh \"\${{{CLIENT_VARIABLE}:?}}\" '\\''"}}
[ "$rest" != "$2" ] && [ "$rest" = "${{rest%%\'*}}'\\'' keep'" ]"""

STAND_IN = StandInShell(
    variables=("CODEBUDDY_CODE_SHELL_PREFIX",),
    tool_variable="",
    own_call=_IS_REWRITTEN,
    wrapping=r"(?:.*?&& )??eval ('[^']*'(?:\\''[^']*')*)",
    is_prefix=True,
)
