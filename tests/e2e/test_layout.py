"""The folders keep to their layers, and each library is seen only where it belongs."""

import collections
import graphlib
import re
from pathlib import Path

import pytest

from support import ROOT

MAY_INCLUDE = {
    "common": {"common"},
    "proto": {"common", "proto"},
    "coordinator": {"common", "proto", "coordinator"},
    "worker": {"common", "proto", "worker"},
}
LIBRARY_HOMES = {"rocksdb": "coordinator/store/", "zmq": "proto/", "msgpack": "proto/"}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)

# The coordinator's folders, top first. Each includes only those on later lines.
ORDER = [
    {"cli"},
    {"server"},
    {"cluster"},
    {"api"},
    {"engine"},
    {"gate", "alerts"},
    {"runs"},
    {"delivery"},
    {"schedule", "fleet"},
    {"catalog"},
    {"config"},
    {"store", "metrics", "dashboard"},
]
RANK = {folder: rank for rank, line in enumerate(ORDER) for folder in line}
# (those who include, what they may not, though it is below them)
KEPT_APART = [
    ("coordinator/cluster/", r"coordinator/api/"),
    ("coordinator/api/http/", r"coordinator/(?!api/http/|config/)"),
]

# These are told the time, and reach the world only through the store and the calls they are handed.
PURE = tuple(f"coordinator/{folder}/" for folder in (
    "engine", "gate", "alerts", "runs", "delivery", "schedule", "fleet", "catalog"))
IO_HEADER = re.compile(r"""
    (unistd|fcntl|dirent|glob|poll|signal|spawn|netdb|pthread|threads|time)\.h
    | (sys/(?!queue|types)|event2/|curl/|openssl/(ssl|rand)).*
    | common/(base/(file|pool|timer)|net/http_client)\.h
    | proto/wire/(transport|socket)\.h
    | coordinator/(store/(disk|rocks|data_dir)|config/(files|secrets/vault))\.h
""", re.VERBOSE)
# The calls of that kind which share a header with pure ones.
IO_CALL = re.compile(r"""(?<![\w.>])(
    clock_now|clock_mono_us|hash_random|config_load|timezone_load
    |time|clock_gettime|getenv|rand|random|system|popen|fopen|f?printf|f?puts
)\s*\(""", re.VERBOSE)

WORKFLOW_OWNERS = {"health": "health", "tasks": "tasks", "polls": "poll_log", "streams": "streams",
                   "remarks": "remarks", "events": "events", "paused": "registry",
                   "removed_ms": "registry", "slot": "registry", "spec": "registry",
                   "subscription": "registry", "websub": "websub", "callback_user": "websub",
                   "interval": "poll_interval", "timers": "timers"}
WORKFLOW_WRITE = re.compile(
    rf"workflow->({'|'.join(WORKFLOW_OWNERS)})(?:(?:\.|->)\w+)?\s*(?:[-+|&]?=(?!=)|\+\+|--)")
COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.DOTALL)


def sources(*layers):
    """The text of each C file in the layers, by its path."""
    return {str(file.relative_to(ROOT)): file.read_text()
            for layer in layers for file in (ROOT / layer).rglob("*.[ch]")}


def headers_of(text):
    return [header for _, header in INCLUDE.findall(text)]


def code_of(text):
    return COMMENT_OR_LITERAL.sub(" ", text)


def folder_of(path):
    """runs, for coordinator/runs/steps/walk.c."""
    return path.split("/")[1]


def breaches(path, text):
    """The includes that text may not have, as the file at path."""
    layer = path.split("/")[0]
    for quote, header in INCLUDE.findall(text):
        first = re.split(r"[/._]", header)[0]
        if first in LIBRARY_HOMES:
            allowed = path.startswith(LIBRARY_HOMES[first])
        elif quote == '"' or first in MAY_INCLUDE:
            allowed = header.split("/")[0] in MAY_INCLUDE[layer] and ".." not in header
        else:
            allowed = True
        if not allowed:
            yield f"{path} includes {header}"


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_what_it_may(layer):
    files = list((ROOT / layer).rglob("*.[ch]"))
    assert files
    assert [breach for file in files
            for breach in breaches(str(file.relative_to(ROOT)), file.read_text())] == []


