"""Named tokens, and a coordinator as the holder of one sees it."""

import copy

from .stored import open_config

ROLES = ["read", "operate", "edit", "admin"]
ADMIN = "value-of-api_token"


def token(name, role="edit", **options):
    """An entry of settings.tokens."""
    return {name: {"token": f"value-of-{name}", "role": role, **options}}


def tenant(name, role="edit", **options):
    return token(name, role, **{"prefix": f"{name}.", "channels": ["log"], **options})


def guarded_config(tokens, settings=None, **more):
    return open_config(settings={"api_token": ADMIN, "tokens": tokens, **(settings or {})}, **more)


def holder(running, name):
    """The same coordinator, asked with that token."""
    view = copy.copy(running)
    view.token = f"value-of-{name}"
    return view


def audit(running, **query):
    entries, after = [], None
    while True:
        page = running.get("/v1/audit", after=after, **query)
        entries += page["entries"]
        if not (after := page["next"]):
            return entries
