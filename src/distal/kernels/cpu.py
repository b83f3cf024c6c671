"""The instruction sets that kernels are shaped for, and every tuning number with its reason."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from distal.errors import DistalError, unknown


class Cpu(NamedTuple):
    """An instruction set, as LLVM is told of it and as tiles are shaped for it."""

    name: str
    vector_bytes: int
    #: Registers that hold running sums. The rest hold a panel's column, a broadcast value and the term.
    accumulators: int
    #: The host feature that it needs, and LLVM's name for the least processor that has it.
    needs: str
    model: str
    triple: str = ""
    features: str = ""
    #: Whether one instruction multiplies bytes and adds them up in fours (VNNI).
    byte_products: bool = False
    #: Whether sums, extremes and products go to different units, so that the idle multipliers should take some sums.
    adders_apart: bool = False


CPUS = {
    "avx512": Cpu("avx512", 64, 24, "avx512vl", "x86-64-v4"),
    "avx2": Cpu("avx2", 32, 12, "avx2", "x86-64-v3"),
    "baseline": Cpu("baseline", 16, 8, "sse2", "x86-64"),
    "neon": Cpu("neon", 16, 24, "neon", "generic"),
}

#: Columns summed before the total is put aside, by the size of a value. It bounds float32's rounding at any width.
BLOCK_COLUMNS = {4: 128, 8: 256}

#: A packed block of panels stays in the second-level cache while rows stream past it.
PACKED_BYTES = 160 << 10

#: Bytes of a row that are packed at once: runs long enough for the prefetcher, short enough to leave room for panels.
DEPTH_BYTES = 4096

#: No panel has more rows than this. Arrays that are read a panel at a time are padded by as much.
PANEL_LIMIT = 64

#: Terms that share one division. The product of four denominators is still far inside float64's range.
SHARED_DIVISIONS = 4


@cache
def host() -> Cpu:
    """Return the best instruction set of this processor, or the one that DISTAL_CPU names."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    usable = [name for name, cpu in CPUS.items() if features.get(cpu.needs)]
    if not (forced := os.environ.get("DISTAL_CPU", "").strip().lower()):
        # Some systems report no features. LLVM fits 16-byte vectors to whatever is there.
        best = CPUS[usable[0] if usable else "baseline" if triple.startswith("x86") else "neon"]
        vnni = bool(features.get({"avx512": "avx512vnni", "avx2": "avxvnni"}.get(best.name)))
        best = best._replace(triple=triple, model=llvm.get_host_cpu_name(), features=features.flatten())
        return best._replace(byte_products=vnni, adders_apart=best.model == "znver5")
    if forced not in CPUS:
        raise unknown("DISTAL_CPU", forced, CPUS)
    if forced not in usable:
        raise DistalError(
            f"DISTAL_CPU={forced} is not an instruction set of this processor. Unset it, or choose a lower one."
        )
    return CPUS[forced]._replace(triple=triple)
