"""`picket check`: every fault is found, placed and explained, and ordinary files just work."""

import codecs
import json
import re
import textwrap

import pytest

from support import BUILD, ROOT, corpora, is_sanitized, run_program, write_config

FINDING = re.compile(r"^(.+?):(\d+):(\d+): (error|warning): (.+?) \(hint: (.+)\)$")
HEAD = """\
channels: {log: {type: stdout}}
connections: {db: {url: "sqlite:a.db"}, api: {url: "https://api.example"}}
"""


def findings(done):
    """(file, line, column, level, message, hint) for each line, all of which must have a hint."""
    matches = [FINDING.match(line) for line in done.stderr.splitlines()]
    assert all(matches), done.stderr
    return [(m[1], int(m[2]), int(m[3]), m[4], m[5], m[6]) for m in matches]


def dump(path, *flags, **options):
    done = run_program(BUILD / "tests" / "config_dump", path, *flags, **options)
    return json.loads(done.stdout)


def workflow(text):
    return HEAD + "workflows: {w: {" + text + "}}\n"


def web(options):
    return workflow('trigger: {web: {url: "https://a.example/f", ' + options + "}}")


def sql(options):
    return workflow("trigger: {polling: {connectionRef: db, query: q, history: fire, "
                    + options + "}}")


def steps(text):
    return workflow("trigger: {webhook: {token: abc}}, steps: [" + text + "]")


