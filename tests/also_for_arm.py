"""A pytest plugin: kernels take Arm's tile shapes, and each is compiled for 64-bit Arm as well as for this machine."""

import llvmlite.binding as llvm

from distal.compiler import cpu, jit

ARM = cpu.CPUS["neon"]._replace(triple="aarch64-unknown-linux-gnu")
_optimised = jit.optimised


def _for_both(code):
    own, code.cpu = code.cpu, ARM
    module, machine = _optimised(code)
    assert machine.emit_object(module)[18:20] == b"\xb7\x00"  # the ELF header's number for AArch64
    code.cpu = own
    return _optimised(code)


llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
cpu.CPUS["baseline"] = cpu.CPUS["baseline"]._replace(accumulators=ARM.accumulators)
jit.optimised = _for_both
