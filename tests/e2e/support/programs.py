"""Running programs, to their end or in the background, and noticing when one crashes."""

import contextlib
import json
import os
import re
import signal
import subprocess
import textwrap
from pathlib import Path

import yaml

from .environment import BUILD, child_environment
from .waiting import PATIENCE_S, wait_for

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: ")


def assert_no_sanitizer_report(text):
    found = SANITIZER_REPORT.search(text)
    assert not found, f"sanitizer report:\n{text[found.start():][:8000]}"


def json_lines(text):
    """Splits at line feeds alone: U+2028 and its kin are legal inside a JSON string."""
    return [json.loads(line) for line in text.split("\n") if line]


def write_config(path, config):
    """Writes YAML text (dedented), bytes or a dict to path, and returns path."""
    if isinstance(config, dict):
        config = yaml.safe_dump(config, sort_keys=False, allow_unicode=True, width=10_000)
    elif isinstance(config, str):
        config = textwrap.dedent(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(config.encode() if isinstance(config, str) else config)
    return path


def run_program(*argv, expect=0, env=None, timeout=PATIENCE_S, **options):
    """Gives the CompletedProcess, as text. expect is the exit status, or None for any but a crash.
    Other options, such as cwd and input, go to subprocess.run."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(arg) for arg in argv], env=child_environment(env), timeout=timeout,
                          capture_output=True, encoding="utf-8", errors="replace", **options)
    assert_no_sanitizer_report(done.stderr)
    as_expected = done.returncode >= 0 if expect is None else done.returncode == expect
    assert as_expected, (f"{' '.join(done.args)} exited {done.returncode}\n"
                         f"{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done


def run_picket(*args, **options):
    return run_program(BUILD / "picket", *args, **options)


def _live_processes():
    """Yields (pid, parent, session) of each process that is not a zombie."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError, ValueError):
            stat = Path("/proc", pid, "stat").read_bytes()
            state, parent, _, session = stat.rpartition(b")")[2].split()[:4]
            if state != b"Z":
                yield int(pid), int(parent), int(session)


def _pass_on_niceness(pid):
    """Linux may schedule each session as a group of its own, which `nice` does not reach."""
    if os.nice(0):
        with contextlib.suppress(OSError):
            Path(f"/proc/{pid}/autogroup").write_text(str(os.nice(0)))


class Daemon:
    """A program in the background, in a session of its own, so that all it starts can be found.
    Its output gathers, over all starts, in NAME.out and NAME.log in folder."""

    def __init__(self, argv, folder, name=None, env=None, **popen_options):
        self.argv = list(argv)
        self.dir = Path(folder)
        self.dir.mkdir(parents=True, exist_ok=True)
        self.name = name or Path(self.argv[0]).name
        self.env = dict(env or {})
        self.popen_options = popen_options
        self.process = None
        self._sessions = []

    def start(self):
        assert self.process is None, f"{self.name} is already started"
        options = {"cwd": self.dir, "stdin": subprocess.DEVNULL, **self.popen_options}
        with open(self._path("out"), "ab") as out, open(self._path("log"), "ab") as log:
            self.process = subprocess.Popen(
                [str(arg) for arg in self.argv], stdout=out, stderr=log, start_new_session=True,
                env=child_environment(self.env), **options)
        self._sessions.append(self.process.pid)
        _pass_on_niceness(self.process.pid)
        return self

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self._read("log")

    @property
    def stdout(self):
        return self._read("out")

    def children(self):
        """The pids of its living children."""
        return sorted(pid for pid, parent, _ in _live_processes() if parent == self.pid)

    def family(self):
        """The pids of all living processes that any start of it led to, orphans too."""
        return [pid for pid, _, session in _live_processes() if session in self._sessions]

    def signal(self, number):
        self.process.send_signal(number)

    def assert_running(self):
        status = self.process.poll()
        assert status is None, f"{self.name} exited {status}:\n{self.log[-4000:]}"

    def wait_until(self, condition, what=None, **options):
        """wait_for, but it gives up at once if the program dies."""
        def check():
            self.assert_running()
            return condition()

        return wait_for(check, what or f"{self.name} to be ready", **options)

    def wait_for_log(self, text, count=1):
        self.wait_until(lambda: self.log.count(text) >= count, f"{text!r} in the log")

    def wait(self):
        """Waits for it to end by itself, and gives the exit status."""
        status = self.process.wait(PATIENCE_S)
        self.process = None
        return status

    def stop(self, expect=0):
        """SIGTERM. expect is the exit status, or None for any."""
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        status = self.wait()
        assert expect in (None, status), f"{self.name} exited {status}:\n{self.log[-4000:]}"

    def kill(self, children=True):
        """SIGKILL, by default of all that it started as well."""
        if self.process:
            self.process.kill()
            self.wait()
        if children:
            wait_for(self._kill_family, f"the children of {self.name} to die")
            self._sessions.clear()

    def close(self):
        """Stops it, and fails if it had crashed, ends badly or left a sanitizer's report."""
        try:
            if self.process:
                self.assert_running()
                self.stop()
        finally:
            self.kill()
            assert_no_sanitizer_report(self.log)

    def __enter__(self):
        return self if self.process else self.start()

    def __exit__(self, *_):
        self.kill()

    def _kill_family(self):
        family = self.family()
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not family

    def _path(self, suffix):
        return self.dir / f"{self.name}.{suffix}"

    def _read(self, suffix):
        path = self._path(suffix)
        return path.read_bytes().decode(errors="replace") if path.exists() else ""