def assert_one_finding(picket, tmp_path, marked, level, words):
    """marked is a config with » before the place that the finding must point at."""
    before = marked[:marked.index("»")]
    write_config(tmp_path / "c.yaml", marked.replace("»", "").encode())
    found = findings(picket("check", "c.yaml", expect=2 if level == "error" else 0))
    place = (before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    assert [finding[:4] for finding in found] == [("c.yaml", *place, level)], found
    assert words in " ".join(found[0][4:])


FAULTS = [
    # YAML
    ("»", "the config is empty"),
    ("»- a\n", "must be a map"),
    ("workflows:\n»\tw: 1\n", "spaces, not tabs"),
    ("settings: {contact: $»{{ env.A }}}\n", "in quotes"),
    ("settings: {contact: é»\x01}\n", "control characters"),
    ("settings:\n»\xa0\xa0contact: a\n", "no-break space"),
    ("alerts:\n  channel:\xa0a\n  after_failures»: 1\n", "no-break space"),
    ("settings: »*nowhere\n", "has no anchor"),
    ("x-a: &a [»*a]\n", "has no anchor"),
    ("settings: {<<: »1}\n", "<< needs a map"),
    ("settings: {contact: »!env A}\n", "tags are not supported"),
    ('settings: {contact: »"a\\0"}\n', "NUL"),
    ("x-a: " + "[" * 255 + "»" + "[" * 100_000, "nesting is over the limit of 256"),
    ("x-a: &a " + "[" * 200 + "]" * 200 + "\nx-b: " + "[" * 99 + "»*a" + "]" * 99, "nesting"),
    # Keys
    ("»workflow: {}\n", 'Did you mean "workflows"?'),
    (web("»evrey: 5m"), 'Did you mean "every"?'),
    (workflow('trigger: {web: {»ulr: "https://a.example"}}'), 'Did you mean "url"?'),
    (sql("»deduplicatonKey: id"), 'Did you mean "deduplicationKey"?'),
    (web("every: 5m, »every: 6m"), 'repeated key "every"'),
    (web("max_body: 1MiB, »maxBody: 2MiB"), 'repeated key "maxBody"'),
    (web("idempotency_key: a, »deduplicationKey: b"), "one option"),
    (web("»steps: []"), "belongs in the workflow"),
    (web("»cursor: {column: a}"), "not an option of the web trigger"),
    (steps("{notify: {channel: log, »if: true}}"), "belongs in the step"),
    # Values
    (web("every: »60"), "must be a duration"),
    (web("every: »29s"), "at least 30s"),
    (sql("every: »500ms"), "at least 1s"),
    (web("max_every: »4m"), "must be at least every, which is 5m"),
    (web("cron: '@daily', »max_every: 6h"), '"cron" or "max_every", not both'),
    (workflow("trigger: {stream: {url: 'ws://a/', »max_every: 6h}}"), "max_every"),
    (web("timeout: »0s"), "above zero"),
    (web("max_body: »2 megs"), "must be a size"),
    (web("max_per_poll: »-1"), "whole number"),
    (web("changed: »maybe"), "true or false"),
    (web("mode: »atmo"), 'Did you mean "atom"?'),
    (web("ignore: »{a: b}"), "must be a list"),
    (web('headers: {»"A B": c}'), "HTTP does not allow"),
    (web('headers: {A: »"b\\r\\nC: d"}'), "line break"),
    (workflow('trigger: {web: {url: »"ftp://a.example"}}'), "http:// or https://"),
    (workflow('trigger: {web: {url: »"https://a.example:99999"}}'), "not a valid URL"),
    (workflow('trigger: {stream: {url: »"https://a.example"}}'), "ws:// or wss://"),
    # Selectors, paths and expressions
    ("workflows:\n w:\n  trigger:\n   web:\n    url: http://a\n    mode: html_text\n"
     "    selector:» #main\n", "put the selector in quotes"),
    (web('mode: html_text, selector: »"a:hover"'), "hover"),
    (web('mode: html_text, selector: a, fields: {t: »"h2["}'), 'selector for "t"'),
    (web("mode: »html_text"), 'needs "selector"'),
    (web("»selector: a"), "Set mode: html_text"),
    (web("mode: json, path: »items"), "path is not valid"),
    (web("mode: json, pages: {next: »next}"), "link_header"),
    (web("pages: »{max: 3}"), '"next" or "param"'),
    (web('where: »"item.a == 1"'), "must be one expression"),
    (web('where: »"${{ item.a }} and ${{ item.b }}"'), "must be one expression"),
    (web('where: »"${{ item.a | lowr }}"'), "lower"),
    (web('where: »"${{ source.name }}"'), "source"),
    (web('idempotency_key: »"${{ env.HOME }}"'), "secret"),
    (web('correlationExpression: »"(a"'), "correlationExpression"),
    (web('dedupe_group: »"${{ env.HOME }}"'), "cannot hold an expression"),
    # Triggers
    (workflow("trigger: {»web: {}}"), 'needs "url"'),
    (HEAD + "workflows: {»w: {steps: []}}", 'needs "trigger"'),
    (workflow('trigger: {web: {url: "http://a"}, »rss: {}}'), "only one trigger"),
    (web("on_edit: fire, dedupe_group: »g"), "may fire again"),
    (web("changed: true, dedupe_group: »g"), "may fire again"),
    (sql("dedupe_group: »g"), "Set on_edit: ignore"),
    (sql("every: 1m, »pollingInterval: 1"), "not both"),
    (sql("sourceType: »Sql"), "SqlDatabase"),
    (sql("cursor: {column: a, overlap: »soon}"), "duration or a number"),
    (sql("name: »Item"), 'hide the root "item"'),
    (sql("").replace("Ref: db", "Ref: »dv"), 'Did you mean "db"?'),
    (sql("").replace("Ref: db", "Ref: »api"), "postgres://"),
    (sql("sourceType: GoogleSheet").replace("Ref: db", "Ref: »api"), "service_account or api_key"),
    (workflow("trigger: {»polling: {query: q, history: fire}}"), 'needs "connectionRef"'),
    (workflow("trigger: {»webhook: {}}"), '"secret" or "token"'),
    (workflow("trigger: {webhook: {secret: »plain}}"), "whsec_"),
    # Workflows and sources
    (steps("").replace("{w:", '{»"a/b":'), "cannot be the name"),
    ("workflows: {w: &w {trigger: {webhook: {token: a}}}, »w.x: *w}", "reads as a source"),
    (workflow('sources: {»"a b": "http://a"}, trigger: {rss: }'), "cannot be the name"),
    (workflow("sources: [»nonsense], trigger: {rss: }"), "http://"),
    (workflow("sources: »absent.opml, trigger: {rss: }"), "No such file"),
    (workflow("sources: »c.yaml, trigger: {rss: }"), "OPML"),
    (steps("").replace("steps: []", 'digest: {at: »"8am"}'), "time of day"),
    (steps("").replace("steps: []", 'digest: {at: "08:00", tz: »Mars/Base}'), "Mars/Base"),
    (sql("onResult: »[]").replace("trigger:", "steps: [], trigger:"), "another name for steps"),
    # Steps
    (steps("{notify: {channel: »lgo}}"), 'Did you mean "log"?'),
    (steps('{notify: {channel: log, message: »"${{ itme.a }}"}}'), "item"),
    (steps('{notify: {channel: log, message: »"${{ env.HOME }}"}}'), "secret"),
    (steps("{notify: {channel: log, severity: »fatal}}"), "critical"),
    (steps("{id: a, wait: 1s}, {steps: [{id: »a, wait: 1s}]}"), 'repeated step id "a"'),
    (steps("{wait: »soon}"), "must be a duration"),
    (steps("{exec: [a], »wait: 1s}"), "one thing"),
    (steps("»{id: a}"), "does nothing"),
    (steps("{exec: »rm -r a}"), "no shell"),
    (steps("{exec: [a], retry: [1s, »2]}"), "must be a duration"),
    (steps("{exec: [a], foreach: »item.tags}"), "one expression"),
    (steps('{http: {url: "http://a", json: {a: [b, »"${{ nope }}"]}}}'), "nope"),
    (steps('{http: {url: "http://a", json: 1, »body: b}}'), "not both"),
    (steps('{http: {url: »"/a/${{ item.id }}"}}'), "http://"),
    # Settings, channels and connections
    ("settings: {hosts: {'*': {min_every: »1s}}}", "only for a named host"),
    ("settings: {hosts: {»'https://a.example': {}}}", "no scheme"),
    ("settings: {hosts: {a: {rate: »fast}}}", "must be a rate"),
    ("settings: {allow_private: [10.0.0.0/8, »10.0.0.0/33]}", "address ranges"),
    ("settings: {api_token: »''}", "is empty"),
    ("settings: {api_token: »'${{ env.NOT_SET_ANYWHERE }}'}", "NOT_SET_ANYWHERE is not set"),
    ("settings: {api_token: »\"${{ file('absent') }}\"}", "No such file"),
    ("alerts: {channel: »log}", "not defined"),
    ("channels: {»a: {url: 'https://a.example'}}", 'needs "type"'),
    ("channels: {a: {type: »slak}}", 'Did you mean "slack"?'),
    ("channels: {»a: {type: telegram, token: t}}", 'needs "chat_id"'),
    ("channels: {a: {type: stdout, »url: 'http://a'}}", "not an option of stdout"),
    ("channels: {a: {type: email, url: 'smtp://a', from: a@b, to: »nobody}}", "email address"),
    ("connections: {a: {url: »'oracle://a'}}", "postgres://"),
    ("connections: {a: {url: »'postgres://u:p/w@a/db'}}", "percent-encode"),
    ("connections: {a: {service_account: »key.json}}", "file('key.json')"),
    ("connections: {a: {bearer: a, »basic: 'b:c'}}", "not both"),
]

WARNINGS = [
    (workflow("trigger: {»polling: {connectionRef: db, query: q}}"), "every existing row"),
    (web("max_every: »9m"), "no effect below twice every"),
    (workflow('sources: ["http://a", »"http://a"], trigger: {rss: }'), "watched once"),
    (workflow("sources: »[], trigger: {rss: }"), "no sources"),
    (web("»confirm: 2"), "without changed"),
    (steps('{id: ask, exec: [a]}, {exec: [b, "${{ steps.ask ~ item.steps.c }}",'
           ' »"${{ steps.aks }}"]}'), 'Did you mean "ask"?'),
    (web("ca_file: »absent.pem"), "cannot be read"),
    ("# é\nworkflows:\n w:\n  trigger:\n   web:\n    url: http://é.example\n    mode: html_text\n"
     "    selector: »div #main\n", "where a comment starts"),
]


def named(cases):
    return [pytest.param(*case, id=f"{number}-{case[1]}") for number, case in enumerate(cases)]


@pytest.mark.parametrize("marked, words", named(FAULTS))
def test_a_fault_is_reported_once_at_its_place(picket, tmp_path, marked, words):
    assert_one_finding(picket, tmp_path, marked, "error", words)


@pytest.mark.parametrize("marked, words", named(WARNINGS))
def test_a_likely_mistake_is_a_warning(picket, tmp_path, marked, words):
    assert_one_finding(picket, tmp_path, marked, "warning", words)


@pytest.mark.parametrize("option", ["history: fire", "cursor: {column: a, start: -1d}"])
def test_a_bounded_or_intended_first_poll_needs_no_warning(picket, tmp_path, option):
    config = workflow("trigger: {polling: {connectionRef: db, query: q, " + option + "}}")
    assert picket("check", write_config(tmp_path / "c.yaml", config)).stderr == ""


def test_every_fault_of_every_file_is_listed_in_order(picket, tmp_path):
    write_config(tmp_path / "conf/a.yaml", """\
        workflows:
          one:
            steps: [{notify: {channel: nowhere}}]
            trigger: {web: {url: "http://a", every: 1s, mode: xml}}
          two:
            trigger: {web: {url: "http://a", every: 1s, mode: xml}}
        """)
    write_config(tmp_path / "conf/b.yml", "settings: {keep_runs: long}\nworkflows: {one: {}}\n")
    found = findings(picket("check", "conf", expect=2))
    assert [(name[5:], line) for name, line, *_ in found] == [
        ("a.yaml", 3), ("a.yaml", 4), ("a.yaml", 4), ("a.yaml", 6), ("a.yaml", 6),
        ("b.yml", 1), ("b.yml", 2)]
    assert "conf/a.yaml:2" in found[-1][4]


def test_a_folder_is_one_config(tmp_path):
    write_config(tmp_path / "conf/z.YAML", HEAD + "settings: {contact: me}")
    write_config(tmp_path / "conf/a.yml", sql("")[len(HEAD):] + "settings: {keep_runs: 1d}")
    for ignored in (".hidden.yaml", "a.yaml~", "notes.txt"):
        write_config(tmp_path / "conf" / ignored, "{{{")
    loaded = dump(tmp_path / "conf")
    assert loaded["snapshot"]["settings"] == {"contact": "me", "keep_runs": "1d"}
    connection = loaded["workflows"]["w"]["options"]["connection"]
    assert connection == {"url": f"sqlite:{tmp_path}/conf/a.db"}


@pytest.mark.parametrize("path, cause", [("absent.yaml", "No such file"), (".", "no .yaml")])
def test_a_config_that_is_not_there_is_named(picket, path, cause):
    [(name, *_, message, _)] = findings(picket("check", path, expect=2))
    assert name == path and cause in message


def test_min_every_lowers_the_floor_for_its_host_alone(picket, tmp_path):
    config = ("settings: {hosts: {A.example: {min_every: 2s}}}\n"
              + workflow('sources: ["http://a.example:81", URL], trigger: {rss: {every: 2s}}'))
    picket("check", write_config(tmp_path / "c.yaml", config.replace("URL", "http://A.EXAMPLE")))
    write_config(tmp_path / "c.yaml", config.replace("URL", "http://b.example"))
    assert "at least 30s for b.example" in picket("check", "c.yaml", expect=2).stderr


def test_an_alias_bomb_is_refused_by_name(picket, tmp_path):
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)]
    write_config(tmp_path / "c.yaml", "x-0: &a0 lol\n" + "".join(levels))
    assert "limit of 100-fold" in picket("check", "c.yaml", expect=2).stderr


