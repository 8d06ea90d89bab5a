#!/usr/bin/env python3
"""Builds the names of accelerators into hwtop: embed_pci_ids.py OUT PCI_IDS...

Each input has the format of pci.ids. If two name the same device, the later one is used.
"""

import re
import sys
from pathlib import Path

from embed_themes import literal

# For each vendor, what the name of a device must contain. pci.ids does not give a device's class.
WANTED = {
    0x1002: r"Radeon|Instinct|FirePro",  # AMD
    0x10DE: r"^[A-Z]{2}\d+\w* \[",  # NVIDIA: a chip, and the product in brackets
    0x19E5: r"Ascend",  # Huawei
    0x1D0F: r"Neuron|Inferentia|Trainium",  # Amazon
    0x1D95: r"",  # Graphcore
    0x1DA3: r"",  # Habana
    0x1E36: r"",  # Enflame
    0x1ED5: r"",  # Moore Threads
    0x8086: r"Graphics|\bArc\b|GPU|\bXe\b|QuickAssist|QAT",  # Intel
    0x9999: r"",  # MetaX
}
VENDOR_ITSELF = 0xFFFF  # as in built_in_names.h


def read_names(path: Path) -> dict[int, str]:
    names, vendor = {}, None
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("C "):  # The classes follow the last vendor.
            break
        if not (match := re.fullmatch(r"(\t?)([0-9a-f]{4})  (.+)", line)):
            continue
        is_device, number, name = match[1], int(match[2], 16), match[3]
        if not is_device:
            vendor = number
        if vendor in WANTED and (not is_device or re.search(WANTED[vendor], name)):
            names[vendor << 16 | (number if is_device else VENDOR_ITSELF)] = name
    return names


def main() -> None:
    names = {key: name for path in sys.argv[2:] for key, name in read_names(Path(path)).items()}
    cases = "".join(
        f"    case {key:#010x}: return {literal(name.encode())};\n"
        for key, name in sorted(names.items())
    )
    Path(sys.argv[1]).write_text(
        '#include "backends/accelerator/built_in_names.h"\n\n'
        "const char *built_in_pci_name(uint16_t vendor, uint16_t device)\n{\n"
        f"    switch ((uint32_t)vendor << 16 | device) {{\n{cases}    }}\n"
        "    return NULL;\n}\n"
    )


if __name__ == "__main__":
    main()
