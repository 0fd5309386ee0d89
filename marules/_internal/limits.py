"""The documented size limits. A job that exceeds one is refused before it starts."""

from functools import cache
from pathlib import Path

lazy import psutil

from marules.errors import LimitError

MAX_BARS = 20_000_000
MAX_RULES = 100_000
MAX_ASSETS = 5_000
MAX_FILE_BYTES = 2_000_000_000

_UNCHECKED_BYTES = 200_000_000  # smaller jobs skip the query of the memory limit


def check_memory(required_bytes: float, job: str, remedy: str = "Use fewer rules or a shorter history.") -> None:
    """Raise LimitError, naming `job` and `remedy`, if `required_bytes` exceeds this process's memory limit."""
    if required_bytes > _UNCHECKED_BYTES and required_bytes > get_memory_limit():
        raise LimitError(
            f"{job} would need about {required_bytes / 1e9:,.1f} GB of memory, and the limit here is"
            f" {get_memory_limit() / 1e9:,.1f} GB. {remedy}"
        )


@cache
def get_memory_limit() -> int:
    """Return the minimum, in bytes, of the physical memory, the address-space limit and the container's limit."""
    limits = [psutil.virtual_memory().total, *read_cgroup_memory_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0))


def read_cgroup_memory_limits(root: Path = Path("/")) -> list[int]:
    """Return the memory limits of this process's Linux control group and its ancestors, for cgroup v1 and v2.

    `root` is the directory that contains `proc` and `sys`.
    """
    limits = []
    for line in _read_kernel_file(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, file_name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, file_name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group_path = Path(group.lstrip("/"))
        for directory in (group_path, *group_path.parents):
            text = _read_kernel_file(mount / directory / file_name)
            if text.isdigit():
                limits.append(int(text))
    return limits


def _read_kernel_file(path: Path) -> str:
    """Return the stripped content of `path`, or an empty string if the system does not provide that file."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