def test_more_than_a_million_workflows_are_refused_by_name(picket, tmp_path):
    write_config(tmp_path / "c.yaml", workflow(f"trigger: {{rss: }}, sources: [{'a,' * 1000001}]"))
    [finding] = findings(picket("check", "c.yaml", expect=2))
    assert "limit of 1,000,000 workflows" in finding[4]


SAMPLE = """\
settings: {contact: "Zoë <ops@example.com>"}
channels: {log: {type: file, path: événements.jsonl}}
workflows:
  café:
    trigger:
      web:
        url: https://example.com/feed
        on_failure: next_tick
        where: >
          ${{ 'crème' in
          item.title }}
    steps:
      - notify:
          channel: log
          message: |
            One
            Two €
"""


@pytest.mark.parametrize("saved", [
    pytest.param(SAMPLE.encode("utf-8-sig"), id="BOM"),
    pytest.param(SAMPLE.replace("\n", "\r\n").encode(), id="CRLF"),
    pytest.param(SAMPLE.replace("\n", "\r").encode(), id="CR"),
    pytest.param(SAMPLE.replace("\n", "\r\n").encode("utf-16"), id="Notepad"),
    pytest.param(codecs.BOM_UTF16_BE + SAMPLE.encode("utf-16-be"), id="UTF-16BE"),
    pytest.param(SAMPLE.encode("utf-16-le"), id="UTF-16 without BOM"),
    pytest.param(SAMPLE.encode("utf-32"), id="UTF-32"),
    pytest.param(SAMPLE.encode("cp1252"), id="Windows-1252"),
    pytest.param(re.sub(r"(?<![\w/])(?!log|caf|https)[a-z_]+:|file|next_tick",
                        lambda word: word[0].upper().replace("_", "-"), SAMPLE).encode(),
                 id="case"),
])
def test_a_config_means_the_same_however_it_is_saved(tmp_path, saved):
    expected = dump(write_config(tmp_path / "plain.yaml", SAMPLE))["workflows"]
    loaded = dump(write_config(tmp_path / "saved.yaml", saved))
    assert loaded["workflows"] == expected
    [step] = loaded["snapshot"]["workflows"]["café"]["steps"]
    assert step["notify"]["message"] == "One\nTwo €\n"


