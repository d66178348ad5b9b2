"""A program built against an earlier release keeps working, and libmixtrain.so exports the header alone.

Each tests/fixtures/release-* has a release's header, which never changes.
"""

import os
import re
import shlex
import subprocess

import harness
from harness import BUILD, SOURCE, build_variable

HEADER = (SOURCE / "include/mixtrain.h").read_text()
RELEASES = {path.parent.name: path.read_text() for path in SOURCE.glob("tests/fixtures/release-*/mixtrain.h")}
LIBRARY = BUILD / "libmixtrain.so"
COMPILER = shlex.split(os.environ.get("MT_CC", "cc"))
# Only the library makes these, and it hands them over one at a time, by pointer. docs/library.md lists them.
MAY_GROW = {"mt_event", "mt_named_array", "mt_prediction"}

# An edit of today's header, and a word of the complaint that it must draw; None if it breaks nothing.
EDITS = [
    ("MT_OK = 0,", "MT_OK = 0, MT_NEW,", "MT_BAD_INPUT has another value"),
    ("MT_OK = 0,", "MT_FINE = 0,", "MT_OK"),
    ("message[2048]", "message[4096]", "mt_error.message has another type"),
    ("double value;", "int64_t value;", "mt_figure.value has another type"),
    ("double value;", "double value, spread;", "mt_figure has other members"),
    ("bool allow_dropped_bytes;", "bool allow_dropped_bytes, in_padding;", "mt_framing has other members"),
    ("int64_t elements, rows, cols;", "int64_t elements, cols, rows;", "mt_prediction.rows has moved"),
    ("mt_event_kind kind;", "int64_t first; mt_event_kind kind;", "mt_event.kind has moved"),
    ("} mt_error;", "} __attribute__((aligned(64))) mt_error;", "mt_error has another size"),
    ("int64_t mt_run_steps_left(", "int32_t mt_run_steps_left(", "mt_run_steps_left"),
    ("void mt_listener(void *user,", "void mt_listener(", "mt_listener"),
    ("void mt_run_stop(mt_run *run);", "", "mt_run_stop is gone"),
    ("} mt_prediction;", "int64_t last; } mt_prediction;", None),
    ("} mt_status;", ", MT_NEW } mt_status;", None),
    ("void mt_run_stop(mt_run *run);", "void mt_run_stop(mt_run *it); void mt_new(void);", None),
]


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


class Header:
    """What a version of mixtrain.h declares. The bodies and the declarations are C, by name."""

    def __init__(self, text):
        code = re.sub(r"(?s)/\*.*?\*/", "", text).replace("\\\n", "")
        code = re.sub(r'(?m)^(#.*|extern "C" \{|\})$', "", code)
        self.structs = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.DOTALL))
        self.enums = dict(re.findall(r"typedef enum (\w+) \{(.*?)\}", code, re.DOTALL))
        self.functions, self.typedefs = {}, []
        for statement in map(str.strip, re.sub(r"(?s)\{.*?\}", "{}", code).split(";")):
            if statement.startswith("typedef") and "{}" not in statement:
                self.typedefs.append(statement)
            elif statement and "{}" not in statement:
                self.functions[re.search(r"(\w+)\(", statement)[1]] = statement

    def members(self, struct):
        return re.findall(r"(\w+)(?:\[\w+\])*\s*[,;]", self.structs[struct])


def checks_against(release):
    """Yield C that compiles after a header only if its types and values are those of `release`."""

    def require(condition, complaint):
        return f'_Static_assert({condition}, "{complaint}");'

    for name, body in release.enums.items():
        yield f"enum old_{name} {{ {body.replace('MT_', 'OLD_MT_')} }};"
        yield require(f"sizeof({name}) == sizeof(enum old_{name})", f"{name} has another size")
        for value in re.findall(r"MT_\w+", body):
            yield require(f"(long){value} == (long)OLD_{value}", f"{value} has another value")
    for name, body in release.structs.items():
        old = f"struct old_{name}"
        yield f"{old} {{ {body} }};"
        if name not in MAY_GROW:
            yield require(f"sizeof({name}) == sizeof({old})", f"{name} has another size")
        for member in release.members(name):
            subject = f"{name}.{member}"
            yield require(f"offsetof({name}, {member}) == offsetof({old}, {member})", f"{subject} has moved")
            types = ", ".join(f"__typeof__((({struct} *)0)->{member})" for struct in (name, old))
            yield require(f"__builtin_types_compatible_p({types})", f"{subject} has another type")
    # C accepts a second declaration only if it agrees with the first.
    yield from (f"{declaration};" for declaration in (*release.typedefs, *release.functions.values()))


