"""A host that knows only the Score-P contract: plain_host.py LIBRARY NAME TOKEN...

Prints, as JSON, how much each metric rose while PAGES pages were touched: on the first thread, on
another, and in a forked child.
"""
import concurrent.futures
import ctypes
import json
import mmap
import os
import sys

from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int32, c_int64, c_uint64, c_void_p

PAGES = 3000
PER_THREAD = 0


class Properties(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("description", c_char_p), ("mode", c_int32),
                ("value_type", c_int32), ("base", c_int32), ("exponent", c_int64),
                ("unit", c_char_p)]


class Info(ctypes.Structure):
    _fields_ = [("version", c_int32), ("run_per", c_int32), ("sync", c_int32),
                ("delta_t", c_uint64), ("initialize", CFUNCTYPE(c_int32)),
                ("finalize", CFUNCTYPE(None)),
                ("get_event_info", CFUNCTYPE(POINTER(Properties), c_char_p)),
                ("add_counter", CFUNCTYPE(c_int32, c_char_p)), ("get_current_value", c_void_p),
                ("get_optional_value", CFUNCTYPE(c_bool, c_int32, POINTER(c_uint64))),
                ("rest", c_uint64 * 95)]


def names_of(plugin, token):
    for properties in plugin.get_event_info(token.encode()):
        if not properties.name:
            return
        yield properties.name


def read(plugin, ids):
    value = c_uint64()
    return {name: value.value for name, id in ids.items()
            if id >= 0 and plugin.get_optional_value(id, value)}


def rise(plugin, ids):
    before = read(plugin, ids)
    with mmap.mmap(-1, PAGES * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(PAGES):
            memory[page * mmap.PAGESIZE] = 1
        after = read(plugin, ids)
    return {name.decode(): after[name] - before[name] for name in before}


def inheritable():
    return {fd for fd in range(256)
            if os.path.islink(f"/proc/self/fd/{fd}") and os.get_inheritable(fd)}


def main(library, name, *tokens):
    inherited = inheritable()
    entry = ctypes.CDLL(library)[f"SCOREP_MetricPlugin_{name}_get_info"]
    entry.restype = Info
    plugin = entry()
    assert plugin.initialize() == 0
    names = [name for token in tokens for name in names_of(plugin, token)]

    def add():
        return {name: plugin.add_counter(name) for name in names}

    ids = add()
    own_ids = add if plugin.run_per == PER_THREAD else lambda: ids
    with concurrent.futures.ThreadPoolExecutor() as pool:
        result = {"thread": pool.submit(lambda: rise(plugin, own_ids())).result()}

    reader, writer = os.pipe()
    if os.fork() == 0:
        os.write(writer, json.dumps(rise(plugin, own_ids())).encode())
        plugin.finalize()
        os._exit(0)
    os.close(writer)
    result["child"] = json.loads(os.read(reader, 65536))
    os.wait()

    result["first"] = rise(plugin, ids)
    result["leaked"] = sorted(inheritable() - inherited)
    plugin.finalize()
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
