"""From written code to a function that Python can call, without the GIL."""

import ctypes
import os
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache, wraps
from operator import itemgetter
from typing import Any, ParamSpec, cast

import llvmlite.binding as llvm
from numpy.typing import NDArray

from distal.formulas.expression import building
from distal.kernels.code import Code

P = ParamSpec("P")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=building.acquire, after_in_parent=building.release, after_in_child=building.release)

_CALL = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)
#: NumPy's C interface fixes an array's address as the first field of its object. `array.ctypes` is far slower.
_DATA, _word = object.__basicsize__, ctypes.c_void_p.from_address


def address(array: NDArray[Any] | None) -> int:
    """Return where an array's first element is; 0 for None."""
    return 0 if array is None else _word(id(array) + _DATA).value or 0


def addresses(**arrays: NDArray[Any] | None) -> dict[str, float]:
    """Return arrays as a kernel's arguments. The caller must hold them for as long as those are used."""
    return {name: address(array) for name, array in arrays.items()}


def optimised(code: Code) -> tuple[Any, Any]:
    """Return the module ready for code generation, and the machine to generate it for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu = code.cpu
    machine = llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.model, cpu.features, opt=2, jit=True)
    module = llvm.parse_assembly(code.text(), llvm.create_context())
    module.triple, module.data_layout = cpu.triple, str(machine.target_data)
    # The code is written as it should run. It needs only its variables in registers, and some tidying.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1)))
    return module, machine


class Kernel:
    """Machine code. Call it with a mapping of numbers and addresses, from which it takes the arguments that it uses."""

    def __init__(self, code: Code) -> None:
        self._engine = llvm.create_mcjit_compiler(*optimised(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("kernel")
        self._call, self._pick = _CALL(self.address), itemgetter(*code.formats)
        self._pack = struct.Struct("".join(code.formats.values())).pack

    def block(self, arguments: Mapping[str, float]) -> bytes:
        """Return the arguments as the machine code reads them."""
        return self._pack(*self._pick(arguments))

    def __call__(self, arguments: Mapping[str, float]) -> None:
        self._call(self.block(arguments), 0)


def compiled(write: Callable[P, Code]) -> Callable[P, Kernel]:
    """Turn a function that writes code into one that returns it compiled, once for each set of arguments."""

    @lru_cache(512)
    def compile_once(*args: Any, **kwargs: Any) -> Kernel:
        return Kernel(write(*args, **kwargs))

    @lru_cache(512)
    @wraps(write)
    def kernel(*args: Any, **kwargs: Any) -> Kernel:
        with building:
            return compile_once(*args, **kwargs)

    return cast(Callable[P, Kernel], kernel)
