"""The image, built with buildah, and run as the chart's security context asks."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from urllib.request import urlopen

import pandas as pd
import pytest
from packaging.utils import canonicalize_name
from sklearn.datasets import make_blobs

from deploy.checks.chart import ROOT, Container, pod_specs, render
from deploy.checks.programs import eventually, output_of
from tests.minio import BUCKET


class Image:
    def __init__(self, root, config):
        self.root, self.config = root, config

    def start(self, programs, command, mounts, environment=None):
        """As the image's user, without privileges, on a read-only root and with these mounts."""
        user, group = self.config["User"].split(":")
        sandbox = ["bwrap", "--ro-bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        # Every container runtime adds these two.
        sandbox += ["--perms", "1777", "--tmpfs", "/dev/shm", "--ro-bind", *["/etc/hosts"] * 2]
        (self.root / "etc/hosts").touch()
        for target, source in mounts.items():
            (self.root / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
            source.chmod(0o777)
            sandbox += ["--ro-bind" if target.startswith("/etc") else "--bind", source, target]
        sandbox += ["--chdir", self.config["WorkingDir"]]
        sandbox += ["setpriv", "--reuid", user, "--regid", group, "--clear-groups"]
        env = dict(item.split("=", 1) for item in self.config["Env"]) | (environment or {})
        return programs.start(*sandbox, *command, env=env)

    def run(self, programs, *command, scratch=None):
        """What `docker run --read-only` would print."""
        mounts = {"/tmp": scratch or Path(mkdtemp(dir=programs.folder))}
        program = self.start(programs, [*self.config["Entrypoint"], *command], mounts)
        assert program.wait(300) == 0
        return program.log

    def compiled_anew(self, scratch):
        def kernels(folder):
            return {file.name for file in folder.rglob("*.nbc")}

        assert kernels(scratch / "kernels")
        return kernels(scratch / "kernels") - kernels(self.root / "opt/kernels")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    tools, folder = Path(os.environ["DASKWEAK_TOOLS"]), tmp_path_factory.mktemp("image")
    storage = ["--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]

    def buildah(*words):
        return output_of("buildah", *storage, *words).strip()

    (folder / "pip.conf").write_text("[global]\nno-index = true\nfind-links = /mnt\n")
    base = buildah("from", "scratch")
    buildah("add", base, tools / "base", "/")
    buildah("add", base, folder / "pip.conf", "/etc/pip.conf")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", base)
    buildah("commit", "--rm", base, "localhost/base")

    options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base"]
    options += ["--volume", f"{tools}/wheels:/mnt:ro", "--file", ROOT / "deploy/Dockerfile"]
    buildah("build", *options, "--tag", "localhost/daskweak", ROOT)
    config = json.loads(buildah("inspect", "--type=image", "localhost/daskweak"))["OCIv1"]["config"]
    root = buildah("mount", buildah("from", "--pull-never", "localhost/daskweak"))
    yield Image(Path(root), config)
    shutil.rmtree(folder)


def test_the_user_is_not_root_and_can_write_only_to_tmp(image, programs):
    assert image.run(programs, "id", "-u") == "10001\n"
    find = "find / -xdev -type d -writable -prune 2>/dev/null; true"
    assert image.run(programs, "sh", "-c", find) == "/tmp\n"


def test_every_package_is_pinned(image, programs):
    pins = (ROOT / "deploy/constraints.txt").read_text().splitlines()
    installed = json.loads(image.run(programs, "pip", "list", "--format=json"))
    versions = {canonicalize_name(item["name"]): item["version"] for item in installed}
    loose = {name for name, version in versions.items() if f"{name}=={version}" not in pins}
    assert loose == {"daskweak", "pip", "setuptools"}


@pytest.mark.parametrize(
    "job",
    [
        "kmeans --drop class -p n_clusters=3",
        "gaussian-mixture --drop class -p n_components=3",
        "label-propagation --label class",
        "self-training-classifier --label class",
    ],
)
def test_a_first_job_compiles_nothing(image, programs, tmp_path, job):
    points, classes = make_blobs(5_000, 8, centers=3, random_state=0)
    table = pd.DataFrame(points).add_prefix("x")
    table["class"] = pd.Series(classes).map("abc".__getitem__)[:30]
    (scratch := tmp_path / "scratch").mkdir()
    table.to_csv(scratch / "table.csv", index=False)
    method, *options = job.split()
    image.run(
        programs, "daskweak", "fit", method, "table.csv", "-o", "out", *options, scratch=scratch
    )
    found = pd.read_csv(scratch / "out/predictions.csv")["label"]
    assert pd.crosstab(found, classes).max().sum() > 0.99 * len(classes)
    assert image.compiled_anew(scratch) == set()


def test_the_chart_s_pods_run_a_job_in_it(image, programs, minio, bucket):
    job = {"method": "kmeans", "id": "name", "input": f"s3://{BUCKET}/points.parquet"}
    job["output"] = f"s3://{BUCKET}/out"
    objects = render(job=json.dumps(job).encode(), secrets=["bucket"], worker={"threads": 1})
    spec = pod_specs(objects)["runner"]

    def start(index):
        given = {"JOB_COMPLETION_INDEX": str(index)}
        pod = Container(spec, objects, {"bucket": minio}, programs.folder, **given)
        return image.start(programs, pod.command, pod.mounts, pod.environment), pod.mounts["/tmp"]

    def dashboard():
        with suppress(OSError), urlopen("http://127.0.0.1:8787/status") as page:
            return page.read().decode()

    pods = [start(0)]
    assert "Bokeh.safely" in eventually(dashboard)
    pods += [start(1), start(2)]
    assert pods[0][0].wait(300) == 0
    with bucket.open(f"{BUCKET}/out/predictions.csv") as table:
        assert len(pd.read_csv(table)) == 100_000
    assert [image.compiled_anew(scratch) for _, scratch in pods] == [set()] * 3
