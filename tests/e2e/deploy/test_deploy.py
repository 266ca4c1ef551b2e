"""The Debian package, the systemd units and the container files.

No init system or container engine runs here. So besides having each file judged by its own tool,
the tests run the command lines that it holds, with its paths and ports moved."""

import re
import shlex
import shutil

import pytest
import yaml

from support import (BUILD, ROOT, Daemon, Feed, free_port, http_request, need_program,
                     port_is_open, run_picket, run_program)
from support.main_job import check_main_job

pytestmark = pytest.mark.plain_build

DEPLOY = ROOT / "deploy"
UNITS = ["picket.service", "picket-worker.service"]
TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need_program("dpkg-shlibdeps")
    done = run_program(DEPLOY / "debian/build-package", BUILD, tmp_path_factory.mktemp("package"),
                       timeout=300)
    return done.stdout.strip()


@pytest.fixture
def tree(package, tmp_path):
    """The package's files, outside the checkout."""
    run_program("dpkg-deb", "--extract", package, tmp_path / "tree")
    return tmp_path / "tree"


class Site:
    """Stands for a host or a cluster: the folder `root`, with loopback ports of its own."""

    def __init__(self, root, origin, supervise):
        self.root, self.origin, self.supervise = root, origin, supervise
        self.api_port, self.fleet_port = free_port(), free_port()
        self.feed = Feed("news")

    def move(self, text):
        text = re.sub(r"(?<![\w/])/(?=etc/|var/|usr/bin/)", f"{self.root}/", text)
        text = re.sub(r"[\w.-]+:7420", f"127.0.0.1:{self.api_port}", text)
        text = re.sub(r"[\w.-]+:7421", f"127.0.0.1:{self.fleet_port}", text)
        return text.replace("https://example.com/feed.xml", self.origin.serve("/feed", self.feed))

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.move(text))

    def argv(self, command):
        program, *args = map(self.move, command)
        return [BUILD / program, *args]

    def start(self, command, **env):
        return self.supervise(Daemon(self.argv(command), self.root, env=env)).start()

    def status(self, path):
        if port_is_open(self.api_port):
            return http_request("GET", f"http://127.0.0.1:{self.api_port}{path}").status


@pytest.fixture
def site(tmp_path, origin, supervise):
    return Site(tmp_path / "tree", origin, supervise)


def test_the_package_runs_the_main_job(tree, coordinator, origin):
    check_main_job(coordinator, origin, tree / "usr/bin/picket")


def test_the_package_declares_its_needs_and_protects_its_settings(package, tree):
    depends = run_program("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ["librocksdb", "libzmq5", "libcurl4", "tzdata"])
    assert run_program("dpkg-deb", "--info", package, "conffiles").stdout.split() == [
        "/etc/default/picket", "/etc/default/picket-worker", "/etc/picket/picket.yaml"]
    assert (tree / "etc/default/picket").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", UNITS)
def test_systemd_accepts_the_unit_and_finds_it_hardened(tree, name):
    analyze = need_program("systemd-analyze")
    unit = tree / "lib/systemd/system" / name
    unit.write_text(unit.read_text().replace("/usr/bin/", f"{tree}/usr/bin/"))
    verified = run_program(analyze, "verify", "--man=no", "--recursive-errors=no", unit)
    assert name not in verified.stdout + verified.stderr
    run_program(analyze, "security", "--offline=true", "--threshold=20", unit)


def exec_start(unit, **variables):
    text = (DEPLOY / "systemd" / unit).read_text().replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1]
    return shlex.split(re.sub(r"\$\{?(\w+)}?", lambda found: variables[found[1]], line))


def test_the_units_commands_make_a_fleet_on_the_sample_config(tree, site):
    site.write("/etc/picket/picket.yaml", (tree / "etc/picket/picket.yaml").read_text())
    run_picket("keygen", tree / "etc/picket/keys")
    coordinator = site.start(exec_start("picket.service", PICKET_FLAGS=(
        "--api 127.0.0.1:7420 --workers 0 --fleet tcp://0.0.0.0:7421 --keys /etc/picket/keys")))
    site.start(exec_start("picket-worker.service", PICKET_JOIN="tcp://127.0.0.1:7421",
                          CREDENTIALS_DIRECTORY="/etc/picket/keys", PICKET_WORKER_FLAGS=""))
    events = tree / "var/lib/picket/events.jsonl"
    coordinator.wait_until(lambda: events.exists() and "example.com/news" in events.read_text())


