"""Run the tests on a Windows build of Python, under Wine, on Linux.

    python scripts/wine_tests.py [pytest arguments]

The first run installs Python and the locked dependencies into the user's cache folder. Every run copies the
checkout there and installs it, so edits made meanwhile do not reach the tests. Give paths relative to the
checkout's root. Where the system allows it, Wine gets a network with nothing in it but loopback.

Python, the code and the temporary files all belong to a user whose name has Chinese characters and a space.
The code page is 1252, which cannot spell that name. With LC_ALL=zh_CN.UTF-8, if that locale is installed,
it is 936, as on the mainland.
"""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crossquote-wine"
USER = "张 三"
DRIVE = CACHE / "prefix" / "drive_c"
PYTHON = DRIVE / "users" / USER / "python"
VENV = DRIVE / "users" / USER / "venv"
PACKAGES = VENV / "Lib" / "site-packages"
COPY = DRIVE / "users" / USER / "crossquote"
PYTHON_VERSION = "3.11"  # with 3.12, importing pandas calls a function that Wine 8 lacks
# On Windows akshare uses mini-racer, whose V8 reserves memory in a way that Wine 8 lacks. This is Linux's.
OLDER_V8 = b"py-mini-racer==0.6.0\n"
# .NET, the browser, a debugger that a crashed program would wait for, and entries in the desktop's menu.
SWITCHED_OFF = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe"

PROGRAMS = {
    "wine": "apt-get install --no-install-recommends wine wine64",
    "x86_64-w64-mingw32-gcc": "apt-get install --no-install-recommends gcc-mingw-w64-x86-64-win32",
    "git": "apt-get install git",
    "micromamba": "follow the installation page of Mamba's manual",
    "uv": "pip install uv",
}

# Rust extensions, such as pydantic's, take random bytes from a library that Wine 8 lacks.
BCRYPTPRIMITIVES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return SystemFunction036(data, size);
}
"""

# Wine 8 refuses these socket options, which redis-py sets if Python has them. Python runs this at its start.
NO_KEEPALIVE_TIMES = "import _socket; del _socket.TCP_KEEPIDLE, _socket.TCP_KEEPINTVL, _socket.TCP_KEEPCNT\n"


def windows_path(path: Path) -> str:
    name = f"C:/{path.relative_to(DRIVE)}" if path.is_relative_to(DRIVE) else f"Z:{path}"
    return name.replace("/", "\\")


def wine_environment() -> dict[str, str]:
    samples = Path(os.environ.get("CROSSQUOTE_SAMPLES") or ROOT.parent / "shared" / "vendors" / "samples")
    kept = {name: os.environ[name] for name in ("HOME", "PATH", "LC_ALL", "LOCPATH") if name in os.environ}
    return {
        "LC_ALL": "C.UTF-8",
        **kept,
        "USER": USER,
        "WINEPREFIX": str(DRIVE.parent),
        "WINEDEBUG": "-all",
        # numpy needs Microsoft's C runtime, which Python brings.
        "WINEDLLOVERRIDES": f"{SWITCHED_OFF}=;ucrtbase=n,b",
        "WINEPATH": f"{windows_path(PYTHON)};{windows_path(PYTHON / 'Library' / 'bin')}",
        "CROSSQUOTE_SAMPLES": windows_path(samples.resolve()),
        "WINE_HOST_REDIS": shutil.which("redis-server") or shutil.which("valkey-server") or "",
    }


def wine(*arguments: str, folder: Path = CACHE) -> int:
    """Run a Windows program, then end all that it left running, and return its exit status."""
    environment = wine_environment()
    command = [str(ROOT / ".ci" / "offline"), "wine", *arguments]
    # Pipes, because Python under Wine cannot open its streams on a file.
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        subprocess.Popen(command, cwd=folder, env=environment, **pipes) as program,
        subprocess.Popen(["cat"], stdin=program.stdout),
    ):
        try:
            return program.wait()
        finally:
            # Wine's server opens the sockets, so one that stayed would lend its network to the next run.
            subprocess.run(["wineserver", "--kill"], env=environment)
            subprocess.run(["wineserver", "--wait"], env=environment)


def python(*arguments: str) -> int:
    return wine(windows_path(VENV / "Scripts" / "python.exe"), *arguments, folder=COPY)


def set_up_windows() -> None:
    done = DRIVE.parent / f"has-python-{PYTHON_VERSION}"
    if done.exists():
        return
    print(f"Setting up Wine and Python in {CACHE}. This is done once.", flush=True)
    shutil.rmtree(DRIVE.parent, ignore_errors=True)
    if wine("winecfg", "-v", "win10"):
        sys.exit("Wine could not make its prefix. Is its 64-bit part (Debian's wine64) installed?")
    # Every stat asks this service, which makes imports far slower. The tests that need it start it.
    service = r"HKLM\System\CurrentControlSet\Services\MountMgr"
    wine("reg", "add", service, "/v", "Start", "/t", "REG_DWORD", "/d", "3", "/f")
    library = DRIVE / "windows" / "system32" / "bcryptprimitives.dll"
    if not library.exists():
        compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-x", "c", "-", "-o", library, "-ladvapi32"]
        subprocess.run(compiler, input=BCRYPTPRIMITIVES, text=True, check=True)
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON, "--platform", "win-64"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *channel, f"python={PYTHON_VERSION}"], check=True)
    # pip lands there, as on Linux, and Windows cannot tell that folder from Lib.
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)
    # As for most users, python.exe is then a launcher, and the interpreter is its child.
    base = windows_path(PYTHON / "python.exe")
    if wine(base, "-m", "venv", "--without-pip", windows_path(VENV)):
        sys.exit("Python does not run under this Wine. Its message is above.")
    done.touch()


def copy_checkout() -> None:
    """Make the copy equal to the checkout. Unchanged files stay, so that their bytecode is reused."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    names = {Path(name) for name in listed if (ROOT / name).is_file()}
    for file in sorted(COPY.rglob("*"), reverse=True):
        name = file.relative_to(COPY)
        if file.is_file() and name not in names and not {"__pycache__", ".pytest_cache"} & set(name.parts):
            file.unlink()
        elif file.is_dir() and not any(file.iterdir()):
            file.rmdir()  # an empty egg-info would hide the installed version
    for name in names:
        if not ((COPY / name).exists() and filecmp.cmp(ROOT / name, COPY / name)):
            (COPY / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, COPY / name)


