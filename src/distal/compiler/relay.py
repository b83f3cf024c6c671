"""The kernel through which threads share a list of calls without the GIL.

A leader posts the calls on a board, and every thread, the leader too, takes the next until none is left. A helper
that comes late is not waited for.
"""

import ctypes
import sys
from enum import IntEnum
from functools import cache

from distal.compiler.builder import BYTE, INT, Code, Variable
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled


class Board(IntEnum):
    """The places on a board, which is one cache line."""

    #: The calls that are not yet taken, and those that are not yet over.
    LEFT = 0
    OPEN = 1
    #: The kernel's address, where its blocks of arguments end, and the bytes in each.
    KERNEL = 2
    END = 3
    SIZE = 4
    #: Goes up whenever the helpers should return to Python.
    RECALLS = 5


@cache
def give_way() -> int:
    """Return the address of the system's function that lets another thread have the core."""
    function = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined,unused-ignore]
    return int(ctypes.cast(function, ctypes.c_void_p).value or 0)


@compiled
def relay_kernel(cpu: Cpu) -> Code:
    """Lead `count` calls, and return when all are over. With none, help until recalled or idle `patience` times."""
    code = Code(cpu)
    board, count, thread = code.array("board", INT), code.integer("count"), code.integer("thread")
    with code.when(count > 0):
        board[Board.KERNEL], board[Board.SIZE] = code.integer("kernel"), code.integer("size")
        board[Board.END] = code.integer("blocks") + count * code.integer("size")
        (board + Board.OPEN).atomic("xchg", count)
        (board + Board.LEFT).atomic("xchg", count)
    idle = Variable(code.constant(0))
    with code.repeat(
        lambda: (count > 0).choose(
            (board + Board.OPEN).watched() > 0,
            (idle.value < code.integer("patience")) & (board + Board.RECALLS).watched().equals(code.integer("recalls")),
        )
    ):
        ticket = Variable((board + Board.LEFT).watched())
        with code.when(ticket.value > 0):
            ticket.value = (board + Board.LEFT).atomic("sub", code.constant(1))
        # The board is read only with a ticket in hand, which keeps the leader from posting anew.
        with code.when(ticket.value > 0):
            code.jump(board[Board.KERNEL], code.at(board[Board.END] - ticket.value * board[Board.SIZE], BYTE), thread)
            (board + Board.OPEN).atomic("sub", code.constant(1))
            idle.value = code.constant(0)
        with code.when(ticket.value <= 0):
            code.jump(code.integer("give_way"), board, thread)
            idle.value += 1
    return code