def test_the_compose_commands_make_a_fleet(site):
    services = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())["services"]
    site.write("/etc/picket/picket.yaml", (DEPLOY / "docker/picket.yaml").read_text())
    for _ in range(2):  # It runs again on every `docker compose up`.
        run_program(*site.argv(services["keygen"]["command"]))
    coordinator = site.start(services["coordinator"]["command"], PICKET_TOKEN=TOKEN)
    site.start(services["worker"]["command"])
    coordinator.wait_until(lambda: "example.com/news" in coordinator.stdout)
    run_program(*site.argv(services["coordinator"]["healthcheck"]["test"][1:]),
                env={"PICKET_TOKEN": TOKEN, "PICKET_API": f"127.0.0.1:{site.api_port}"})


def test_the_images_are_named_for_this_version():
    files = [*DEPLOY.glob("docker/*"), *DEPLOY.glob("kubernetes*/*"), ROOT / "docs/deploy.md"]
    tags = {tag for file in files for tag in re.findall(r"picket:(\d+\.[\d.]+)", file.read_text())}
    assert tags == {run_picket("version").stdout.split()[1]}


def manifest(kind):
    return next(document for file in sorted(DEPLOY.glob("kubernetes/*.yaml"))
                for document in yaml.safe_load_all(file.read_text()) if document["kind"] == kind)


def test_the_pods_commands_make_a_fleet_that_passes_its_probes(site):
    [first], [second] = (manifest(kind)["spec"]["template"]["spec"]["containers"]
                         for kind in ["StatefulSet", "Deployment"])
    site.write("/etc/picket/config/picket.yaml", manifest("ConfigMap")["data"]["picket.yaml"])
    # As in a mounted Secret, each file is a link into a hidden folder.
    keys = site.root / "etc/picket/keys"
    run_picket("keygen", keys / "..data")
    for key in (keys / "..data").iterdir():
        (keys / key.name).symlink_to(f"..data/{key.name}")

    coordinator = site.start(first["command"], PICKET_TOKEN=TOKEN)
    coordinator.wait_until(lambda: site.status(first["livenessProbe"]["httpGet"]["path"]) == 200)
    # With no worker yet, the Service must still lead to the hooks and the dashboard.
    assert site.status("/readyz") == 503
    assert site.status(first["readinessProbe"]["httpGet"]["path"]) == 200
    site.start(second["command"])
    coordinator.wait_until(lambda: "example.com/news" in coordinator.stdout)
    assert site.status("/readyz") == 200


@pytest.fixture
def kubectl(tmp_path, cleanup):
    """Runs kubectl against a real kube-apiserver."""
    etcd, apiserver, client = map(need_program, ["etcd", "kube-apiserver", "kubectl"])
    store, peer, port = (f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}",
                         free_port())
    cleanup.enter_context(Daemon([
        etcd, "--data-dir=etcd", f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"], tmp_path))
    run_program("openssl", "genrsa", "-out", tmp_path / "sa.key", "2048")
    (tmp_path / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    server = cleanup.enter_context(Daemon([
        apiserver, f"--etcd-servers={store}", "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1", f"--secure-port={port}", "--cert-dir=.",
        "--endpoint-reconciler-type=none", "--token-auth-file=tokens",
        "--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
        "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"],
        tmp_path))

    def run(*args, **options):
        return run_program(client, f"--server=https://127.0.0.1:{port}", f"--token={TOKEN}",
                           "--certificate-authority=apiserver.crt", "--cache-dir=cache", *args,
                           cwd=tmp_path, env={"KUBECONFIG": tmp_path / "none"}, **options)

    server.wait_until(lambda: port_is_open(port) and run(
        "get", "--raw", "/readyz", expect=None).returncode == 0, timeout=180)
    return run


def test_a_kube_apiserver_accepts_the_manifests_as_restricted_pods(kubectl, tmp_path):
    kubectl("create", "namespace", "picket")
    kubectl("label", "namespace", "picket", "pod-security.kubernetes.io/warn=restricted")
    apply = ["apply", "--namespace=picket", "--dry-run=server", "--warnings-as-errors", "-f"]
    accepted = kubectl(*apply, DEPLOY / "kubernetes").stdout
    assert "statefulset.apps/picket created" in accepted
    assert "deployment.apps/picket-worker created" in accepted
    assert "poddisruptionbudget.policy/picket created" in kubectl(
        *apply, DEPLOY / "kubernetes/config.yaml", "-f", DEPLOY / "kubernetes-cluster").stdout

    # The same command refuses a fault, so its silence above means something.
    faulty = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "faulty") / "workers.yaml"
    faulty.write_text(faulty.read_text().replace("runAsNonRoot: true", "runAsNonRoot: false"))
    assert "runAsNonRoot" in kubectl(*apply, faulty, expect=1).stderr
