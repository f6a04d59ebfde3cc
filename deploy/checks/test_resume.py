"""The chart's own commands, from a bucket to a bucket, with a runner that is killed half way."""

import json
import socket
import ssl
from io import BytesIO
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, Security
from distributed.comm import CommClosedError

from daskweak._cli.workers import Workers
from deploy.checks.chart import CREDENTIALS, Container, pod_specs, render
from deploy.checks.programs import Programs, eventually
from tests.minio import BUCKET

TLS = "tls://trial-scheduler:8786"
PASSES = 80
# Noise has no clusters to converge on, so every iteration is used.
JOB = f"""
method: kmeans
input: s3://{BUCKET}/points.parquet
output: {{output}}
id: name
params:
  n_clusters: 20
  tol: 0
  max_iter: {PASSES}
  random_state: 0
"""


class Run:
    """One release of the chart, with a process tree for each Pod."""

    def __init__(self, programs, minio, output, tls=None, **values):
        self._programs, self._tally = programs, programs.folder / "tally"
        self._tally.touch()
        self._secrets = {"bucket": {name: minio[name] for name in CREDENTIALS}, "tls": tls}
        env = {name: value for name, value in minio.items() if name not in CREDENTIALS} | {
            "DASK_DASKWEAK__CHECKPOINT_INTERVAL": "0",
            "DASK_DASKWEAK__LOCK_TIMEOUT": "5s",
            "DASK_DISTRIBUTED__SCHEDULER__PRELOAD": repr([str(Path(__file__).parent / "tally.py")]),
            "TALLY": str(self._tally),
        }
        values |= {"env": env, "secrets": ["bucket"], "tlsSecret": "tls" if tls else ""}
        job = JOB.format(output=output).encode()
        self._objects = render(job=job, worker={"threads": 1}, **values)

        if "DaskJob" in self._objects:
            self.start("scheduler")
        self.workers = [self.start("worker", index) for index in (1, 2)]
        self.runner = self.start("runner")

    def start(self, role, index=0, hostname=None):
        spec = pod_specs(self._objects)[role]
        given = {"JOB_COMPLETION_INDEX": str(index), "DASK_WORKER_NAME": f"worker-{index}"}
        container = Container(spec, self._objects, self._secrets, self._programs.folder, **given)
        return container.start(self._programs, hostname)

    @property
    def passes(self):
        return self._tally.stat().st_size

    def await_passes(self, count):
        eventually(lambda: self.passes >= count or self.runner.poll() is not None, 180)
        assert self.runner.poll() is None


def outputs(bucket, name):
    """Every file of an output, by its path in it."""
    root = f"{BUCKET}/{name}/"
    return {path.removeprefix(root): data for path, data in bucket.cat(bucket.find(root)).items()}


@pytest.fixture(scope="module")
def undisturbed(minio, bucket, tmp_path_factory):
    """How many passes the job takes, and what it writes."""
    with Programs(tmp_path_factory.mktemp("undisturbed")) as programs:
        run = Run(programs, minio, f"s3://{BUCKET}/undisturbed")
        assert run.runner.wait(180) == 0
    assert run.passes >= PASSES
    return run.passes, outputs(bucket, "undisturbed")


@pytest.fixture
def check_resumed(undisturbed, bucket, minio, programs):
    def check(run, name):
        passes, expected = undisturbed
        assert run.runner.wait(180) == 0
        assert "resumed" in run.runner.log
        # Only the pass that was under way, and the reading of the input, are done twice.
        assert passes <= run.passes <= passes + 8

        found = outputs(bucket, name)
        assert found.keys() == expected.keys() >= {"summary.json", "report.html"}
        table, expected_table = (
            pd.read_csv(BytesIO(files["predictions.csv"])) for files in (found, expected)
        )
        pd.testing.assert_frame_equal(table, expected_table, rtol=1e-8, atol=0)
        assert json.loads(found["summary.json"])["n_rows"] == len(table) == 100_000

        logs = [program.log.encode() for program in programs]
        for content in [*logs, *bucket.cat(bucket.find(BUCKET)).values()]:
            assert not any(minio[name].encode() in content for name in CREDENTIALS)

    return check


def test_a_job_s_first_pod_vanishes_with_its_scheduler(programs, minio, undisturbed, check_resumed):
    run = Run(programs, minio, f"s3://{BUCKET}/job", mode="job")
    run.await_passes(undisturbed[0] // 2)
    run.runner.vanish()
    assert run.passes < undisturbed[0] - 20
    # As the Job's controller does. From another machine, the old lock can only be waited out.
    run.runner = run.start("runner", hostname="trial-scheduler")
    check_resumed(run, "job")
    assert [worker.poll() for worker in run.workers] == [None, None]


def test_a_dask_job_s_runner_is_killed_under_tls(
    programs, minio, undisturbed, check_resumed, certificate
):
    ours = certificate()
    run = Run(programs, minio, f"s3://{BUCKET}/tls", tls=ours, mode="operator")
    run.await_passes(undisturbed[0] // 2)
    [runner] = psutil.Process(run.runner.pid).children()
    runner.kill()
    assert run.passes < undisturbed[0] - 20
    check_resumed(run, "tls")
    assert "Exit code 137. Retry 1 of 3." in run.runner.log

    def connect(files):
        mine = {"tls_client_cert": files["tls.crt"], "tls_client_key": files["tls.key"]}
        return Client(TLS, security=Security(tls_ca_file=ours["ca.crt"], **mine))

    with connect(ours) as client:
        assert [address[:6] for address in client.nthreads()] == ["tls://"] * 2
    with pytest.raises(CommClosedError):
        connect(certificate())
    with pytest.raises(ConnectionError, match="If it uses TLS"):
        Workers(TLS.replace("tls", "tcp")).connected().__enter__()

    anonymous = ssl.create_default_context(cadata=ours["ca.crt"])
    anonymous.check_hostname = False
    with (
        anonymous.wrap_socket(socket.create_connection(("127.0.0.1", 8786), 10)) as stream,
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
    ):
        stream.recv(1)
