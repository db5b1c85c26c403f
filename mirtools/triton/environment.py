"""Turn the hook on in any process that imports Triton, as MIRTOOLS_TRITON asks.

`mirtools-triton.pth`, which Python reads as it starts, has this called after that import.
"""

import os
import warnings

from mirtools.triton.hook import enable

_OFF, _ON, _MEASURE = ("0", "off", "false"), ("1", "on", "true"), "measure"


def enable_from_environment(_: object = None) -> None:
    """Never raises: that would fail the server's `import triton`."""
    mode = os.environ.get("MIRTOOLS_TRITON", "").strip().lower()
    if not mode or mode in _OFF:
        return
    names = os.environ.get("MIRTOOLS_TRITON_KERNELS", "").replace(",", " ").split()
    try:
        if mode not in (*_ON, _MEASURE):
            raise ValueError(f"it is '{mode}', but must be 0, 1 or {_MEASURE}")
        enable(*names, measure=mode == _MEASURE)
    except Exception as error:
        warnings.warn(f"MIRTOOLS_TRITON has no effect: {error}", stacklevel=1)
