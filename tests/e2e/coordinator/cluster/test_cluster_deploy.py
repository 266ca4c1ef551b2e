"""The Compose file and the manifests of a cluster. No container engine runs here, so their command
lines run on loopback against a real PostgreSQL, with paths, names and ports moved."""

import re

import pytest
import yaml

from support import BUILD, ROOT, Daemon, Feed, free_port, http_request, run_program, wait_for

pytestmark = pytest.mark.plain_build

DEPLOY = ROOT / "deploy"
TOKEN = "a-token-for-this-test"


class Site:
    """Each named host gets loopback ports and a data folder of its own. They share /etc."""

    def __init__(self, root, supervise, origin):
        self.root, self.supervise, self.feed = root, supervise, Feed("first")
        self.feed_url, self.ports, self.nodes = origin.serve("/feed", self.feed), {}, {}

    def address(self, host, port):
        return f"127.0.0.1:{self.ports.setdefault((host, port), free_port())}"

    def argv(self, host, command):
        def move(text):
            text = text.replace("/etc/", f"{self.root}/etc/").replace("0.0.0.0", host)
            text = text.replace("/var/", f"{self.root}/{host}/").replace("$(POD_IP)", "127.0.0.1")
            return re.sub(r"([\w.-]+):(742[01])", lambda found: self.address(*found.groups()), text)

        return [BUILD / command[0], *map(move, command[1:])]

    def write_config(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace("https://example.com/feed.xml", self.feed_url))

    def start(self, host, command, **env):
        return self.supervise(Daemon(self.argv(host, command), self.root, host, env)).start()

    def run(self, host, command):
        return run_program(*self.argv(host, command), expect=None,
                           env={"PICKET_TOKEN": TOKEN, "PICKET_API": self.address(host, "7420")})

    def get(self, host, path):
        return http_request("GET", f"http://{self.address(host, '7420')}{path}",
                            headers={"Authorization": f"Bearer {TOKEN}"})

    def wait_joined(self, healthcheck):
        for host in self.nodes:
            self.nodes[host].wait_until(lambda: self.run(host, healthcheck).returncode == 0)
            wait_for(lambda: len(self.get(host, "/v1/cluster").json["nodes"]) == len(self.nodes))

    def assert_outlives_its_leader(self, command):
        """Starts a worker with command."""
        def fired():
            return re.findall(r'"link":"https://example.com/(\w+)"',
                              "".join(node.stdout for node in self.nodes.values()))

        self.start("worker", command)
        wait_for(fired)
        [leader] = [host for host, node in self.nodes.items() if node.stdout]
        other = next(host for host in self.nodes if host != leader)
        wait_for(lambda: self.get(other, "/v1/runs?state=succeeded").json["runs"])
        self.nodes[leader].kill()
        self.feed.add("second")
        wait_for(lambda: self.run(other, ["picket", "poll", "news"]).returncode == 0)
        wait_for(lambda: "second" in fired())
        assert sorted(fired()) == ["first", "second"]


@pytest.fixture
def site(tmp_path, supervise, origin):
    return Site(tmp_path, supervise, origin)


def test_the_compose_commands_make_a_cluster(site, cluster):
    services = yaml.safe_load((DEPLOY / "docker/compose.cluster.yaml").read_text())["services"]
    database = services["database"]["environment"]
    site.write_config("/etc/picket/picket.yaml", (DEPLOY / "docker/picket.yaml").read_text())
    assert site.run("keygen", services["keygen"]["command"]).returncode == 0
    for host in ["coordinator-a", "coordinator-b"]:
        service = services[host]
        assert service["hostname"] == host
        assert service["environment"]["PICKET_CLUSTER"] == (
            f"postgres://{database['POSTGRES_USER']}:${{PICKET_DB_PASSWORD}}@database:5432/"
            + database["POSTGRES_DB"])
        site.nodes[host] = site.start(host, service["command"], PICKET_TOKEN=TOKEN,
                                      PICKET_CLUSTER=cluster.url)
    site.wait_joined(service["healthcheck"]["test"][1:])
    site.assert_outlives_its_leader(services["worker"]["command"])


def test_the_pods_commands_make_a_cluster_that_passes_its_probes(site, cluster):
    files = [DEPLOY / "kubernetes/config.yaml", *DEPLOY.glob("kubernetes-cluster/*")]
    objects = {document["kind"]: document
               for file in files for document in yaml.safe_load_all(file.read_text())}
    [node], [worker] = (objects[kind]["spec"]["template"]["spec"]["containers"]
                        for kind in ["StatefulSet", "Deployment"])
    site.write_config("/etc/picket/config/picket.yaml", objects["ConfigMap"]["data"]["picket.yaml"])
    assert site.run("admin", ["picket", "keygen", "/etc/picket/keys"]).returncode == 0
    pods = objects["StatefulSet"]
    for n in range(pods["spec"]["replicas"]):
        host = f"{pods['metadata']['name']}-{n}.{pods['spec']['serviceName']}"
        assert f"tcp://{host}:7421" in " ".join(worker["command"])
        site.nodes[host] = site.start(host, node["command"], PICKET_TOKEN=TOKEN,
                                      PICKET_CLUSTER=cluster.url)
    site.wait_joined(["picket", "cluster"])

    def statuses(probe):
        return sorted(site.get(host, node[probe]["httpGet"]["path"]).status for host in site.nodes)

    # With no worker yet, the Service must still lead to the hooks and the dashboard.
    wait_for(lambda: statuses("readinessProbe") == [200, 200, 503])
    assert statuses("livenessProbe") == [200] * 3
    site.assert_outlives_its_leader(worker["command"])
