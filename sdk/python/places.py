"""places.py PREFIX LIBDIR: prints what build.mk needs, or nothing if this Python cannot serve."""
import os
import site
import sys
import sysconfig


def package_folder(prefix: str, libdir: str) -> str:
    """Relative to the prefix: one that this Python searches, if there is such a one."""
    for folder in site.getsitepackages() + [site.getusersitepackages()]:
        relative = os.path.relpath(folder, os.path.expanduser(prefix) or "/")
        if relative.startswith("lib"):
            return relative
    return f"{libdir}/python{sysconfig.get_python_version()}/site-packages"


headers = sysconfig.get_config_var("INCLUDEPY")
if sys.version_info >= (3, 9) and os.path.exists(f"{headers}/Python.h"):
    print(package_folder(*sys.argv[1:]), headers, sysconfig.get_config_var("EXT_SUFFIX"))
