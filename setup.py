"""After the C core, makes the tables' images and the viewer's lists. The rest of the build is in pyproject.toml."""

import os
import subprocess
import sys

from setuptools import setup
from setuptools.command.build_ext import build_ext

CORE = "gpuisa.engine._core"
BUILDERS = {
    "gpuisa.isa.build_images": "the tables' images were not built; listings will start more slowly",
    "gpuisa.reference.build_contents": "the viewer's lists were not stored; its first pages will come more slowly",
}


class BuildWithImages(build_ext):
    def run(self):
        super().run()
        if not os.path.exists(self.get_ext_fullpath(CORE)):
            return  # only the core reads images
        root = os.path.abspath("src" if self.inplace else self.build_lib)
        # Like the core, these only add speed, so the package is still whole if they cannot be built.
        for builder, loss in BUILDERS.items():
            if subprocess.run([sys.executable, "-B", "-m", builder], cwd=root, check=False).returncode:
                self.warn(loss)


setup(cmdclass={"build_ext": BuildWithImages})
