"""A pytest plugin: kernels take another instruction set's shapes, and each is compiled for that as well as run here.

ALSO_FOR names the set. LLVM splits vectors that are wider than this processor's, so the shapes are tested anywhere.
"""

import os

import llvmlite.binding as llvm

from distal.compiler import cpu, jit

NAME = os.environ["ALSO_FOR"]
TRIPLE, ELF_MACHINE = {"neon": ("aarch64-unknown-linux-gnu", 183), "avx512": ("x86_64-unknown-linux-gnu", 62)}[NAME]
OTHER = cpu.CPUS[NAME]._replace(triple=TRIPLE)
_optimised = jit.optimised


def _for_both(code):
    own, code.cpu = code.cpu, OTHER
    module, machine = _optimised(code)
    assert machine.emit_object(module)[18] == ELF_MACHINE
    code.cpu = own
    return _optimised(code)


llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
_here = os.environ["DISTAL_CPU"]
cpu.CPUS[_here] = cpu.CPUS[_here]._replace(vector_bytes=OTHER.vector_bytes, accumulators=OTHER.accumulators)
jit.optimised = _for_both