def test_json_is_a_config_too(tmp_path):
    settings = {"contact": "\U0001F600 \\ud83d\\ude00"}
    config = write_config(tmp_path / "c.json", json.dumps({"settings": settings}, indent="\t"))
    assert dump(config)["snapshot"]["settings"] == settings


def test_opml_gives_titles_and_categories_and_is_never_evaluated(picket, tmp_path):
    write_config(tmp_path / "subs.opml", """\
        <opml version="2.0"><body><outline text="Tech">
        <outline text="A & B" xmlUrl="feed://a.example/f" htmlUrl="https://a.example"/>
        <outline text="Data" xmlUrl="https://b.example/?${{env.HOME}}"/>
        <outline text="Local" xmlUrl="file:///feed.xml"/>
        </outline></body></opml>""")
    config = write_config(tmp_path / "c.yaml", workflow("sources: subs.opml, trigger: {rss: {}}"))
    assert [(w["url"], w["title"], w["category"]) for w in dump(config)["workflows"].values()] == [
        ("http://a.example/f", "A & B", "Tech"),
        ("https://b.example/?${{env.HOME}}", "Data", "Tech")]
    ignored, left_out = findings(picket("check", config))
    assert ignored[4].endswith("ignored: htmlUrl")
    assert left_out[:2] == (str(tmp_path / "subs.opml"), 4) and "left out" in left_out[4]


