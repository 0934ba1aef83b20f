"""Records a Git work tree before a run, and afterwards lists what changed and makes the patch.

The server calls `service` itself for a local run. On a remote, the keeper's watchdog does.

Three rules hold throughout:

- In the user's repository only `git ls-files` and `git check-ignore` run, because they never open
  a tracked file. `status`, `add` and even `diff-files` do, and then run any filter command in the
  repository's configuration. The run itself may have written that configuration.
- No command that writes objects can see the user's objects. Git would touch each one that it
  found there already, even in an alternate.
- The patch is between the bytes on disk, not between what Git would store for them.
"""

_MIB = 1024 * 1024

FILE_BYTES = 8 * _MIB
"""A larger file is never read. It is judged by its stamp alone, so touching it is a change."""
COPY_BYTES = 128 * _MIB
"""The most that is copied before a run, of the files that Git cannot give back."""
DIFF_BYTES = 256 * _MIB
"""The most that a patch is made from: the changed files' sizes before and after, added up."""


class Unknown(Exception):
    """The work tree could not be compared. The message is for the caller."""