@pytest.mark.parametrize("path, line", [
    ("common/a.c", '#include "proto/wire/message.h"'),
    ("worker/a.c", "#include <coordinator/engine/engine.h>"),
    ("worker/a.c", '#include "worker/../coordinator/engine.h"'),
    ("coordinator/a.c", '#include "engine.h"'),
    ("coordinator/gate/a.c", "#include <rocksdb/c.h>"),
    ("worker/a.c", "#  include <zmq.h>"),
])
def test_a_breach_is_noticed(path, line):
    assert list(breaches(path, line))


def test_the_top_level_holds_only_the_known_folders():
    folders = {path.name for path in ROOT.iterdir() if path.is_dir()
               and not path.name.startswith((".", "build", "picket-data"))
               and any(path.rglob("*.[ch]"))}
    assert folders <= {*MAY_INCLUDE, "tests", "deploy"}


def out_of_order(path, text):
    if path == "coordinator/main.c":
        return
    folder = folder_of(path)
    if folder not in RANK:
        yield f"{path} is in none of the coordinator's folders"
        return
    for header in headers_of(text):
        if header.startswith("coordinator/") and folder_of(header) != folder:
            if RANK.get(folder_of(header), -1) <= RANK[folder]:
                yield f"{path} includes {header}, which is not below it"
        if any(path.startswith(part) and re.match(other, header) for part, other in KEPT_APART):
            yield f"{path} includes {header}, which is kept apart from it"


def libraries_astray(path, text):
    for library, sign, home in [
        ("evhttp", r"\b(evhttp|EVHTTP)|<event2/http", "coordinator/api/http/"),
        ("libpq", r"\bPQ[a-z]\w+\(|<(postgresql/)?libpq", "coordinator/cluster/"),
    ]:
        if re.search(sign, code_of(text)) and not path.startswith(home):
            yield f"{path} sees {library}, which belongs in {home}"


def impurities(path, text):
    if path.startswith(PURE):
        for header in filter(IO_HEADER.fullmatch, headers_of(text)):
            yield f"{path} is pure, and includes {header}"
        for name in IO_CALL.findall(code_of(text)):
            yield f"{path} is pure, and calls {name}"


def intrusions(path, text):
    """A private header is for its own folder. The engine has none: each part's state is in its one
    file, and a group of a workflow's fields is written only by the part that it is named for."""
    in_engine = path.startswith("coordinator/engine/")
    for header in headers_of(text):
        if header.endswith("_private.h") and (in_engine or folder_of(header) != folder_of(path)):
            yield f"{path} includes {header}, which is another part's"
    for group in WORKFLOW_WRITE.findall(code_of(text)) if in_engine else []:
        if path not in ("coordinator/engine/workflow.c",
                        f"coordinator/engine/{WORKFLOW_OWNERS[group]}.c"):
            yield f"{path} writes a workflow's {group}"


@pytest.mark.parametrize("rule", [out_of_order, libraries_astray, impurities, intrusions])
def test_the_coordinator_keeps_the_rule(rule):
    files = sources("coordinator")
    assert files
    assert [breach for path, text in files.items() for breach in rule(path, text)] == []


@pytest.mark.parametrize("rule, path, line", [
    (out_of_order, "server.c", ""),
    (out_of_order, "misc/a.c", ""),
    (out_of_order, "api/a.c", '#include "coordinator/server/server.h"'),
    (out_of_order, "runs/steps/a.c", '#include "coordinator/gate/gate.h"'),
    (out_of_order, "gate/a.c", '#include "coordinator/alerts/alerts.h"'),
    (out_of_order, "api/a.c", '#include "coordinator/cluster/lease.h"'),
    (out_of_order, "cluster/a.c", '#include "coordinator/api/api.h"'),
    (out_of_order, "api/http/a.c", '#include "coordinator/engine/engine.h"'),
    (out_of_order, "api/http/a.c", '#include "coordinator/api/call.h"'),
    (libraries_astray, "api/a.c", "#include <event2/http.h>"),
    (libraries_astray, "api/a.h", "struct evhttp_request *request;"),
    (libraries_astray, "server/a.c", "#include <libpq-fe.h>"),
    (impurities, "fleet/a.c", "#include <unistd.h>"),
    (impurities, "catalog/a.c", "#include <sys/stat.h>"),
    (impurities, "fleet/a.h", '#include "proto/wire/transport.h"'),
    (impurities, "engine/a.c", '#include "coordinator/store/disk.h"'),
    (impurities, "runs/steps/a.c", """f('"', clock_now(), "a");"""),
    (impurities, "gate/a.c", 'FILE *file = fopen(path, "r");'),
    (intrusions, "engine/a.c", '#include "coordinator/fleet/fleet_private.h"'),
    (intrusions, "engine/health.c", '#include "coordinator/engine/poll_private.h"'),
    (intrusions, "engine/polls.c", "task->workflow->health.failures++;"),
    (intrusions, "engine/commands.c", "workflow->paused = true;"),
    (intrusions, "engine/polls.c", "workflow->remarks->gap_ms = 0;"),
    (intrusions, "cli/a.c", '#include "coordinator/server/server_private.h"'),
])
def test_a_breach_in_the_coordinator_is_noticed(rule, path, line):
    assert list(rule("coordinator/" + path, line))


