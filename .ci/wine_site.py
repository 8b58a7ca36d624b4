"""Adapt Python to Wine 8. `.ci/wine` installs this as `sitecustomize`, so that every process runs it first."""

import _winapi
import ctypes
import ctypes.util

_PATH_OFFSET = 0x50  # of FullDllName.Buffer, in a 64-bit LDR_DATA_TABLE_ENTRY


def dllist():
    """List the loaded libraries for threadpoolctl. Its own way takes thousands of calls to Wine's server."""
    paths = []

    @ctypes.WINFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    def note(entry, context, stop):
        paths.append(ctypes.c_wchar_p.from_address(entry + _PATH_OFFSET).value)

    ctypes.windll.ntdll.LdrEnumerateLoadedModules(None, note, None)
    return paths


ctypes.util.dllist = dllist
del _winapi.CopyFile2  # Wine lacks it, and shutil does without
