"""libmixtrain.so through ctypes: the structs and functions of include/mixtrain.h that the package uses."""

import ctypes
import functools
import os
import re
from ctypes import CFUNCTYPE, POINTER, c_char, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

from mixtrain._errors import BY_STATUS, BadInputError, Error

MESSAGE_BYTES = 2048
EVENT_NOTICE, EVENT_STEP, EVENT_VALIDATION = range(3)
TO_TRAIN, TO_EVALUATE = range(2)
# The library's other libraries, and their packages on Debian and Ubuntu.
SYSTEM_PACKAGES = {"libjansson": "libjansson4", "libdeflate": "libdeflate0", "libcsv": "libcsv3"}
# Those that it needs only if it was built with them, by the names of their files.
IMAGE_PACKAGES = {
    "libpng16.so": "libpng16-16",
    "libjpeg.so.62": "libjpeg62-turbo",
    "libjpeg.so.8": "libjpeg-turbo8",
}


class CError(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", c_char * MESSAGE_BYTES))


class CNamedArray(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
    )


class CFigure(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_double))


class CFigures(ctypes.Structure):
    _fields_ = (("items", POINTER(CFigure)), ("count", c_size_t))

    def as_dict(self) -> dict[str, float]:
        return {figure.name.decode(): figure.value for figure in self.items[: self.count]}


class CEvent(ctypes.Structure):
    _fields_ = (("kind", c_int), ("text", c_char_p), ("figures", CFigures))


Listener = CFUNCTYPE(None, c_void_p, POINTER(CEvent))
SampleSource = CFUNCTYPE(c_int, c_void_p, c_int64, c_void_p, POINTER(CError))
Handle, NewHandle = c_void_p, POINTER(c_void_p)

# The functions that return a status, with their arguments before the last, which is the mt_error.
FALLIBLE: dict[str, tuple[type, ...]] = {
    "mt_settings_create": (NewHandle,),
    "mt_settings_load": (Handle, c_char_p),
    "mt_settings_set": (Handle, c_char_p, c_char_p),
    "mt_settings_set_arrays": (Handle, c_char_p, Handle),
    "mt_settings_set_source": (Handle, c_char_p, c_int64, SampleSource, c_void_p),
    "mt_arrays_create": (NewHandle,),
    "mt_arrays_set": (Handle, c_char_p, c_int, c_int32, POINTER(c_int64), c_void_p),
    "mt_run_open": (NewHandle, Handle, c_int, Listener, c_void_p),
    "mt_run_step": (Handle,),
    "mt_run_evaluate": (Handle, POINTER(CFigures)),
    "mt_predictor_open": (NewHandle, c_char_p, c_int64, Handle, Listener, c_void_p),
    "mt_predictor_run_from": (Handle, Handle, c_int64, NewHandle, POINTER(c_int64)),
    "mt_predictor_set_first_number": (Handle, c_int64),
}
# The other functions: the result, and then the arguments.
INFALLIBLE: dict[str, tuple[type | None, ...]] = {
    "mt_version": (c_char_p,),
    "mt_settings_destroy": (None, Handle),
    "mt_arrays_destroy": (None, Handle),
    "mt_arrays_count": (c_int64, Handle),
    "mt_arrays_at": (POINTER(CNamedArray), Handle, c_int64),
    "mt_run_close": (None, Handle),
    "mt_run_stop": (None, Handle),
    "mt_run_steps_done": (c_int64, Handle),
    "mt_run_steps_left": (c_int64, Handle),
    "mt_predictor_close": (None, Handle),
}


def explain_loading(path: Path, problem: OSError) -> str:
    if not path.exists():
        return f"{path} is missing: install the package with pip, or set MIXTRAIN_LIBRARY to a libmixtrain.so"
    if any(f"{name}.so" in str(problem) for name in SYSTEM_PACKAGES):
        return (
            f"{problem}. mixtrain needs Jansson, libdeflate and libcsv. "
            f"On Debian or Ubuntu: apt-get install {' '.join(SYSTEM_PACKAGES.values())}"
        )
    for file, package in IMAGE_PACKAGES.items():
        if file in str(problem):
            return f"{problem}. It reads images. On Debian or Ubuntu: apt-get install {package}"
    return f"{problem}. If it was built on another system, install mixtrain from its sources on this one"


@functools.cache
def library() -> ctypes.CDLL:
    """Return the library. Its calls release the GIL."""
    path = Path(os.environ.get("MIXTRAIN_LIBRARY") or Path(__file__).with_name("libmixtrain.so")).absolute()
    signatures = {name: (c_int, *types, POINTER(CError)) for name, types in FALLIBLE.items()}
    try:
        loaded = ctypes.CDLL(str(path))
        for name, (result, *arguments) in (signatures | INFALLIBLE).items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, arguments
    except OSError as problem:
        raise ImportError(explain_loading(path, problem)) from None
    except AttributeError as problem:
        raise ImportError(f"{problem}: give a libmixtrain.so that is as new as this package") from None
    return loaded


def decoded(text: bytes) -> str:
    """Return a message of the library. It takes the values of mt_settings_set for a command line's."""
    return re.sub(r"\bcommand line(?=: |\))", "keyword arguments", text.decode(errors="backslashreplace"))


def c_string(text: str, what: str) -> bytes:
    if "\0" in text:
        raise BadInputError(f"{what} holds a NUL character, where the library would take it to end")
    return os.fsencode(text)


def call(name: str, *arguments: object) -> None:
    """Call one of FALLIBLE, and raise its failure."""
    error = CError()
    if status := getattr(library(), name)(*arguments, error):
        raise BY_STATUS.get(status, Error)(decoded(error.message))


def version() -> str:
    """Return the library's version, such as "0.2.0"."""
    return str(library().mt_version().decode())
