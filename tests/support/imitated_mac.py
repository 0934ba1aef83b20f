"""Runs Python as if on macOS: `python imitated_mac.py SETTINGS [FLAGS] -c CODE [ARGUMENTS]`.

It changes only what Python gets from the system, and knows nothing of AgentNave. There is no /proc,
pidfd, prctl or prlimit. The environment of a program in /bin or /usr/bin is hidden. The machine
has only the processes that work under `root`, so that other tests' processes cannot be seen.

    root      the folder
    kernel    whether libproc and kqueue answer; otherwise there is only `ps`
    ps        the seconds that it takes, or "refused"

While the file `root/clock-stands` exists, monotonic time does not pass. Each `ps` adds a line to
`root/ps-calls`, and kqueue makes `root/watched-<pid>`. A file `root/service-<pid>` says that
launchd started that process.
"""

import ast
import contextlib
import ctypes
import errno
import os
import resource
import select
import shlex
import subprocess
import sys
import threading
import time
from ctypes import c_char, c_int32, c_uint32, c_uint64
from types import SimpleNamespace

listdir, exists, os_open, run = os.listdir, os.path.exists, os.open, subprocess.run
monotonic = time.monotonic


def interpreter(root, *, kernel=True, ps=0):
    """Writes a program that can stand in for `sys.executable`, and returns its path."""
    settings = repr({"root": str(root), "kernel": kernel, "ps": ps})
    command = [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", __file__, settings]
    path = root / "mac-python"
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    return str(path)


def record(**fields):
    return type("Record", (ctypes.Structure,), {"_fields_": list(fields.items())})


# By flavour, the records of xnu's proc_info.h and proc_info_private.h.
RECORDS = {
    3: record(
        ids=c_uint32 * 12, comm=c_char * 16, name=c_char * 32, more=c_uint32 * 6,
        start_tvsec=c_uint64, start_tvusec=c_uint64,
    ),
    13: record(
        pid=c_uint32, ppid=c_uint32, pgid=c_uint32, status=c_uint32, comm=c_char * 16,
        flags_and_users=c_uint32 * 8,
    ),
    17: record(
        uuid=c_char * 16, uniqueid=c_uint64, puniqueid=c_uint64, idversion=c_int32,
        orig_ppidversion=c_int32, reserved=c_uint64 * 2,
    ),
}  # fmt: skip


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


class Machine:
    def __init__(self, root):
        self.root = root
        self.ids = {}

    def has(self, pid):
        with contextlib.suppress(OSError):
            return pid in (1, os.getpid()) or os.readlink(f"/proc/{pid}/cwd").startswith(self.root)
        return False

    def pids(self):
        return [int(name) for name in listdir("/proc") if name.isdigit() and self.has(int(name))]

    def process(self, pid):
        head, _, tail = read(f"/proc/{pid}/stat").rpartition(b") ")
        fields = tail.split()
        if not fields or fields[0] in b"ZX":
            return None
        parent, ticks = int(fields[1]), int(fields[19])
        if pid not in (1, os.getpid()) and self.has(pid) and not self.has(parent):
            parent = 1
        self.ids[pid] = ticks << 23 | pid
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        name = head.partition(b"(")[2]
        return SimpleNamespace(parent=parent, group=int(fields[2]), name=name, age=age)

    def creator(self, pid, parent):
        """Linux forgets an orphan's parent, and so does macOS if the orphan then calls `exec`.

        A program that wants the other case writes its pid in `creator-of-<its child's pid>`.
        """
        told = read(f"{self.root}/work/creator-of-{pid}")
        creator = int(told) if told else parent
        self.process(creator)
        return self.ids.get(creator, 0)

    def environment(self, pid):
        with contextlib.suppress(OSError):
            program = os.readlink(f"/proc/{pid}/exe")
            # Python is the user's own program on a Mac, wherever Linux keeps it.
            if os.path.dirname(program) not in ("/bin", "/usr/bin") or "python" in program:
                return read(f"/proc/{pid}/environ")
        return b""


class LibSystem:
    def __init__(self, machine):
        self.machine = machine

    def proc_listpids(self, kind, _, buffer, size):
        assert (kind, size) == (1, ctypes.sizeof(buffer))
        pids = [*reversed(self.machine.pids()), 0]
        buffer[: len(pids)] = pids
        return 4 * len(pids)

    def proc_pidinfo(self, pid, flavour, argument, buffer, size):
        assert isinstance(argument, c_uint64)
        if size < ctypes.sizeof(RECORDS[flavour]):
            return fail(errno.ENOMEM, 0)
        if not (process := self.machine.process(pid)):
            return fail(errno.ESRCH, 0)
        info = RECORDS[flavour].from_buffer(buffer)
        if flavour == 3:
            info.start_tvsec, info.start_tvusec = divmod(
                int((time.time() - process.age) * 1e6), 10**6
            )
        elif flavour == 13:
            info.pid, info.ppid, info.pgid = pid, process.parent, process.group
            info.comm = process.name
        else:
            info.uniqueid, info.idversion = self.machine.ids[pid], pid
            info.puniqueid = self.machine.creator(pid, process.parent)
            is_service = exists(f"{self.machine.root}/service-{pid}")
            info.orig_ppidversion = 1 if is_service else 2
        return ctypes.sizeof(info)

    def sysctl(self, name, length, buffer, size, *_):
        assert (name[:2], length) == ([1, 49], 3)
        if not (arguments := read(f"/proc/{name[2]}/cmdline")):
            return fail(errno.EINVAL, -1)
        data = bytes(c_int32(arguments.count(b"\0"))) + b"/a/program\0\0\0" + arguments
        data += self.machine.environment(name[2])
        if buffer is not None:
            data = data[-size.contents.value :]
            buffer[: len(data)] = data
        size.contents.value = len(data)
        return 0


def fail(number, result):
    ctypes.set_errno(number)
    return result


class Kqueue:
    """Reports that a watched process has forked, a little late, and never the child's pid."""

    def __init__(self, root):
        self.root = root
        self.reader, self.writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.children = {}
        threading.Thread(target=self.watch, daemon=True).start()

    def fileno(self):
        return self.reader

    def close(self):
        self.children.clear()

    def control(self, changes, most, timeout):
        assert timeout == 0
        for pid, kind, flags, notes in changes or ():
            assert (kind, flags, notes) == (-5, 0x21, 0x40000000)
            os.kill(pid, 0)
            self.children[pid] = children_of(pid)
            open(f"{self.root}/watched-{pid}", "w").close()
        try:
            return list(os.read(self.reader, most)) if most else []
        except BlockingIOError:
            return []

    def watch(self):
        while True:
            time.sleep(0.002)
            for pid, earlier in list(self.children.items()):
                if new := children_of(pid) - earlier:
                    earlier |= new
                    os.write(self.writer, b"!")


def children_of(pid):
    return set(read(f"/proc/{pid}/task/{pid}/children").split())


def ps(machine, seconds, arguments):
    with open(f"{machine.root}/ps-calls", "a") as calls:
        calls.write(f"{arguments}\n")
    if seconds == "refused":
        raise PermissionError(errno.EPERM, "Operation not permitted")
    pids = [int(arguments[arguments.index("-p") + 1])] if "-p" in arguments else machine.pids()
    lines = []
    for pid in pids:
        if process := machine.process(pid):
            command = read(f"/proc/{pid}/cmdline")
            if arguments[0][0] != "-" and "e" in arguments[0]:
                command += machine.environment(pid)
            started = time.gmtime(1.7e9 if pid == 1 else started_at(machine, pid, process))
            values = {
                "pid": pid, "ppid": process.parent, "pgid": process.group, "stat": "S",
                "uid": os.getuid(), "lstart": time.asctime(started), "ucomm": process.name.decode(),
                "command": " ".join(command.decode(errors="replace").replace("\0", " ").split()),
            }  # fmt: skip
            columns = arguments[arguments.index("-o") + 1].replace("=", "").split(",")
            lines.append(" ".join(str(values[column]) for column in columns) + "\n")
    time.sleep(seconds)
    return subprocess.CompletedProcess(arguments, int(not lines), "".join(lines).encode(), b"")


def started_at(machine, pid, process, times={}):  # noqa: B006
    return times.setdefault(machine.ids[pid], time.time() - process.age)


def imitate(root, kernel, ps_seconds):
    machine = Machine(root)

    def without_proc(function):
        def call(path, *arguments, **options):
            is_hidden = str(path).startswith("/proc")
            return function("/no-proc" if is_hidden else path, *arguments, **options)

        return call

    def run_or_ps(command, **options):
        is_ps = command[0] == "ps"
        return ps(machine, ps_seconds, command[1:]) if is_ps else run(command, **options)

    began = monotonic()
    time.monotonic = lambda: began if exists(f"{root}/clock-stands") else monotonic()
    sys.platform = "darwin"
    os.listdir, os.path.exists, os.open = map(without_proc, (listdir, exists, os_open))
    del os.pidfd_open, resource.prlimit
    subprocess.run = run_or_ps
    ctypes.CDLL = lambda *_, **__: LibSystem(machine) if kernel else object()
    if kernel:
        vars(select).update(kqueue=lambda: Kqueue(root), kevent=lambda *fields: fields)
        vars(select).update(
            KQ_FILTER_PROC=-5, KQ_EV_ADD=1, KQ_EV_CLEAR=0x20, KQ_NOTE_FORK=0x40000000
        )


if __name__ == "__main__":
    if "-c" not in sys.argv:  # A script stands for a CLI, which needs no imitation.
        os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
    settings = ast.literal_eval(sys.argv[1])
    imitate(settings["root"], settings["kernel"], settings["ps"])
    code, *rest = sys.argv[sys.argv.index("-c") + 1 :]
    sys.argv = ["-c", *rest]
    exec(code, {"__name__": "__main__"})
