"""A script for the user's Python: make a virtual environment that has all its packages and commands.

pip and uv install into the new one. They leave alone what they find in the old.
"""

import glob
import os
import shlex
import site
import sys
import sysconfig
import venv


def main(folder: str) -> None:
    is_virtual = sys.prefix != sys.base_prefix
    venv.EnvBuilder(system_site_packages=not is_virtual, symlinks=True).create(folder)
    theirs = site.getsitepackages() if is_virtual else []
    if site.ENABLE_USER_SITE:
        theirs.append(site.getusersitepackages())
    packages = glob.glob(glob.escape(folder) + "/lib/*/site-packages")[0]
    with open(f"{packages}/zzz_extends.pth", "w") as file:  # Of such files, it is read last.
        file.writelines(f"import site; site.addsitedir({path!a})\n" for path in theirs)
    for place in (sysconfig.get_path("scripts"), os.path.dirname(sys.executable)):
        for script in filter(_is_for_this_python, glob.glob(glob.escape(place) + "/*")):
            _wrap(script, folder)


def _is_for_this_python(script: str) -> bool:
    """An installer names it on the first line or, if its path is long, on the second."""
    if not (os.path.isfile(script) and os.access(script, os.R_OK | os.X_OK)):
        return False
    with open(script, "rb") as file:
        start = file.readline(2000) + file.readline(2000)
    return start.startswith(b"#!") and os.fsencode(os.path.dirname(sys.executable) + "/python") in start


def _wrap(script: str, folder: str) -> None:
    wrapper = f"{folder}/bin/{os.path.basename(script)}"
    if not os.path.lexists(wrapper):
        with open(wrapper, "wb") as file:
            words = f"{shlex.quote(folder + '/bin/python')} {shlex.quote(script)}"
            file.write(os.fsencode(f'#!/bin/sh\nexec {words} "$@"\n'))
        os.chmod(wrapper, 0o755)


if __name__ == "__main__":
    main(sys.argv[1])