def complaints(text, release_text):
    """Return, as text, all in which the header `text` would break a client of a release."""
    now, release = Header(text), Header(release_text)
    found = [f"{name} is gone" for name in release.functions if name not in now.functions]
    # A new member may fit in the padding, which an old client leaves unset.
    for name in (release.structs.keys() & now.structs.keys()) - MAY_GROW:
        if now.members(name) != release.members(name):
            found.append(f"{name} has other members")
    command = [*COMPILER, "-std=c11", "-fsyntax-only", "-x", "c", "-"]
    program = "\n".join([text, *checks_against(release)])
    done = subprocess.run(command, input=program, capture_output=True, text=True)
    if done.returncode != 0:
        found += re.findall(r"error: .*", done.stderr) or [done.stderr]
    return "\n".join(found)


class Compatibility(harness.Test):
    def test_the_header_keeps_each_releases_functions_values_and_layouts(self):
        self.assertIn("release-0.1.0", RELEASES)
        for name, release in RELEASES.items():
            with self.subTest(name):
                self.assertEqual(complaints(HEADER, release), "")

    def test_the_whole_of_a_header_is_read(self):
        release = Header(RELEASES["release-0.1.0"])
        counts = [len(part) for part in (release.functions, release.structs, release.enums, release.typedefs)]
        self.assertEqual(counts, [24, 8, 3, 6])
        self.assertEqual(sum(len(release.members(name)) for name in release.structs), 36)

    def test_a_break_is_noticed_and_an_addition_is_allowed(self):
        for old, new, word in EDITS:
            with self.subTest(new or old):
                self.assertEqual(HEADER.count(old), 1)
                found = complaints(HEADER.replace(old, new), RELEASES["release-0.1.0"])
                self.assertTrue(word in found if word else found == "", found)

    def test_the_manual_says_of_each_struct_whether_it_may_grow(self):
        manual = (SOURCE / "docs/library.md").read_text()
        listed = {
            rule: set(re.findall(r"`(\w+)`", re.search(rf"(?m)^\|(.*)\| {rule}", manual)[1]))
            for rule in ("may gain members", "never change")
        }
        self.assertEqual(listed["may gain members"], MAY_GROW)
        self.assertEqual(listed["never change"], Header(HEADER).structs.keys() - MAY_GROW)


@harness.needs_shared_library
class SharedLibrary(harness.Test):
    def test_it_exports_the_headers_functions_and_nothing_else(self):
        symbols = [line.split()[1:] for line in output_of("nm", "-D", "--defined-only", LIBRARY).splitlines()]
        self.assertEqual(sorted(symbols), [["T", name] for name in sorted(Header(HEADER).functions)])

    def test_it_needs_no_library_of_cuda_and_no_writable_code(self):
        dynamic = output_of("readelf", "--dynamic", LIBRARY)
        self.assertNotRegex(dynamic, r"NEEDED.*lib(cu|nv|stdc)|TEXTREL|STATIC_TLS")

    def test_the_header_the_library_its_soname_and_configure_agree_on_the_version(self):
        source, program = self.folder / "version.c", self.folder / "version"
        version = build_variable("VERSION")
        major, minor, patch = map(int, version.split("."))
        source.write_text(f"""
            #include <mixtrain.h>
            #include <stdio.h>
            #if !MT_VERSION_AT_LEAST({major}, {minor}, {patch}) || !MT_VERSION_AT_LEAST(0, 1, 99) || \\
                MT_VERSION_AT_LEAST({major}, {minor}, {patch} + 1) || MT_VERSION_AT_LEAST({major} + 1, 0, 0)
            #error MT_VERSION_AT_LEAST disagrees with configure.ac
            #endif
            int main(void)
            {{
                printf("%d.%d.%d %s", MT_VERSION_MAJOR, MT_VERSION_MINOR, MT_VERSION_PATCH, mt_version());
            }}""")
        flags = [f"-I{SOURCE}/include", f"-Wl,-rpath,{BUILD}", *build_variable("SANITIZER_FLAGS").split()]
        output_of(*COMPILER, source, LIBRARY, *flags, "-o", program)
        self.assertEqual(output_of(program), f"{version} {version}")
        self.assertIn(f"[libmixtrain.so.{major}]", output_of("readelf", "--dynamic", program))


harness.main()
