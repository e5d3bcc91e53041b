"""What a process has used, as /proc tells it."""

import os
from pathlib import Path


def cpu_seconds(pid):
    """Its own, and that of the children it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def main_thread_cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid, field="VmRSS"):
    return _status(f"/proc/{pid}", field) / 1024


def peak_memory_mib(pid):
    return memory_mib(pid, "VmHWM")


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def wakeups(pid):
    return sum(
        _status(task, "voluntary_ctxt_switches") for task in Path(f"/proc/{pid}/task").iterdir()
    )


def is_running(pid):
    """A zombie counts: somebody has failed to reap it."""
    return os.path.exists(f"/proc/{pid}")


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(path.parent.name))
        except (OSError, IndexError):
            continue
    return found


def _status(directory, field):
    for line in Path(directory, "status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1])
    raise KeyError(field)
