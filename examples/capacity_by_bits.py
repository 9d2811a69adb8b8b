"""The capacity of Hebb's rule against weight bits, simulated at N=1000 beside the theory for infinite N.

Usage: python capacity_by_bits.py [TRIALS]
"""

import sys

import numpy as np

from hopfixed.studies import presets

trials = int(sys.argv[1]) if len(sys.argv) > 1 else 400
table = presets.capacity(
    bits=[1, 2, 3, 4, 5, None], load=np.arange(8, 21) / 100, trials=trials, networks=max(1, trials // 40)
)
print(table)
table.plot().savefig("capacity_by_bits.png", dpi=90)
