"""Map the top-level folders into the package, and install the entry point that makes ParlAI find them."""

from pathlib import Path

from setuptools import find_namespace_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = {"parlai_kg": "parlai_kg", **{f"parlai_kg.{name}": name for name in ("agents", "tasks", "zoo")}}


class BuildWithHook(build_py):
    """Put a .start file (PEP 829) at the root of the wheel, editable or not."""

    def run(self) -> None:
        super().run()
        root = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        Path(root, "parlai_kg.start").write_text("parlai_kg.hook:install\n")


def packages(name: str, folder: str) -> list[str]:
    return [name, *(f"{name}.{inner}" for inner in find_namespace_packages(folder, exclude=["*__pycache__"]))]


setup(
    package_dir=FOLDERS,
    packages=[package for name, folder in FOLDERS.items() for package in packages(name, folder)],
    package_data={"": ["*"]},
    cmdclass={"build_py": BuildWithHook},
)
