"""How much memory this process may still take."""

from pathlib import Path

from pyklr.errors import TooLargeError

# For each version of control groups: its mount, and the names of limit, usage and file cache.
# The kernel gives up the cache's active pages too, before it kills a process.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "{}active_file"),
    "memory": (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_{}active_file",
    ),
}
_ALWAYS_THERE = 2**24


def require_memory(needed: int, task: str, remedy: str) -> None:
    """Refuse a task at once, rather than have the system kill the process halfway through."""
    if needed > _ALWAYS_THERE and needed > (free := available_memory()):
        raise TooLargeError(
            f"{task} needs {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free: "
            f"{remedy}"
        )


def available_memory(root: Path = Path("/")) -> int:
    """Free bytes, within the limits of the container and of the address space."""
    import psutil

    free = [psutil.virtual_memory().available, *_container_headroom(root)]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms)
    return max(min(free), 0)


def _container_headroom(root: Path) -> list[int]:
    """What is left under each limit on this process's control group and its parents."""
    headroom = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUPS:
            continue
        mount, limit_name, usage_name, cache_name = _CGROUPS[controller]
        own = Path(group.lstrip("/"))
        for folder in (root / mount / path for path in (own, *own.parents)):
            limit, usage = _read(folder / limit_name), _read(folder / usage_name)
            if limit.isdigit() and usage.isdigit():
                counts = dict(row.split() for row in _read(folder / "memory.stat").splitlines())
                cache = sum(int(counts.get(cache_name.format(kind), 0)) for kind in ("", "in"))
                headroom.append(int(limit) - int(usage) + cache)
    return headroom


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
