"""What this machine has for fits: its free memory and its GPUs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of cgroups: its folder, the files of the limit and the use, and the line of what can be reclaimed.
CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def free_memory() -> int:
    """In bytes. A container or a cluster's job may be allowed far less than its machine has."""
    return min([psutil.virtual_memory().available, *_left_in_cgroups()])


def _left_in_cgroups() -> Iterator[int]:
    """This process's own cgroup, and any above it, may set a limit. Only Linux has them."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for own in (Path(line.split(":", 2)[2].lstrip("/")) for line in lines if "::" in line or "memory" in line):
        for group in (own, *own.parents):
            for root, limit, used, reclaimable in CGROUP_FILES:
                folder = CGROUPS / root / group
                with suppress(OSError, ValueError):  # There is no such group, or its limit is "max".
                    left = int((folder / limit).read_text())
                    with suppress(OSError, KeyError):
                        left -= int((folder / used).read_text())
                        left += int(
                            dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))[reclaimable]
                        )
                    yield left


def one_for_each_gpu() -> list[dict[str, str]]:
    """For each GPU that this process sees, the variables under which a worker sees that one alone."""
    # Imported here: the linear models never wait for torch.
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else map(str, range(torch.cuda.device_count()))
    return [{"CUDA_VISIBLE_DEVICES": name.strip()} for name in names] or [{}]
