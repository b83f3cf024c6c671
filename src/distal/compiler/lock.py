"""The lock under which formulas are traced and kernels compiled. This module loads neither NumPy nor LLVM."""

import os
import threading

building = threading.RLock()

# A child process must not inherit a half-built kernel, nor a lock that none of its threads will release.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=building.acquire, after_in_parent=building.release, after_in_child=building.release)
