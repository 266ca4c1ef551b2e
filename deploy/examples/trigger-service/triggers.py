"""Has Picket watch some feeds, and prints each new item. See picket.yaml beside this file.

usage: triggers.py PORT NAME=FEED_URL...
"""

import base64
import hmac
import http.server
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

API = "http://" + os.environ.get("PICKET_API", "127.0.0.1:7420")
TOKEN = os.environ["ACME_TOKEN"]
KEY = base64.b64decode(os.environ["ACME_SECRET"].removeprefix("whsec_"))


def ask(method, path, body=None):
    request = urllib.request.Request(API + path, json.dumps(body).encode() if body else None,
                                     {"Authorization": f"Bearer {TOKEN}"}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=30) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as refusal:
        sys.exit(f"{method} {path}: {json.load(refusal)['detail']}")


def watch(name, url):
    """Putting the same workflow again changes nothing, so this is safe at every start."""
    ask("PUT", "/v1/workflows/" + urllib.parse.quote(name, safe=""), {
        "trigger": {"rss": {"url": url, "every": "10m"}},
        "steps": [{"notify": {"channel": "acme", "message": "${{ item.title }}"}}]})


def is_signed(headers, body):
    """By the rules of Standard Webhooks."""
    sent = headers.get("webhook-timestamp", "")
    mac = hmac.digest(KEY, f"{headers.get('webhook-id')}.{sent}.".encode() + body, "sha256")
    return (sent.isdecimal() and abs(time.time() - int(sent)) < 300
            and any(hmac.compare_digest(signature.encode(), b"v1," + base64.b64encode(mac))
                    for signature in headers.get("webhook-signature", "").split()))


class Events(http.server.BaseHTTPRequestHandler):
    # An event may come twice, with the same id. Keep the ids where you keep what they caused.
    handled = set()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed = is_signed(self.headers, body)
        if signed and (event := json.loads(body))["id"] not in self.handled:
            print(f"{event['data']['workflow']}: {event['data']['message']}", flush=True)
            self.handled.add(event["id"])
        self.send_response(204 if signed else 401)
        self.end_headers()


if len(sys.argv) < 3:
    sys.exit(__doc__)
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Events)
prefix = ask("GET", "/v1/me")["prefix"]
for feed in sys.argv[2:]:
    name, _, url = feed.partition("=")
    watch(prefix + name, url)
    print(f"watching {prefix}{name}", flush=True)
server.serve_forever()
