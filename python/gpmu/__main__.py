"""`python -m gpmu` is the program `gpmu`, for an environment that is not on the PATH."""

import os
import sys

from ._program import path_of_program

os.execv(path_of_program(), ["gpmu", *sys.argv[1:]])
