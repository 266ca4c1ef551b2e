"""The hashes that a store keeps of a config are those of release 0.1.0, whatever is added since."""

import json

import pytest

from support import BUILD, run_program

CONNECTIONS = {"db": {"url": "postgres://db.example/shop"},
               "api": {"url": "https://api.example/", "api_key": "not-a-real-key"}}
URL = "https://example.com/list"
TRIGGERS = {
    "web": {"web": {"url": URL}},
    "json": {"web": {"url": URL, "mode": "json", "pages": {"param": "page"}}},
    "html": {"web": {"url": URL, "mode": "html_text", "selector": "li", "fields": {"a": "a"}}},
    "rss": {"rss": {"url": URL}},
    "slowed": {"rss": {"url": URL, "max_every": "6h"}},
    "sql": {"polling": {"connectionRef": "db", "query": "SELECT 1", "cursor": {"column": "id"}}},
    "s3": {"polling": {"sourceType": "S3Bucket", "connectionRef": "api", "query": "a/b"}},
    "sheet": {"polling": {"sourceType": "GoogleSheet", "connectionRef": "api", "query": "a/b"}},
    "rest": {"polling": {"sourceType": "RestApi", "connectionRef": "api", "query": "rows"}},
    "hook": {"webhook": {"token": "not-a-real-token"}},
    "stream": {"stream": {"url": "wss://example.com/"}},
}
STEPS = [{"notify": {"channel": "out", "message": "hello"}}, {"http": {"url": URL}}]
# selection_hash, trigger_hash and edit_hash. If one moves, an upgrade reads as an edit.
RELEASED = {
    "web": "0f65b1d435a00dd2 0cedc936c540f544 bdf807c0d51d8701",
    "json": "70a93186c198b568 76d49c9b04fa5ce6 bdf807c0d51d8701",
    "html": "8b8fc450698713c8 2e0c2763cbf88e2e bdf807c0d51d8701",
    "rss": "0f65b1d435a00dd2 d4d83ef4d1a630bf bdf807c0d51d8701",
    "slowed": "0f65b1d435a00dd2 d4d83ef4d1a630bf bdf807c0d51d8701",
    "sql": "24a2b1a8854b3e69 abc425d661a45e92 bdf807c0d51d8701",
    "s3": "5abdaa385f0beed1 af18785e4cbf3992 bdf807c0d51d8701",
    "sheet": "5abdaa385f0beed1 7ce1c6e94807f459 bdf807c0d51d8701",
    "rest": "b7fad9fb02d7b70e c2e8fcd8f7ff9fea bdf807c0d51d8701",
    "hook": "56c79fa7dae033a6 749772968ede2617 bdf807c0d51d8701",
    "stream": "4748cbcc22621769 55f51c8b8712aa91 bdf807c0d51d8701",
}


@pytest.fixture(scope="module")
def workflows(tmp_path_factory):
    path = tmp_path_factory.mktemp("hashes") / "picket.yaml"
    path.write_text(json.dumps({
        "connections": CONNECTIONS, "channels": {"out": {"type": "stdout"}},
        "workflows": {name: {"trigger": trigger, "steps": STEPS}
                      for name, trigger in TRIGGERS.items()}}))
    return json.loads(run_program(BUILD / "tests" / "config_dump", path).stdout)["workflows"]


def test_an_unchanged_config_keeps_the_hashes_of_the_release(workflows):
    assert {name: workflow["hashes"] for name, workflow in workflows.items()} == RELEASED
