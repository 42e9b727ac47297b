# SPDX-License-Identifier: GPL-3.0-or-later
"""Keep the bytecode of zipped modules. Otherwise an emulated guest spends most of each Ansible task compiling."""

import _imp
import marshal
import os
import zipimport
from importlib.util import source_hash

compile_source = vars(zipimport)["_compile_source"]


def compile_once(pathname: str, source: bytes) -> object:
    cached = f"/var/tmp/bytecode-{os.geteuid()}-{source_hash(source).hex()}"
    try:
        with open(cached, "rb") as file:
            code = marshal.loads(file.read())
        vars(_imp)["_fix_co_filename"](code, pathname)
    except (OSError, EOFError, ValueError):
        code = compile_source(pathname, source)
        try:  # importing contextlib would slow every start of Python
            with open(cached, "wb") as file:
                marshal.dump(code, file)
        except OSError:
            pass
    return code


vars(zipimport)["_compile_source"] = compile_once
