"""The `FileEditor` port on this machine: a new file is written beside the old, then renamed."""

import fcntl
import os
import stat
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio.to_thread

from agentnave.adapters.posix.keeper import paths
from agentnave.domain.errors import RequestError
from agentnave.domain.limits import MIB
from agentnave.domain.permissions import is_protected_in
from agentnave.domain.text_files import encoding_of

FILE_BYTES = 8 * MIB

_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class _Refused(Exception):
    pass


class TextFileEditor:
    async def rewrite(self, root: str, path: str, change: Callable[[str], str]) -> str:
        try:
            return await anyio.to_thread.run_sync(_rewrite, Path(root), path, change)
        except (_Refused, ValueError) as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error.strerror}. Check the path, which starts at the invocation's cwd"
        raise RequestError(f"{path[:200]!r} was not changed: {problem}.")


def _rewrite(root: Path, path: str, change: Callable[[str], str]) -> str:
    target = Path(paths.resolve(str(root / path)))
    if root not in target.parents:
        raise _Refused(f"it does not lead to a file under {root}. Name one that is")
    relative = target.relative_to(root)
    if is_protected_in(str(root / path), str(target), str(root)):
        raise _Refused(
            "it is protected, since Git's and coding CLIs' own files can make them run commands. "
            "Change it another way"
        )
    with ExitStack() as stack:
        # Open one folder at a time and follow no link: a running agent can add one at any moment.
        folder = None
        for name in (root, *relative.parts[:-1]):
            folder = os.open(name, _READ | os.O_DIRECTORY, dir_fd=folder)
            stack.callback(os.close, folder)
        assert folder is not None
        with suppress(OSError):  # Some network file systems cannot lock a directory.
            fcntl.flock(folder, fcntl.LOCK_EX)
        content, original = _read(folder, target.name)
        _swap(folder, target.name, _changed(content, change), original)
    return str(relative)


def _read(folder: int, name: str) -> tuple[bytes, os.stat_result]:
    status = os.lstat(name, dir_fd=folder)
    if not stat.S_ISREG(status.st_mode):
        raise _Refused("it is not a regular file. Name a text file")
    with open(os.open(name, _READ, dir_fd=folder), "rb") as file:
        content = file.read(FILE_BYTES + 1) or b""
    if len(content) > FILE_BYTES:
        raise _Refused(f"it is over {FILE_BYTES // MIB} MiB. Edit it another way")
    return content, status


def _changed(content: bytes, change: Callable[[str], str]) -> bytes:
    mark, encoding = encoding_of(content)
    # With no mark, UTF-16 is only a guess, and a wrong guess would damage the file.
    body, encoding, errors = content[len(mark) :], encoding if mark else "utf-8", "strict"
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise _Refused(f"it is not valid {encoding}. Edit it another way") from None
        # It is in some older encoding. Edit its ASCII, and leave its other bytes as they are.
        encoding, errors = "ascii", "surrogateescape"
        text = body.decode(encoding, errors)
    if "\0" in text:
        raise _Refused("it is binary, or UTF-16 without a byte order mark. Edit it another way")
    advice = "it is not UTF-8, so old_text and new_text must be plain ASCII"
    try:
        return mark + change(text).encode(encoding, errors)
    except UnicodeEncodeError:
        raise _Refused(advice) from None
    except RequestError as error:
        if encoding == "ascii":
            raise RequestError(f"{error} Also, {advice}.") from None
        raise


def _swap(folder: int, name: str, content: bytes, original: os.stat_result) -> None:
    draft = f".agentnave-{uuid.uuid4().hex}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            with suppress(PermissionError):
                os.fchown(descriptor, original.st_uid, original.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(original.st_mode))
            os.fsync(descriptor)
        if _version(os.lstat(name, dir_fd=folder)) != _version(original):
            raise _Refused("something else wrote to it meanwhile. Read it again and retry")
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_ctime_ns, status.st_size
