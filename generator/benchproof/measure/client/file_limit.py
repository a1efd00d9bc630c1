"""The limit on open files, of which each connection takes one."""

import resource
from contextlib import suppress

SPARE_FILES = 128
_MACOS_MOST = 10_240  # its hard limit is "unlimited", and yet it may refuse more


def allow_connections(count: int) -> int:
    """Raises the limit as far towards `count` connections as is allowed, and returns how many there is room for.
    Launched engines inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return count
    wanted = count + SPARE_FILES if hard == resource.RLIM_INFINITY else min(count + SPARE_FILES, hard)
    for files in (min(wanted, _MACOS_MOST), wanted):
        if files > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
                soft = files
    return max(0, soft - SPARE_FILES)
