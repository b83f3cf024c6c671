"""From written code to a function that Python can call, without the GIL."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, wraps
from operator import itemgetter
from typing import Any, ParamSpec, cast

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from distal.compiler.builder import Code
from distal.compiler.lock import building
from distal.compiler.signals import signals_deferred

P = ParamSpec("P")

_CALL = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)
#: NumPy's C interface fixes an array's address as the first field of its object. `array.ctypes` is far slower.
_DATA, _word = object.__basicsize__, ctypes.c_void_p.from_address


def address(array: NDArray[Any] | None) -> int:
    """Return where an array's first element is; 0 for None."""
    return 0 if array is None else _word(id(array) + _DATA).value or 0


def addresses(**arrays: NDArray[Any] | None) -> dict[str, float]:
    """Return arrays as a kernel's arguments. The caller must hold them for as long as those are used."""
    return {name: address(array) for name, array in arrays.items()}


def aligned(n_bytes: int) -> NDArray[np.uint8]:
    """Return so many bytes, from a cache line's boundary on."""
    memory = np.empty(n_bytes + 64, np.uint8)
    return memory[-address(memory) % 64 :][:n_bytes]


def optimised(code: Code) -> tuple[Any, Any]:
    """Return the module ready for code generation, and the machine to generate it for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu = code.cpu
    machine = llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.model, cpu.features, opt=2, jit=True)
    # The global context is never freed. One of the module's own could be collected before the engine that uses it.
    module = llvm.parse_assembly(code.text())
    module.triple, module.data_layout = cpu.triple, str(machine.target_data)
    # The code is written as it should run. It needs only its variables in registers, and some tidying.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1)))
    return module, machine


class MachineCode:
    """A compiled function of one block of arguments, which has eight bytes for each."""

    def __init__(self, code: Code) -> None:
        # llvmlite notes in Python that LLVM has taken over an object. An exception just before that has it freed twice.
        with signals_deferred():
            self._engine = llvm.create_mcjit_compiler(*optimised(code))
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address("kernel")
        self.run, self._pick = _CALL(self.address), itemgetter(*code.formats)
        self.pack = struct.Struct("".join(code.formats.values())).pack

    def bind(self, arguments: Mapping[str, float]) -> "Call":
        """Return a call with the numbers and addresses that the code asked for by name."""
        return Call(self, self.pack(*self._pick(arguments)))

    def over(self, arguments: Mapping[str, float]) -> Callable[[range], "Call"]:
        """Return the way to a call for each span, whose ends the code asked for as `start` and `stop`."""
        return lambda span: self.bind({**arguments, "start": span.start, "stop": span.stop})

    def __call__(self, arguments: Mapping[str, float]) -> None:
        self.run(self.pack(*self._pick(arguments)), 0)


@dataclass(slots=True)
class Call:
    """Machine code with its arguments."""

    code: MachineCode
    block: bytes
    #: Keeps alive the arrays whose addresses are in the block.
    held: Any = None
    result: NDArray[Any] | None = None

    def __call__(self) -> Any:
        self.code.run(self.block, 0)
        return None if self.result is None else self.result.item()


def compiled(write: Callable[P, Code]) -> Callable[P, MachineCode]:
    """Turn a function that writes code into one that returns it compiled, once for each set of arguments."""

    @lru_cache(512)
    def compile_once(*args: Any, **kwargs: Any) -> MachineCode:
        return MachineCode(write(*args, **kwargs))

    @lru_cache(512)
    @wraps(write)
    def kernel(*args: Any, **kwargs: Any) -> MachineCode:
        with building:
            return compile_once(*args, **kwargs)

    return cast(Callable[P, MachineCode], kernel)
