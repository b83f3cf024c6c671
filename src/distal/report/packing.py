"""Arrays and long lists as short JSON values, which `scripts/data.js` unpacks."""

import zlib
from base64 import b64encode
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike

#: Lists of text up to this long stay plain JSON, in which a text editor finds them.
_MAX_PLAIN_TEXTS = 5000
#: The bits of a float32 that figures keep: its sign, its exponent, and three significant digits.
_ROUGH_BITS, _HALF_A_STEP = 0xFFFF_F000, 0x800


def packed(values: ArrayLike, dtype: str = "int32") -> dict[str, str]:
    """Pack numbers as int32, float32 or float64. All first bytes come first, and so on, since that compresses best."""
    array = np.ascontiguousarray(values, np.dtype(dtype).newbyteorder("<")).ravel()
    planes = array.view(np.uint8).reshape(len(array), array.itemsize).T
    # Numbers seldom repeat in long strings, so looking only for runs is as good, and several times faster.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = b"".join(deflater.compress(plane.tobytes()) + deflater.flush(zlib.Z_BLOCK) for plane in planes)
    return {"packed": dtype, "bytes": b64encode(deflated + deflater.flush()).decode()}


def roughly(values: ArrayLike) -> dict[str, Any]:
    """Pack numbers that are only drawn, or shown to three digits. `divisor` undoes a scaling into float32's range."""
    array = np.asarray(values, np.float64)
    largest = abs(array[np.isfinite(array)]).max(initial=0)
    divisor = 1.0 if 1e-20 < largest < 1e20 or largest < 1e-300 else float(1 / largest)
    bits = np.where(np.isnan(array), np.nan, array * divisor).astype(np.float32).view(np.uint32)
    return packed(((bits + _HALF_A_STEP) & _ROUGH_BITS).view(np.float32), "float32") | {"divisor": divisor}


def packed_texts(texts: list[str] | dict[int, str]) -> Any:
    """Pack a list of text, or text by position, if it is long."""
    if len(texts) <= _MAX_PLAIN_TEXTS:
        return texts
    return {"packed": "json", "bytes": b64encode(zlib.compress(as_json(texts), 3)).decode()}


def as_json(value: Any) -> bytes:
    """Return JSON that can stand in a script element, which nothing in it can end."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).replace(b"<", rb"\u003c")
