"""hwtop declares the vendors' interfaces itself. The compiler compares that with their own headers.

What is compared comes from hwtop's source, and support/vendor_names.py gives the vendors' names for
it. A structure or a number that has no name there fails the test.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.conda import environment
from support.vendor_names import DCMI, MXSML, NVML

pytestmark = pytest.mark.full

SDK_VARIABLE = "HWTOP_TEST_VENDOR_SDK"
NUMBER = r"(?P<value>-?(?:0x[0-9a-f]+|\d[\d.e]*)[UL]*|UINT32_MAX)"
# The ways in which the source gives a number a meaning.
LABELLED_NUMBERS = [
    r"^#define (?P<label>\w+) (?P<value>.+)$",
    rf"\b(?P<label>[A-Z][A-Z0-9_]+) = {NUMBER}",
    rf"\B\[(?P<label>[A-Z_]+)\] = \{{{NUMBER}\}}",
    rf'\{{{NUMBER}, (?P<label>CARD_\w+|"\w+"|NULL)',
    rf"\[{NUMBER}\] = \{{?(?P<label>(?:READ|RESET|RESTART)_\w+)",
    rf"case {NUMBER}:(?=[^;]*return (?P<label>READ_\w+);)",
]
# A number other than 0 that starts an entry of a table, or is an argument of a vendor's function.
BARE_NUMBER = r"(?<!\))\{[1-9]\d*[,}].*|\bCALL\w*\([^;{}()]*, [1-9]\d*[,)].*"


class Comparison:
    def __init__(self, names, folder, project, build):
        self.names, self.problems = names, []
        self.sources = sorted((project / "backends/accelerator/vendors").glob(names.sources))
        text = "".join(path.read_text() for path in self.sources)
        self.text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        self.headers = [find(folder, header) for header in names.headers]
        folders = [project, project / "src", build, *(path.parent for path in self.headers)]
        self.command = ["clang", "-fsyntax-only", "-w", "-ferror-limit=0", "-D_GNU_SOURCE"]
        self.command += [f"-I{folder}" for folder in folders] + names.options
        if not shutil.which("clang"):
            pytest.skip("needs clang")

    def compile(self, lines, *options):
        files = [*self.headers, *(path for path in self.sources if path.suffix == ".c")]
        program = "\n".join([*(f'#include "{path}"' for path in files), *lines])
        result = subprocess.run(
            [*self.command, *options, "-xc", "-"], input=program, capture_output=True, text=True
        )
        self.problems += re.findall(r"error: (.*)", result.stderr)
        return result.stdout

    def symbols(self):
        table = re.search(r"dynlib_symbol symbols\[\] = \{(.*?)\n\};", self.text, re.S)[1]
        symbols = re.findall(r'\{"(\w+)", &([^}]+)\}', table)
        assert len(symbols) == table.count("{")
        return symbols

    def declarations(self, lines, prefix):
        options = ["-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={prefix}"]
        dump = self.compile(lines, *options)
        return [json.loads(text) for text in re.findall(r"^\{$.*?^\}$", dump, re.S | re.M)]

    def number_conditions(self):
        rest = self.text
        for pattern in LABELLED_NUMBERS:
            for found in re.finditer(pattern, self.text, re.M):
                label, value = found["label"], found["value"].strip()
                if label in self.names.numbers:
                    choices = self.names.numbers[label].split(" or ")
                    yield " || ".join(f"({value}) == ({each})" for each in choices), found[0]
                elif label not in self.names.own_numbers.split():
                    self.problems.append(f"the vendor's name is not given for: {found[0]}")
            rest = re.sub(pattern, "", rest, flags=re.M)
        self.problems += [f"a number has no name: {line}" for line in re.findall(BARE_NUMBER, rest)]

    def structure_conditions(self):
        prefix = self.names.prefix
        for record in self.declarations([], prefix):
            if not (record.get("completeDefinition") and record["name"].startswith(prefix)):
                continue
            ours = f"struct {record['name']}"
            members = [each["name"] for each in record["inner"] if each["kind"] == "FieldDecl"]
            if record["name"] not in self.names.structures:
                self.problems.append(f"the vendor's name is not given for: {ours}")
            versions = self.names.structures.get(record["name"], {})
            for theirs, listed in versions.items():
                yield from layout_conditions(ours, members, theirs, listed)
            named = {pair.split("=")[0] for each in versions.values() for pair in each.split()}
            self.problems += [
                f"the vendor's name is not given for: {member} in {ours}"
                for member in members
                if member not in named | {"spare"}
            ]

    def function_conditions(self):
        lines = []
        for symbol, pointer in self.symbols():
            lines += [f"extern __typeof__(*{pointer}) compared_ours_{symbol};"]
            lines += [f"extern __typeof__({symbol}) compared_theirs_{symbol};"]
        parameters = {
            each["name"]: [
                inner["type"]["qualType"]
                for inner in each.get("inner", [])
                if inner["kind"] == "ParmVarDecl"
            ]
            for each in self.declarations(lines, "compared_")
        }
        for symbol, pointer in self.symbols():
            ours, theirs = (parameters.get(f"compared_{of}_{symbol}") for of in ("ours", "theirs"))
            if theirs is None or len(ours) != len(theirs):
                self.problems.append(f"{symbol} takes {theirs}, and not {ours}")
                continue
            results = [
                f"sizeof({function}({', '.join(map(any_value, types))}))"
                for function, types in ((pointer, ours), (symbol, theirs))
            ]
            yield " == ".join(results), f"the result of {symbol}"
            for our, their in zip(ours, theirs):
                yield self.parameter_condition(our, their), f"{symbol} takes {their}, and not {our}"

    def parameter_condition(self, ours, theirs):
        structure = re.fullmatch(r"struct (\w+) \*", ours)
        if structure or (ours == "void *" and theirs != ours):
            known = self.names.structures
            every_type = [name for versions in known.values() for name in versions]
            choices = known.get(structure[1], {}) if structure else every_type
            return " || ".join(
                ["0", *(f"__builtin_types_compatible_p({theirs}, {each} *)" for each in choices)]
            )
        if ours.endswith("*") != theirs.endswith("*"):
            return "0"
        follow = "*" if ours.endswith("*") else ""
        return f"sizeof({follow}{any_value(ours)}) == sizeof({follow}{any_value(theirs)})"

    def run(self):
        conditions = [
            *self.number_conditions(),
            *self.structure_conditions(),
            *self.function_conditions(),
        ]
        self.compile([f"_Static_assert({test}, {json.dumps(what)});" for test, what in conditions])
        return self.problems


def any_value(kind):
    return f"(*(__typeof__({kind}) *)0)"


def layout_conditions(ours, members, theirs, listed):
    """An older version of a structure may end at the first member that it does not list."""
    pairs = [(pair.split("=") * 2)[:2] for pair in listed.split()]
    for our, their in pairs:
        fits, their = ">=" if their.endswith("+") else "==", their.rstrip("+")
        a, b = f"(({ours} *)0)->{our}", f"(({theirs} *)0)->{their}"
        is_real = [f"_Generic({each}, float: 1, double: 1, default: 0)" for each in (a, b)]
        what = f"{our} in {ours} is not {their} in {theirs}"
        yield f"offsetof({ours}, {our}) == offsetof({theirs}, {their})", what
        yield f"sizeof({a}) {fits} sizeof({b}) && {' == '.join(is_real)}", what
    sizes = [f"sizeof({ours}) {'>=' if listed.endswith('+') else '=='} sizeof({theirs})"]
    unlisted = [member for member in members if member not in dict(pairs)]
    sizes += [f"offsetof({ours}, {member}) == sizeof({theirs})" for member in unlisted[:1]]
    yield " || ".join(sizes), f"the size of {ours} is not that of {theirs}"


def find(folder, name):
    found = sorted(Path(folder).rglob(name))
    if not found:
        pytest.skip(f"needs {name} in {folder}")
    return found[0].resolve()


def folder_for(names):
    if names is NVML:
        return environment("nvml", "cuda-nvml-dev>=13.2")
    if not os.environ.get(SDK_VARIABLE):
        pytest.skip(f"needs the vendor's files, in the folder that {SDK_VARIABLE} names")
    return os.environ[SDK_VARIABLE]


each_vendor = pytest.mark.parametrize("names", [NVML, MXSML, DCMI], ids=["nvml", "mxsml", "dcmi"])


@each_vendor
def test_functions_structures_and_numbers_are_those_of_the_header(project, build, names):
    problems = Comparison(names, folder_for(names), project, build).run()
    assert not problems, "\n".join(problems)


@each_vendor
def test_the_library_exports_each_function(project, build, names):
    library = find(folder_for(names), names.library)
    source = Comparison(names, folder_for(names), project, build)
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    used = {symbol for symbol, _ in source.symbols()}
    assert used - exported - set(names.newest_functions.split()) == set()


@pytest.mark.parametrize(
    "right, wrong, reported",
    [
        ('"nvmlDeviceGetClockInfo"', '"nvmlDeviceGetClockData"', "nvmlDeviceGetClockData"),
        ("long total, free, used;", "long total, used, free;", "used in struct nv_memory"),
        ("CLOCK_OF_MEMORY = 2,", "CLOCK_OF_MEMORY = 3,", "CLOCK_OF_MEMORY"),
        ("CLOCK_OF_MEMORY = 2,", "CLOCK_OF_MEMORY = 2, CLOCK_OF_VIDEO = 3,", "CLOCK_OF_VIDEO"),
        ("struct nv_rates {", "struct nv_new { int a; };\nstruct nv_rates {", "struct nv_new"),
        ("unsigned long long *reasons", "unsigned *reasons", "ClocksEventReasons takes"),
    ],
)
def test_the_comparison_finds_a_mistake(project, build, tmp_path, right, wrong, reported):
    (tmp_path / "backends/accelerator/vendors").mkdir(parents=True)
    for path in (project / "backends/accelerator/vendors").glob(NVML.sources):
        (tmp_path / path.relative_to(project)).write_text(path.read_text().replace(right, wrong))
    comparison = Comparison(NVML, folder_for(NVML), tmp_path, build)
    comparison.command += [f"-I{project}", f"-I{project / 'src'}"]
    assert any(reported in problem for problem in comparison.run())
