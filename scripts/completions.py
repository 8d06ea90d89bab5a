#!/usr/bin/env python3
"""Writes the shells' completions from the table of options: completions.py OPTIONS.C BASH ZSH FISH

It reads the source rather than --help, because a cross build cannot run what it makes.
"""

import re
import shlex
import sys
from pathlib import Path
from typing import List, NamedTuple, Optional

STRING = r'(?:"(?:[^"\\]|\\.)*"\s*)+'
ROW = re.compile(rf"""\{{"([a-z-]+)",\s*(?:'(.)'|0),\s*(NULL|{STRING}),\s*({STRING}),""")

TABLES = r"hwtop --list-columns | sed -n 's/^\([a-z_]*\): .*/\1/p'"
COLUMNS = r"hwtop --list-columns | sed -n 's/^  \([a-z0-9_]*\) .*/\1/p' | sort -u"

# Commands that print an option's values, the same in every shell.
LISTERS = {
    "tables": TABLES,
    "columns": COLUMNS,
    "sort": COLUMNS,
    "format": r"printf '%s\n' text json csv",
    "by": r"printf '%s\n' container user program process",
    "sort-key": COLUMNS,
    "keys": r"printf '%s\n' default htop vi",
    "theme": "hwtop --list-themes",
    "counters": "hwtop --list-counters 2>/dev/null | cut -d ' ' -f 1",
    "container": "hwtop --format csv --tables cgroups --columns container -n 1 -d 0.02"
    " | sed -n '2,$s/^.*,//p' | grep -x '[[:alnum:]_.-][[:alnum:]_.-]*'",
    "user": "getent passwd | cut -d : -f 1",
    "pid": "ls /proc | grep -x '[0-9]*'",
    "name": "cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]_.-]*' | sort -u",
}


class Option(NamedTuple):
    name: str
    letter: str
    argument: str
    help: str

    @property
    def flags(self) -> List[str]:
        return [f"--{self.name}"] + ([f"-{self.letter}"] if self.letter else [])

    @property
    def takes_value(self) -> bool:
        return bool(self.argument) and not self.argument.endswith("]")

    @property
    def is_list(self) -> bool:
        return ",..." in self.argument

    @property
    def lister(self) -> Optional[str]:
        return LISTERS.get(self.name)


def text(literals: str) -> str:
    pieces = re.findall(r'"((?:[^"\\]|\\.)*)"', literals)
    return re.sub(r"\\(.)", r"\1", "".join(pieces))


def read_options(source: str) -> List[Option]:
    table = source[source.index("option_spec specs[]") :].split("\n};")[0]
    rows = ROW.findall(table)
    if len(rows) != table.count("INTO("):
        sys.exit("completions.py cannot read every row of the table of options")
    return [Option(name, letter, text(value), text(help)) for name, letter, value, help in rows]


BASH = """\
_hwtop()
{{
    local cur prev words cword split i head= values
    _init_completion -s -n : || return
    for ((i = 1; i < cword; i++)); do
        if [[ ${{words[i]}} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    case $prev in
{cases}
    *)
        if [[ $cur != -* && ($cur || " ${{words[*]}} " == *" --replay "*) ]]; then
            _filedir
            return
        fi
        values='{flags}'
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -P "$head" -W "$values" -- "${{cur#"$head"}}")
    __ltrim_colon_completions "$cur"
}}
complete -F _hwtop hwtop
"""


def for_bash(options: List[Option]) -> str:
    def action(option: Option) -> str:
        if option.lister:
            head = 'head=${cur%"${cur##*,}"}; ' if option.is_list else ""
            return f"{head}values=$({option.lister})"
        if option.argument.startswith("FILE"):
            return "_filedir; return"
        return "_filedir -d; return" if option.argument == "DIR" else "return"

    cases = [f"    {'|'.join(o.flags)}) {action(o)} ;;" for o in options if o.takes_value]
    return BASH.format(cases="\n".join(cases), flags=" ".join(f"--{o.name}" for o in options))


ZSH = """\
#compdef hwtop

{listers}
local -i dashes=${{words[(i)--]}}
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
local -a recordings
((${{words[(I)--replay]}})) && recordings=('*:recording:_files')
_arguments -s $recordings \\
    {specs}
"""


def for_zsh(options: List[Option]) -> str:
    def lister(option: Option) -> str:
        more = "compset -P '*,'; compadd -q -S ," if option.is_list else "compadd"
        return f"_hwtop_{option.name}() {{ {more} -- $({option.lister}) }}\n"

    def spec(option: Option, flag: str) -> str:
        help = re.sub(r"[][:\\]", r"\\\g<0>", option.help)
        if not option.takes_value:
            return shlex.quote(f"{flag}[{help}]")
        action = {"FILE": "_files", "DIR": "_files -/"}.get(option.argument.split(".")[0], " ")
        action = f"_hwtop_{option.name}" if option.lister else action
        value = option.argument.replace(":", r"\:")
        return shlex.quote(f"*{flag}{'=' if flag[1] == '-' else '+'}[{help}]:{value}:{action}")

    return ZSH.format(
        listers="".join(lister(option) for option in options if option.lister),
        specs=" \\\n    ".join(spec(option, flag) for option in options for flag in option.flags),
    )


def for_fish(options: List[Option]) -> str:
    def quoted(string: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", string) + "'"

    after_dashes = "contains -- -- (commandline -opc)"
    lines = [
        "function __hwtop_command",
        "    set -l words (commandline -opc)",
        "    set -e words[1..(contains -i -- -- $words)]",
        "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))",
        "end",
        f"complete -c hwtop -n '{after_dashes}' -f -a '(__hwtop_command)'",
        "complete -c hwtop -n 'not contains -- --replay (commandline -opc)' -f",
    ]
    for option in options:
        words = [f"complete -c hwtop -n 'not {after_dashes}' -l {option.name}"]
        words += [f"-s {option.letter}"] if option.letter else []
        if option.lister:
            function = f"__hwtop_{option.name}"
            lines += [f"function {function}", f"    sh -c {quoted(option.lister)}", "end"]
            words += [f"-x -a '({'__fish_complete_list , ' * option.is_list}{function})'"]
        elif option.argument == "DIR":
            words += ["-x -a '(__fish_complete_directories)'"]
        elif option.takes_value:
            words += ["-r -F" if option.argument.startswith("FILE") else "-x"]
        lines.append(" ".join([*words, "-d", quoted(option.help)]))
    return "\n".join(lines) + "\n"


def main() -> None:
    source, bash, zsh, fish = map(Path, sys.argv[1:])
    options = read_options(source.read_text("utf-8"))
    for output, write in ((bash, for_bash), (zsh, for_zsh), (fish, for_fish)):
        output.write_text(write(options), "utf-8")


if __name__ == "__main__":
    main()
