"""Which kernels the peers' linear algebra runs on: the best that the processor has, whatever the environment says."""

import os
from pathlib import Path

from llvmlite import binding

#: Variables that would hold a peer back, and not distal.
_HANDICAPS = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_ENABLE_INSTRUCTIONS", "MKL_NUM_THREADS"),
    *("FAISS_OPT_LEVEL", "FAISS_SIMD_LEVEL", "FAISS_DISABLE_CPU_FEATURES"),
    *("NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"),
)
#: With DISTAL_CPU=avx2 on a processor that has AVX-512, both sides are held to AVX2.
_HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def choose_kernels():
    """Set the environment, which each library reads as it loads, and which new processes inherit.

    The kernels are named because faiss brings an older OpenBLAS, which gives a processor that it does not know SSE3.
    """
    for name in _HANDICAPS:
        os.environ.pop(name, None)
    has = binding.get_host_cpu_features().get
    if all(map(has, ("avx512f", "avx512vl", "avx512bw", "avx512dq"))):
        held = os.environ.get("DISTAL_CPU", "").lower() == "avx2"
        os.environ.update(_HELD_TO_AVX2 if held else {"OPENBLAS_CORETYPE": "SkylakeX"})
    elif has("avx2") and has("fma"):
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"


def kernels_in_use():
    """Return a sentence that says what each loaded BLAS itself reports, and what distal compiles for."""
    from threadpoolctl import threadpool_info

    from distal.compiler.cpu import host

    libraries = sorted(
        f"{Path(info['filepath']).parent.name.removesuffix('.libs')} has {info['internal_api']} {info['version']} "
        f"with {info.get('architecture', 'its own')} kernels on {info['num_threads']} threads"
        for info in threadpool_info()
        if info["user_api"] == "blas"
    )
    return "; ".join([f"Kernels: distal has {host().name}", *libraries]) + "."
