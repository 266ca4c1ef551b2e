"""A WebSub hub on loopback, and feeds that name it."""

import dataclasses
import hmac
import threading
import urllib.parse

from .feeds import Feed
from .net import http_request
from .origin import Response
from .waiting import wait_for


def websub_config(port, triggers, hosts=None, **settings):
    """One rss workflow for each entry of triggers. Unless they say so, only a push polls again."""
    return {
        "settings": {"public_url": f"http://127.0.0.1:{port}", "allow_private": ["127.0.0.0/8"],
                     "hosts": {"127.0.0.1": {"min_every": "100ms", **(hosts or {})}}, **settings},
        "workflows": {name: {"trigger": {"rss": {"every": "1d", **trigger}}}
                      for name, trigger in triggers.items()}}


class HubFeed(Feed):
    """Names hub in its body, while that is not None."""

    def __init__(self, hub, topic, format="rss"):
        super().__init__(format=format, etag=True)
        self.hub, self.topic = hub, topic

    def text(self):
        text = super().text()
        if not self.hub:
            return text
        if self.format == "json":
            return (f'{{"feed_url": "{self.topic}", "hubs": [{{"type": "rssCloud", "url": "x"}}, '
                    f'{{"type": "WebSub", "url": "{self.hub}"}}], {text[1:]}')
        links = "".join(f'<a:link xmlns:a="http://www.w3.org/2005/Atom" rel="{rel}" href="{url}"/>'
                        for rel, url in [("hub", self.hub), ("self", self.topic)] if url)
        return text.replace("<title>", links + "<title>", 1)


@dataclasses.dataclass
class Subscriber:
    topic: str
    callback: str
    secret: str

    def ask(self, **changes):
        """The hub's verification, or with changes something like it."""
        query = {"mode": "subscribe", "topic": self.topic, "challenge": "a+b c/=",
                 "lease_seconds": 86400, **changes}
        return http_request("GET", self.callback + "?" + urllib.parse.urlencode(
            {f"hub.{name}": value for name, value in query.items()}))

    def push(self, body=b"<rss/>", method="sha256", secret=None, signature=None):
        mac = hmac.new((secret or self.secret).encode(), body, method).hexdigest()
        header = f"{method}={mac}" if signature is None else signature
        return http_request("POST", self.callback, body, headers={"X-Hub-Signature": header}).status


class Hub:
    """Served at url. It verifies each request after its answer, unless lease_s is None."""

    def __init__(self, origin, lease_s=86400, path="/hub"):
        self.lease_s, self.asked, self.verified = lease_s, [], []
        self.url = origin.serve(path, self)

    def __call__(self, request):
        form = dict(urllib.parse.parse_qsl(request.text))
        assert (request.method, form["hub.mode"]) == ("POST", "subscribe")
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        subscriber = Subscriber(form["hub.topic"], form["hub.callback"], form["hub.secret"])
        self.asked.append(subscriber)
        if self.lease_s is not None:
            threading.Thread(target=self._verify, args=[subscriber], daemon=True).start()
        return Response(status=202)

    def _verify(self, subscriber):
        try:
            if subscriber.ask(challenge="c", lease_seconds=self.lease_s).text == "c":
                self.verified.append(subscriber)
        except OSError:
            pass

    def wait_verified(self, count=1):
        wait_for(lambda: len(self.verified) >= count, f"{count} verified requests")
        return self.verified[count - 1]
