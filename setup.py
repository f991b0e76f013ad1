"""What pyproject.toml cannot say: the C module, and the Makefile's version."""
import pathlib
import re

import setuptools

setuptools.setup(
    version=re.findall(r"^VERSION := (.*)", pathlib.Path("Makefile").read_text(), re.M)[0],
    ext_modules=[setuptools.Extension("metrihost._regions", ["sdk/python/regions.c"],
                                      include_dirs=["sdk/region/include"], libraries=["dl"])])
