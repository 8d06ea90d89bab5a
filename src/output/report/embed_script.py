#!/usr/bin/env python3
"""Builds the page's script into hwtop, with the hash that allows it to run: embed_script.py OUT SCRIPT"""

import base64
import hashlib
import sys
from pathlib import Path

script = Path(sys.argv[2]).read_bytes()
digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
Path(sys.argv[1]).write_text(
    '#include "output/report/flame_graph.h"\n\n'
    f"const char flame_graph_script[] = {{{', '.join(map(str, script))}, 0}};\n"
    f'const char flame_graph_script_hash[] = "sha256-{digest}";\n'
)