def test_each_field_of_a_workflow_has_an_owner():
    header = code_of((ROOT / "coordinator/engine/workflow.h").read_text())
    body = re.search(r"^struct Workflow \{(.*?)^\};", header, re.DOTALL | re.MULTILINE)[1]
    assert set(re.findall(r"(\w+)\s*[;,]", re.sub(r"\{[^{}]*\}", " ", body))) == {*WORKFLOW_OWNERS}


def order_engine_parts(files):
    """Raises CycleError unless the parts include each other one way. engine.h and engine_edge.h
    are the engine's face, which every part may read."""
    uses = collections.defaultdict(set)
    for path, text in files.items():
        part = Path(path).stem
        uses[part] |= {Path(header).stem for header in headers_of(text)
                       if header.startswith("coordinator/engine/")} - {part, "engine"}
    return list(graphlib.TopologicalSorter(uses).static_order())


def test_the_parts_of_the_engine_call_one_way():
    files = sources("coordinator/engine")
    order = order_engine_parts(files)
    assert order.index("events") < order.index("tasks") < order.index("polls")
    with pytest.raises(graphlib.CycleError):
        order_engine_parts(files | {"engine/tasks.c": '#include "coordinator/engine/polls.h"'})


def type_names(text):
    """What a header's typedefs name, and the tags that it gives a body."""
    code = re.sub(r"(?m)^\s*#(.*\\\n)*.*", "", code_of(text))
    names = set(re.findall(r"\b((?:struct|union|enum) \w+)\s*\{", code))
    bodies = 1
    while bodies:
        code, bodies = re.subn(r"\{[^{}]*\}", " ", code)
    for declaration in re.findall(r"\btypedef\b[^;]*", code):
        # The name is the last word before any parameters or size.
        names.add(re.findall(r"\w+", re.split(r"\((?!\*)|\[", declaration)[0])[-1])
    return names


def types_defined_twice(files):
    homes = collections.defaultdict(list)
    for path, text in files.items():
        if path.endswith(".h"):
            for name in type_names(text):
                homes[name].append(path)
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


def test_no_type_name_is_defined_in_two_headers():
    assert types_defined_twice(sources(*MAY_INCLUDE)) == {}


@pytest.mark.parametrize("definition", [
    "typedef struct Task Task;",
    "typedef struct {\n    union { int a; } b;\n    void (*done)(void);\n} Task;",
    "typedef enum { A, B } Task;",
    "typedef const char *Task(void *context);",
    "typedef void (*Task)(int code);",
    "typedef char Task[SIZE];",
])
def test_a_type_defined_twice_is_noticed(definition):
    files = {"a.h": "typedef int Task;", "b.h": definition}
    assert types_defined_twice(files) == {"Task": ["a.h", "b.h"]}


def mirrors_the_source(test):
    """Whether a test, given from tests/unit or tests/e2e on, is in a folder that the source has."""
    folder = test.parent
    if not folder.parts:
        return test.name == "test_layout.py"
    return folder.parts[0] in {*MAY_INCLUDE, "deploy"} and (ROOT / folder).is_dir()


@pytest.mark.parametrize("kind, pattern", [("unit", "*_test.c"), ("e2e", "test_*.py")])
def test_the_folders_of_tests_mirror_the_source(kind, pattern):
    top = ROOT / "tests" / kind
    tests = [file.relative_to(top) for file in top.rglob(pattern)]
    assert tests
    assert [str(test) for test in tests if not mirrors_the_source(test)] == []


@pytest.mark.parametrize("test", ["test_a.py", "coordinator/misc/a_test.c", "docs/test_a.py"])
def test_a_misplaced_test_is_noticed(test):
    assert not mirrors_the_source(Path(test))
