"""Makes wheels. It is also the backend that pip calls, which builds one for this machine's libraries."""
import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"project\(troupe VERSION ([\d.]+)", (ROOT / "CMakeLists.txt").read_text())[0]

# It finds the package without importing it, and so without NumPy's start-up.
LAUNCHER = """#!python
import importlib.util, os, signal, sys
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
command = os.path.join(os.path.dirname(importlib.util.find_spec("troupe").origin), "bin", "troupe")
os.execv(command, ["troupe", *sys.argv[1:]])
"""


def run(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True)


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def info_folder(stage: Path) -> Path:
    return stage / f"troupe-{VERSION}.dist-info"


def metadata() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", "Name: troupe", f"Version: {VERSION}",
             f"Summary: {project['description']}", f"Requires-Python: {project['requires-python']}",
             *(f"Requires-Dist: {name}" for name in project["dependencies"]),
             "Description-Content-Type: text/markdown", "", (ROOT / project["readme"]).read_text()]
    return "\n".join(lines)


def pack(stage: Path, system: str, folder: Path) -> str:
    """Packs a folder that the component `python` was installed into. Returns the wheel's name."""
    tag, info = f"cp311-abi3-{system}_{platform.machine()}", info_folder(stage)
    write(stage / f"troupe-{VERSION}.data/scripts/troupe", LAUNCHER).chmod(0o755)
    write(info / "licenses/LICENSE", (ROOT / "LICENSE").read_text())
    write(info / "METADATA", metadata())
    write(info / "WHEEL", f"Wheel-Version: 1.0\nGenerator: troupe\nRoot-Is-Purelib: false\nTag: {tag}\n")
    files = sorted(path for path in stage.rglob("*") if path.is_file())
    record = ""
    for path in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).decode().rstrip("=")
        record += f"{path.relative_to(stage)},sha256={digest},{path.stat().st_size}\n"
    files.append(write(info / "RECORD", f"{record}{info.name}/RECORD,,\n"))
    name = f"troupe-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in files:
            wheel.write(path, path.relative_to(stage))
    return name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        build, stage = Path(scratch, "build"), Path(scratch, "stage")
        steps: list[list[object]] = [
            ["-S", ROOT, "-B", build, "-G", "Ninja", "-DTROUPE_PYTHON=ON", "-DTROUPE_TESTS=OFF",
             "-DTROUPE_WERROR=OFF", f"-DPython_EXECUTABLE={sys.executable}"],
            ["--build", build, "--parallel", len(os.sched_getaffinity(0)), "--target", "troupe_python"],
            ["--install", build, "--component", "python", "--strip", "--prefix", stage]]
        for step in steps:
            subprocess.check_call(["cmake", *map(str, step)])
        return pack(stage, "linux", Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The last commit, with the metadata."""
    name = f"troupe-{VERSION}"
    with tempfile.TemporaryDirectory() as scratch:
        info = write(Path(scratch, "PKG-INFO"), metadata())
        run("git", "-C", ROOT, "archive", f"--prefix={name}/", f"--add-file={info}", "-o",
            Path(sdist_directory, f"{name}.tar.gz").resolve(), "HEAD")
    return f"{name}.tar.gz"