def install() -> None:
    """Install the copy and its locked dependencies."""
    # peewee has no wheel. NO_SQLITE builds it without C, which the user's own uv cache must not keep.
    options = {"cwd": COPY, "env": os.environ | {"NO_SQLITE": "1", "UV_CACHE_DIR": str(CACHE / "uv")}}
    uv = ["uv", "--quiet", "--no-python-downloads"]
    export = ["export", "--frozen", "--all-extras", "--no-dev", "--no-editable", "--python", sys.executable]
    leaving_out = ["--no-emit-package", "mini-racer", "--no-emit-package", "py-mini-racer"]
    locked = subprocess.check_output([*uv, *export, *leaving_out], **options) + OLDER_V8
    sync = ["pip", "sync", "-", "--python", sys.executable, "--target", PACKAGES]
    platform = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION]
    subprocess.run([*uv, *sync, *platform], input=locked, check=True, **options)
    (PACKAGES / "sitecustomize.py").write_text(NO_KEEPALIVE_TIMES, encoding="ascii")
    # A first import compiles the library, which could take longer than a test lets a worker start.
    imported = PACKAGES / "imported-for.txt"
    if not (imported.exists() and imported.read_bytes() == locked):
        if python("-c", "import akshare, baostock, yfinance"):
            sys.exit("The vendors' libraries do not load under this Wine. The message is above.")
        imported.write_bytes(locked)


def main() -> int:
    if sys.platform != "linux":
        sys.exit("This script is for Linux. On Windows itself, run `python -m pytest`.")
    if missing := [f"  {name}: {how}" for name, how in PROGRAMS.items() if not shutil.which(name)]:
        sys.exit("\n".join(["These programs are not on PATH. To install them on Debian:", *missing]))
    import fcntl

    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another run is using {CACHE}. Wait for it to end.")
        try:
            set_up_windows()
            copy_checkout()
            install()
        except subprocess.CalledProcessError as error:
            sys.exit(f"The set-up stopped, because {error.cmd[0]} failed. Its message is above.")
        return python("-m", "pytest", *sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
