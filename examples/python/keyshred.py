"""keyshred for Python, over the C API. Copy this file into your project."""

import ctypes
from collections import namedtuple
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p

_lib = ctypes.CDLL("libkeyshred.so.0")
for _name, _result, *_arguments in [
    ("error_code", c_int, c_void_p),
    ("error_message", c_char_p, c_void_p),
    ("buffer_data", c_void_p, c_void_p),
    ("buffer_size", c_size_t, c_void_p),
    ("case_id", c_char_p, c_void_p),
    ("case_state", c_char_p, c_void_p),
    ("case_detail", c_char_p, c_void_p),
    ("client_new", c_void_p, c_void_p, c_void_p),
    ("erasures_new", c_void_p, c_void_p, c_void_p),
    ("encrypt", c_void_p, c_void_p, c_void_p, c_char_p, c_char_p, c_size_t,
     c_char_p, c_size_t, c_int, c_void_p),
    ("decrypt", c_void_p, c_void_p, c_char_p, c_size_t, c_char_p, c_size_t, c_void_p),
    ("erase", c_void_p, c_void_p, c_void_p, c_uint32, c_void_p),
    ("await", c_void_p, c_void_p, c_char_p, c_uint32, c_void_p),
    ("get_receipt", c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    ("verify_receipt", c_void_p, c_char_p, c_size_t, c_char_p, c_void_p, c_char_p,
     c_uint32, c_void_p),
    *[(f"{kind}_free", None, c_void_p)
      for kind in ("error", "buffer", "case", "client", "erasures")],
]:
    _function = getattr(_lib, "keyshred_" + _name)
    _function.restype, _function.argtypes = _result, _arguments

Case = namedtuple("Case", "id state detail")


class Error(Exception):
    """`code` is a KEYSHRED_ code of keyshred.h."""

class Erased(Error): pass
class Frozen(Error): pass
class Tampered(Error): pass
class Unreachable(Error): pass
class UnknownKey(Error): pass

_ERRORS = {3: Erased, 4: Frozen, 5: Tampered, 6: Unreachable, 7: UnknownKey}


class _Subject(ctypes.Structure):
    _fields_ = [("id", c_char_p), ("id_size", c_size_t),
                ("tenant", c_char_p), ("tenant_size", c_size_t),
                ("kind", c_char_p), ("kind_size", c_size_t)]


def _subject(subject, tenant):
    subject, tenant = subject.encode(), tenant.encode()
    return byref(_Subject(subject, len(subject), tenant, len(tenant)))


def _c_string(text):
    if "\0" in text:
        raise ValueError("C would cut this text short at its zero byte")
    return text.encode()


def _check(error):
    if error:
        code = _lib.keyshred_error_code(error)
        message = _lib.keyshred_error_message(error).decode(errors="replace")
        _lib.keyshred_error_free(error)
        exception = _ERRORS.get(code, Error)(message)
        exception.code = code
        raise exception


def _take_bytes(buffer):
    try:
        return ctypes.string_at(_lib.keyshred_buffer_data(buffer),
                                _lib.keyshred_buffer_size(buffer))
    finally:
        _lib.keyshred_buffer_free(buffer)


def _take_case(case):
    try:
        return Case(*(getattr(_lib, "keyshred_case_" + field)(case).decode()
                      for field in Case._fields))
    finally:
        _lib.keyshred_case_free(case)


class _Handle:
    """Threads may share one. Close it once they are done, or use `with`."""

    def __init__(self, **options):
        words = [_c_string(word) for pair in options.items() for word in pair]
        self._handle = c_void_p()
        _check(self._new((c_char_p * (len(words) + 1))(*words), byref(self._handle)))

    def close(self):
        handle, self._handle = self._handle, None
        self._free(handle)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Client(_Handle):
    """Options are text, as in Client(address="vault.internal:7443", timeout="2s")."""

    _new, _free = _lib.keyshred_client_new, _lib.keyshred_client_free

    def encrypt(self, subject, plaintext, context=b"", *, category="default",
                tenant="default", text=False):
        out = c_void_p()
        _check(_lib.keyshred_encrypt(
            self._handle, _subject(subject, tenant), _c_string(category), plaintext,
            len(plaintext), context, len(context), bool(text), byref(out)))
        return _take_bytes(out)

    def decrypt(self, ciphertext, context=b""):
        out = c_void_p()
        _check(_lib.keyshred_decrypt(self._handle, ciphertext, len(ciphertext),
                                     context, len(context), byref(out)))
        return _take_bytes(out)


class Erasures(_Handle):
    _new, _free = _lib.keyshred_erasures_new, _lib.keyshred_erasures_free

    def erase(self, subject, *, tenant="default"):
        out = c_void_p()
        _check(_lib.keyshred_erase(self._handle, _subject(subject, tenant), 0, byref(out)))
        return _take_case(out)

    def wait(self, case_id, seconds=300):
        out = c_void_p()
        _check(getattr(_lib, "keyshred_await")(
            self._handle, _c_string(case_id), int(seconds * 1000), byref(out)))
        return _take_case(out)

    def receipt(self, case_id):
        """Returns the receipt, and the salt that ties it to its subject."""
        receipt, salt = c_void_p(), c_void_p()
        _check(_lib.keyshred_get_receipt(self._handle, _c_string(case_id),
                                         byref(receipt), byref(salt)))
        return _take_bytes(receipt), _take_bytes(salt).decode()


def verify_receipt(receipt, verifier_key, subject, salt, *, tenant="default"):
    """Raises Tampered unless the receipt shows a VERIFIED erasure of the subject."""
    _check(_lib.keyshred_verify_receipt(
        receipt, len(receipt), _c_string(verifier_key), _subject(subject, tenant),
        _c_string(salt), 0, None))
