"""Makes a tarball or a wheel that needs only glibc 2.28.

usage: bundle.py BUILD tarball|wheel

The libraries that it bundles get new sonames and symbols, so that they neither take the place of a host
program's own copies, nor give way to them.
"""
import json
import os
import platform
import re
import shutil
import sys
import tempfile
from pathlib import Path

from wheels import VERSION, info_folder, pack, run, write

NEWEST_GLIBC = 28
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so|ld-linux")
LAPACK = "liblapack.so.3"  # loaded by this name
KEEPS_SYMBOLS = re.compile(r"lib(lapack|blas)\.")  # as they are looked up by name
LINKED_IN = ["libunistring-dev", "librandom123-dev"]


def private_name(soname: str) -> str:
    return soname.replace(".so", "-troupe.so", 1)


def check_glibc(path: Path) -> None:
    versions = [int(minor) for minor in re.findall(r"\bGLIBC_2\.(\d+)", run("objdump", "-p", path))]
    if max(versions, default=0) > NEWEST_GLIBC:
        sys.exit(f"{path} needs glibc 2.{max(versions)}; add an older build to api/package/environment.yml")


def needs_of(path: Path) -> list[str]:
    names = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", path))
    return [name for name in names if not GLIBC.match(name)]


def symbols_of(path: Path) -> set[str]:
    rows = [line.split() for line in run("nm", "-D", "--defined-only", path).splitlines()]
    linkers = {"_init", "_fini", "_end", "_edata", "__bss_start"}
    return {name.split("@")[0] for _, kind, name in rows if kind != "A"} - linkers


def find_libraries(programs: list[Path], environment: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    wanted = [LAPACK, *(name for program in programs for name in needs_of(program))]
    while wanted:
        if (name := wanted.pop()) not in found:
            path = environment / "lib" / name
            if not path.exists():
                path = Path(run("cc", f"-print-file-name={name}").strip())
            found[name] = path.resolve()
            wanted += needs_of(found[name])
    return found


def copy_debian_licence(package: str, folder: Path) -> str:
    text = write(folder / package / "copyright", Path("/usr/share/doc", package, "copyright").read_text())
    for name in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text.read_text()):
        shutil.copy(name, text.parent)
    return f"{package} {run('dpkg-query', '-W', '-f', '${Version}', package)}, from Debian"


def copy_licence(library: Path, environment: Path, folder: Path) -> str:
    """Returns where the library came from."""
    if not library.is_relative_to(environment):
        return copy_debian_licence(run("dpkg-query", "-S", f"*/{library.parent.name}/{library.name}")
                                   .split(":")[0], folder)
    packages = (json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json"))
    package = next(each for each in packages if str(library.relative_to(environment)) in each["files"])
    texts = [*Path(package["extracted_package_dir"]).glob("info/licenses/*"),
             *(environment / name for name in package["files"] if name.startswith("share/licenses/"))]
    if "GPL-3" in package["license"]:
        texts.append(Path("/usr/share/common-licenses/GPL-3"))
    if not texts:
        sys.exit(f"the package {package['name']} has no licence to copy")
    for text in texts:
        write(folder / package["name"] / text.name, text.read_text())
    return f"{package['name']} {package['version']} ({package['build']}), from conda-forge"


def bundle(programs: dict[Path, Path], environment: Path, folder: Path, licences: Path) -> None:
    """Copies each program from its value to its key, and what they need into `folder`."""
    libraries = find_libraries(list(programs.values()), environment)
    copies = {folder / (name if name == LAPACK else private_name(name)): name for name in libraries}
    symbols = {symbol for name, path in libraries.items() if not KEEPS_SYMBOLS.match(name)
               for symbol in symbols_of(path)}
    folder.mkdir()
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{symbol} tr_{symbol}\n" for symbol in sorted(symbols))
        renames.flush()
        for copy, source in (programs | {copy: libraries[name] for copy, name in copies.items()}).items():
            check_glibc(source)
            run("strip", "--strip-unneeded", "-o", copy, source)
            edits = [["--rename-dynamic-symbols", renames.name],
                     ["--set-rpath", f"$ORIGIN/{os.path.relpath(folder, copy.parent)}"]]
            for name in needs_of(source):
                edits[1] += ["--replace-needed", name, private_name(name)]
            if copy in copies:
                edits.append(["--set-soname", private_name(copies[copy])])
            for edit in edits:
                run(environment / "bin/patchelf", *edit, copy)
    origins = {copy_licence(path, environment, licences) for path in libraries.values()}
    origins |= {copy_debian_licence(package, licences) for package in LINKED_IN}
    write(licences / "README", "These are bundled, with only their names changed. Each distribution has "
          "their sources.\n\n" + "".join(f"{origin}\n" for origin in sorted(origins)))


def main(build: Path, kind: str, stage: Path) -> None:
    linked, environment, packages = build / "api/package", build / "portable/environment", build / "packages"
    packages.mkdir(exist_ok=True)
    if kind == "tarball":
        run("cmake", "--install", build, "--prefix", stage)
        programs = {stage / "lib/libtensorflow.so.2": linked / "portable_library",
                    stage / "bin/troupe": linked / "portable_command"}
        bundle(programs, environment, stage / "lib/troupe", stage / "share/doc/troupe/licenses")
        run("tar", "-C", stage, "--owner=0", "--group=0", "-czf",
            packages / f"troupe-{VERSION}-linux-{platform.machine()}.tar.gz", *sorted(os.listdir(stage)))
    else:
        run("cmake", "--install", build, "--prefix", stage, "--component", "python")
        programs = {stage / "troupe/lib/native.abi3.so": linked / "portable_python",
                    stage / "troupe/bin/troupe": linked / "portable_command"}
        bundle(programs, environment, stage / "troupe/lib/bundled", info_folder(stage) / "licenses")
        pack(stage, f"manylinux_2_{NEWEST_GLIBC}", packages)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(scratch))
