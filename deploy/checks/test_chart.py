"""What the chart renders, and what it refuses."""

import re
import shlex

import pytest
from dask.utils import parse_bytes

from deploy.checks.chart import EVERY_OPTION, MODES, Container, helm, pod_specs, render

pytestmark = pytest.mark.parametrize("mode", MODES)


def test_the_job_file_and_variables_arrive_unchanged(mode, tmp_path):
    text = "{{ .Release.Name }} <no value> $(HOME) $$ `id` 'é\" \\n"
    job = f"\ufeff  # {text}\r\n---\r\ninput:\t{text}  \r\n\r\n".encode() + b"\xe9\x85"
    objects = render(mode=mode, job=job, env={"HOME": "/tmp", "TEXT": "$(HOME) $$ 'é\"\n"})
    runner = Container(pod_specs(objects)["runner"], objects, {}, tmp_path)
    assert (runner.mounts["/etc/daskweak/job"] / "job.yaml").read_bytes() == job
    assert runner.environment["TEXT"] == "$(HOME) $$ 'é\"\n"


@pytest.mark.parametrize(("memory", "size"), [("1.5Gi", 3 * 2**29), ("900M", 9 * 10**8)])
def test_a_worker_is_told_its_container_s_limits(mode, memory, size):
    objects = render(mode=mode, worker={"threads": 3, "memory": memory})
    [container] = pod_specs(objects)["worker"]["containers"]
    words = shlex.split(" ".join(container["args"]))
    assert words[words.index("--nthreads") + 1] == "3"
    assert parse_bytes(words[words.index("--memory-limit") + 1]) == size
    limits = {"cpu": "3", "memory": memory, "ephemeral-storage": "8Gi"}
    assert container["resources"] == {"limits": limits, "requests": limits}


def test_large_numbers_stay_whole(mode):
    text = helm("template", mode=mode, deadlineSeconds=2_000_000, waitSeconds=1_000_000)
    assert "activeDeadlineSeconds: 2000000" in text
    assert "e+0" not in text


def test_no_pod_has_more_than_it_needs(mode):
    for role, spec in pod_specs(render(mode=mode, **EVERY_OPTION)).items():
        [container] = spec["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert spec["automountServiceAccountToken"] is False
        assert ("envFrom" in container) == (role != "scheduler")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"job": b""}, "--set-file job=job.yaml"),
        ({"image": ""}, "There is no image"),
        ({"name": "1st"}, "must start with a letter"),
        ({"workers": 3}, "'workers' not allowed"),
        ({"worker": {"memory": "4GB"}}, "/worker/memory"),
        ({"worker": {"threads": 0.5}}, "/worker/threads"),
        ({"retries": -1}, "/retries"),
        ({"autoscaling": {"maximum": 1}}, "autoscaling"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "x"}}, "Put it in a Secret"),
    ],
)
def test_a_mistake_is_named(mode, options, message):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        render(mode=mode, **options)
