import os
import signal

import numpy as np
import pandas as pd
import psutil
import pytest
import s3fs

from deploy.checks.chart import CREDENTIALS
from deploy.checks.programs import Programs, output_of
from tests.minio import BUCKET, running_minio


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No check sees another network, or the user's own clusters and buckets."""
    if [name for name, link in psutil.net_if_stats().items() if link.isup] != ["lo"]:
        pytest.exit("Start these checks with deploy/check, which isolates them.", returncode=2)
    # So that the servers are stopped, however the checks are.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "DASK_", "FSSPEC_", "HELM_", "HTTP", "KUBE")):
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / "kubeconfig"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000")
        yield


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """Makes what a TLS Secret holds, by the guide's command. Each call has its own authority."""

    def make():
        folder = tmp_path_factory.mktemp("tls")
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=daskweak"
        output_of(*request.split(), "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
        files = {file.name: file.read_text() for file in folder.iterdir()}
        return files | {"ca.crt": files["tls.crt"]}

    return make


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as environment:
        yield environment


@pytest.fixture(scope="module")
def bucket(minio):
    """The store, with points.parquet in it: 100,000 named rows of noise."""
    key, secret = (minio[name] for name in CREDENTIALS)
    url = minio["AWS_ENDPOINT_URL"]
    files = s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=url, use_listings_cache=False)
    points = pd.DataFrame(np.random.default_rng(0).random((100_000, 12))).add_prefix("x")
    points["name"] = "row " + points.index.astype(str)
    files.pipe(f"{BUCKET}/points.parquet", points.to_parquet(row_group_size=25_000))
    return files