def test_real_subscription_lists_load_whole(tmp_path):
    files = sorted(corpora("opml").glob("*/*.opml"))
    assert len(files) == 9
    for file in files:
        config = {"workflows": {"w": {"sources": str(file), "trigger": {"rss": {}}}}}
        urls = set(re.findall(rb'xmlUrl="([^"]+)"', file.read_bytes()))
        assert len(dump(write_config(tmp_path / "c.yaml", config))["workflows"]) == len(urls), file


def test_the_fuzz_seeds_are_good_configs(picket):
    for seed in (ROOT / "tests/fuzz/seeds/config").iterdir():
        picket("check", "--skip-secrets", seed)


@pytest.mark.parametrize("head, entry", [
    ("workflows:\n w:\n  trigger: {rss: }\n  sources:\n", "  - https://example.com/feeds/N.xml\n"),
    (HEAD + "workflows:\n", textwrap.indent(
        "feed-N:\n trigger: {rss: {url: 'https://example.com/feeds/N.xml', every: 2m}}\n"
        " steps: [{notify: {channel: log, message: '<rss.title>'}}]\n", " ")),
], ids=["sources", "written out"])
def test_a_workflow_keeps_a_few_hundred_bytes(tmp_path, head, entry):
    count = 10_000
    text = head + "".join(entry.replace("N", str(number)) for number in range(count))
    kept = dump(write_config(tmp_path / "c.yaml", text), "--memory")
    assert kept["workflows"] == count
    # A sanitizer's allocator gives no figures.
    assert is_sanitized() or 0 < kept["bytes"] / count < 500


def test_a_json_file_in_a_config_folder_is_warned_of(picket, tmp_path):
    (tmp_path / "a.yaml").write_text("workflows: {}")
    (tmp_path / "b.json").write_text("{}")
    assert "b.json:1:1: warning" in picket("check", tmp_path).stderr
