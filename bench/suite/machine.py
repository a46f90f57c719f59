"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

from lxml import etree

from .session import ROOT


def _output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True, env={**os.environ, "LC_ALL": "C"}).strip()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def describe(seed: int) -> str:
    cpu = dict(re.findall(r"^\s*([^:\n]+):[ \t]+(.*)$", _output("lscpu"), re.MULTILINE))
    model = f" (family {cpu['CPU family']}, model {cpu['Model']})" if "CPU family" in cpu else ""
    vectors = [name for name in ["avx2", "avx512bw", "asimd"] if name in cpu.get("Flags", "").split()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = {name: _output("pkg-config", "--modversion", name) for name in ["pugixml", "RapidJSON", "libxml-2.0"]}
    [quamina] = re.findall(r'name = "quamina"\nversion = "(.*)"', Path(ROOT, "Cargo.lock").read_text())
    facts = {
        "CPU": f"{cpu.get('Model name', platform.machine())}{model}, with {', '.join(vectors) or 'no wide vectors'}",
        "Cores": f"{cores()}{', in a virtual machine' if 'Hypervisor vendor' in cpu else ''}",
        "Memory": f"{memory:.0f} GiB",
        "System": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}",
        "Compilers": f"rustc {_output('rustc', '-V').split()[1]}, g++ {_output('g++', '-dumpfullversion')} at `-O2`",
        "Peers": f"pugixml {versions['pugixml']}, RapidJSON {versions['RapidJSON']}, libxml2 {versions['libxml-2.0']}, "
        f"quamina {quamina}, lxml {etree.__version__} on Python {platform.python_version()}",
        "Seed": str(seed),
    }
    return "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())
