"""The instruction sets that kernels are shaped for."""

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

    @property
    def multiplies_bytes(self) -> bool:
        """Whether it has that instruction, or else one that adds the products in twos, and vectors to repay it."""
        return self.name in ("avx2", "avx512")


CPUS = {
    "avx512": Cpu("avx512", 64, 24, "avx512vl", "x86-64-v4"),
    "avx2": Cpu("avx2", 32, 12, "avx2", "x86-64-v3"),
    "baseline": Cpu("baseline", 16, 8, "sse2", "x86-64"),
    "neon": Cpu("neon", 16, 24, "neon", "generic"),
}


@cache
def host() -> Cpu:
    """Return the best instruction set of this processor, or the one that DISTAL_CPU names."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    if triple.startswith(("aarch64", "arm64")):
        # Linux guests on Apple's M4 list sve2, and LLVM infers the sve that they lack. No kernel needs either.
        features.update(
            dict.fromkeys(["sve", "sme", *(name for name in features if "sve" in name or "sme" in name)], False)
        )
    usable = [name for name, cpu in CPUS.items() if features.get(cpu.needs)]
    if not (forced := os.environ.get("DISTAL_CPU", "").strip().lower()):
        # Some systems report no features. LLVM fits 16-byte vectors to whatever is there.
        best = CPUS[usable[0] if usable else "baseline" if triple.startswith("x86") else "neon"]
        vnni = bool(features.get({"avx512": "avx512vnni", "avx2": "avxvnni"}.get(best.name)))
        best = best._replace(triple=triple, model=llvm.get_host_cpu_name(), features=features.flatten())
        return best._replace(byte_products=vnni)
    if forced not in CPUS:
        raise unknown("DISTAL_CPU", forced, CPUS)
    if forced not in usable:
        raise DistalError(
            f"DISTAL_CPU={forced} is not an instruction set of this processor. Unset it, or choose a lower one."
        )
    return CPUS[forced]._replace(triple=triple)
