"""What would silently emit the wrong code raises, and an interrupted compile leaves the process sound."""

import gc
import signal

import llvmlite.binding as llvm
import numpy as np
import pytest

from distal.compiler.builder import DOUBLE, I32, INT, Code
from distal.compiler.cpu import host
from distal.compiler.jit import MachineCode, addresses


@pytest.mark.parametrize(
    "mistake",
    [
        lambda code, a, b: 1 if a < b else 0,
        lambda code, a, b: min(a, b),
        lambda code, a, b: a == b,
        lambda code, a, b: a != b,
        lambda code, a, b: a * 0.5,
        lambda code, a, b: a / b,
        lambda code, a, b: code.array("out", DOUBLE).store(a),
        lambda code, a, b: code.array("out", I32).store(a),
    ],
)
def test_python_that_would_not_mean_what_it_says_raises(mistake):
    code = Code(host())
    with pytest.raises(TypeError):
        mistake(code, code.integer("a"), code.integer("b"))


def widening():
    code = Code(host())
    code.array("wide", INT)[0] = code.array("narrow", I32)[0].to(INT)
    code.array("wide", INT)[1] = (code.counting(8) >= 0).mask()
    return code


def widened_by(machine_code):
    wide, narrow = np.zeros(2, np.int64), np.array([-1], np.int32)
    machine_code(addresses(wide=wide, narrow=narrow))
    return wide.tolist()


def test_an_integer_keeps_its_sign_when_widened_and_a_mask_has_none():
    assert widened_by(MachineCode(widening())) == [-1, 255]


def test_ctrl_c_waits_until_llvm_has_finished_with_its_objects(monkeypatch):
    create, steps = llvm.create_mcjit_compiler, []

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")
        return create(*arguments)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(llvm, "create_mcjit_compiler", interrupted)
            with pytest.raises(KeyboardInterrupt):
                MachineCode(widening())
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    gc.collect()
    assert steps == ["went on"]
    assert widened_by(MachineCode(widening())) == [-1, 255]
