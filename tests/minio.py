"""A MinIO server on loopback, for tests that need a real object store."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

BUCKET = "bucket"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running_minio(folder):
    """Yields the environment variables that lead to it. It has an empty bucket, BUCKET."""
    import s3fs

    address, key, secret = f"127.0.0.1:{free_port()}", secrets.token_hex(8), secrets.token_hex(16)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    command = ["minio", "server", folder / "data", "--address", address]
    settings = {
        "MINIO_ROOT_USER": key,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "HOME": str(folder),
    }
    with (
        open(folder / "minio.log", "w") as log,
        subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as server,
    ):
        try:
            # Nothing may ask a cloud's metadata address for a region or credentials.
            os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
            options = {"key": key, "secret": secret, "endpoint_url": f"http://{address}"}
            _make_bucket(s3fs.S3FileSystem(**options), server)
            yield {
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()


def _make_bucket(fs, server):
    deadline = time.monotonic() + 60
    while True:
        try:
            return fs.mkdir(BUCKET)
        except Exception:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
