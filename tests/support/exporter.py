"""A running hwtop --serve, a strict reader of its metrics, and Debian's Prometheus."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import urllib.parse

import pytest

from support.program import PATIENCE, eventually

LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
SAMPLE = re.compile(rf"(\w+)(?:{{((?:{LABEL},?)+)}})? (-?[0-9.]+)")
JSON = {"Accept": "application/json"}


class Metrics:
    def __init__(self, text):
        self.text, self.series, self.types = text, {}, {}
        unescaped = lambda value: re.sub(r"\\(.)", lambda m: m[1].replace("n", "\n"), value)
        assert text.endswith("\n")
        for line in text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                family, kind = line.split()[2:]
                assert family not in self.types, f"{family} comes twice"
                self.types[family] = kind
            elif not line.startswith("# HELP "):
                match = SAMPLE.fullmatch(line)
                assert match and match[1] == family, line
                labels = {key: unescaped(value) for key, value in re.findall(LABEL, match[2] or "")}
                key = (family, frozenset(labels.items()))
                assert key not in self.series, f"{line} comes twice"
                self.series[key] = float(match[5])

    def all(self, family, **match):
        """The labels and value of each series that has these labels."""
        wanted = {(key, str(value)) for key, value in match.items()}
        return [(dict(l), v) for (f, l), v in self.series.items() if f == family and wanted <= l]

    def __call__(self, family, **match):
        """The value of the one such series, or None."""
        found = self.all(family, **match)
        assert len(found) <= 1, found
        return found[0][1] if found else None


def fetch(host, port, path, headers={}, method="GET"):
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


class Exporter:
    def __init__(self, hwtop, *arguments, address=0, stdout=subprocess.DEVNULL, **how):
        command, env = hwtop.launch(["--serve", address, "-d", 0.1, *arguments], **how)
        self.process = subprocess.Popen(command, env=env, stdout=stdout, stderr=subprocess.PIPE)
        said = self.process.stderr.readline().decode()
        if "built without the exporter" in said:
            self.process.communicate()
            pytest.skip("this build has no exporter")
        assert said.startswith("hwtop: serving on http://"), said
        url = urllib.parse.urlsplit(said.split()[-1])
        self.host, self.port = url.hostname, url.port

    def get(self, path, headers={}, method="GET"):
        return fetch(self.host, self.port, path, headers, method)

    def ok(self, path, headers={}):
        """Waits out a 503: the server may be starting, or a busy machine may have stalled it."""
        response = eventually(lambda: (r := self.get(path, headers)).status != 503 and r)
        assert response.status == 200, response.body
        return response

    def json(self, path):
        return json.loads(self.ok(path, JSON).body)

    def metrics(self):
        return Metrics(self.ok("/metrics").body.decode())

    def until(self, check):
        return eventually(lambda: check(metrics := self.metrics()) and metrics)

    def settle(self):
        """The metrics of a sample whose whole interval lies after this call."""
        taken = self.metrics()("hwtop_samples_total")
        return self.until(lambda metrics: metrics("hwtop_samples_total") > taken + 3)

    def close(self):
        """It must end quietly, which also lets the sanitizers have their say."""
        if self.process.stderr.closed:
            return
        self.process.send_signal(signal.SIGTERM)
        try:
            errors = self.process.communicate(timeout=PATIENCE)[1]
        finally:
            self.process.kill()
        assert (self.process.returncode, errors.decode()) == (0, "")


def unpacked(project, program):
    path = f"{project}/build/packages/unpacked/usr/bin:{os.environ['PATH']}"
    return shutil.which(program, path=path) or pytest.skip(f"needs {program}, from prometheus")


def lint(project, text):
    """What `promtool check metrics` objects to."""
    command = [unpacked(project, "promtool"), "check", "metrics"]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    complaints = (result.stdout + result.stderr).splitlines()
    assert bool(complaints) == bool(result.returncode)
    return complaints


class Prometheus:
    """It scrapes these ports of loopback as the job `hwtop`."""

    def __init__(self, project, folder, ports, rules=()):
        program = unpacked(project, "prometheus")
        folder.mkdir()
        # Its timeout cannot exceed the interval, so a busy machine loses some scrapes.
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(path) for path in rules],
            "scrape_configs": [
                {
                    "job_name": "hwtop",
                    "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}],
                }
            ],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
                + ["--web.listen-address=127.0.0.1:0"],
                cwd=folder,
                stderr=log,
            )
        self.port = None

    def listening(self):
        log = self.log.read_text()
        assert self.process.poll() is None, log
        return "ready to receive" in log and re.search(r'"Listening on" address=\S+:(\d+)', log)

    def api(self, path, **parameters):
        self.port = self.port or int(eventually(self.listening, 3 * PATIENCE)[1])
        query = urllib.parse.urlencode(parameters)
        answer = json.loads(fetch("127.0.0.1", self.port, f"/api/v1/{path}?{query}").body)
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def query(self, expression):
        """Waits for a result, and gives the labels and value of each of its series."""
        try:
            result = eventually(lambda: self.api("query", query=expression)["result"], 3 * PATIENCE)
        except AssertionError as error:
            raise AssertionError(expression) from error
        return [(series["metric"], float(series["value"][1])) for series in result]

    def close(self):
        self.process.kill()
        self.process.wait()


def pod_container(machine, pid, name, pod="web-0", namespace="shop", **facts):
    """A process in a container of containerd's under Kubernetes. Returns its cgroup."""
    identity = f"{pid:x}".ljust(64, "d")
    path = f"/kubepods.slice/cri-containerd-{identity}.scope"
    names = {"container-name": name, "sandbox-name": pod, "sandbox-namespace": namespace}
    notes = {f"io.kubernetes.cri.{key}": value for key, value in names.items()}
    task = f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{identity}"
    machine.write(f"{task}/config.json", json.dumps({"annotations": notes}))
    machine.container(pid, path, **facts)
    return path
