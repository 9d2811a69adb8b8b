"""What the launcher's server loads once, for every command."""

import gc

import matplotlib.backends.backend_agg
import matplotlib.figure  # noqa: F401
import pytest  # noqa: F401 - multiprocessing imports the main module in each child
import typer  # noqa: F401
from numba.core.registry import cpu_target

cpu_target.target_context.refresh()  # for the commands that have to compile
gc.freeze()  # or the first collection in each child would copy every page
