"""Records what an AMD GPU is doing, and reads captures as tables.

    import gpmu

    with gpmu.recording("train.gpmu"):
        with gpmu.scope("step"):
            train()

    kernels = gpmu.open("train.gpmu").kernels().to_pandas()

The work is done by the program `gpmu`, which this package carries.
"""

from ._capture import Capture, open
from ._program import Error, InputWarning
from ._record import record, recording
from ._scopes import is_recording, mark, scope
from ._table import Table

__all__ = [
    "Capture",
    "Error",
    "InputWarning",
    "Table",
    "is_recording",
    "mark",
    "open",
    "record",
    "recording",
    "scope",
]
