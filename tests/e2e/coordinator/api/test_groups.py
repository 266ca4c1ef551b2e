"""The list of groups, and a definition as YAML."""

from support.hooks import hook_workflow
from support.stored import add_sources, feed_workflow, open_config, put, send


def test_groups_of_the_file_and_the_store_are_listed_also_while_empty(coordinator, origin):
    tokens = {"b": {"token": "b-token-5521", "role": "read", "prefix": "b."}}
    picket = coordinator(open_config(
        {"a": feed_workflow(), "c": feed_workflow(sources=[origin.url()]), "hook": hook_workflow()},
        settings={"api_token": "admin-9913", "tokens": tokens}), workers=0, token="admin-9913")
    for n in range(260):
        put(picket, f"b.{n}", hook_workflow())
    for name in ("b.last", "d"):
        put(picket, name, feed_workflow())
    add_sources(picket, "d", {"url": origin.url(), "name": "one"})

    groups = [{"name": name, "stored": name in ("b.last", "d")} for name in "a b.last c d".split()]
    assert picket.get("/v1/groups") == {"groups": groups, "next": None}
    assert picket.get("/v1/groups", limit=2) == {"groups": groups[:2], "next": "b.last"}
    assert picket.get("/v1/groups", limit=2, after="b.last") == {"groups": groups[2:], "next": None}
    own = picket.request("GET", "/v1/groups", headers={"Authorization": "Bearer b-token-5521"})
    assert own.json["groups"] == groups[1:2]
    for name, expected in {"d.one": ["d", True, True], "b.7": [None, True, False],
                           "hook": [None, False, False]}.items():
        shown = picket.get(f"/v1/workflows/{name}")
        assert [shown["group"], shown["stored"], shown["added"]] == expected


def test_a_definition_as_yaml_can_be_put_back_unchanged(coordinator, origin):
    picket = coordinator(open_config({"hook": hook_workflow()}), workers=0)
    put(picket, "news", feed_workflow(origin.url("/feed?key=secret-4410"), trigger={
        "headers": {"Accept": "*/*", "X-Key": "secret-7712"}, "where": "${{ item.title != '#' }}"}))
    shown = send(picket, "GET", "news/definition?format=yaml")
    assert shown.headers["Content-Type"] == "application/yaml"
    assert shown.body.startswith(b"trigger:\n  rss:\n") and b"secret" not in shown.body
    again = put(picket, "news", shown.body, 200, If_Match=shown.headers["ETag"])
    assert again.json["changed"] is False
    assert b"webhook:\n" in send(picket, "GET", "hook/definition?format=yaml").body
    send(picket, "GET", "news/definition?format=toml", expect=400)
