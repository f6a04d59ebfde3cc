"""The file system behind a URL, and what its failures mean to the user."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import fsspec

_S3 = ("s3://", "s3a://")
_S3_OPTIONS = {
    "default_block_size": 2**18,  # How far to read ahead. The default is 50 MiB, for any header.
    "use_listings_cache": False,  # Other processes write too.
    "max_concurrency": 1,  # dask owns the parallelism, and this saves a request for each read.
}
_DEADLINE_SECONDS = 30
# A user's name or password before the host, or a query such as that of a signed URL.
_SECRET = re.compile(r"://[^/]*:(?!\d+/)[^@]*@|^(https?|s3a?)://[^/]*@|://.*\?[\w-]+=")
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_CREDENTIALS = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, before this process and "
    "any workers start."
)


class NoBucket(FileNotFoundError):
    """Not just a file is absent."""


def refuse_secrets(url: str) -> None:
    """Paths go into task graphs, logs and summaries."""
    if _SECRET.search(url):
        raise ValueError(
            "A URL must not hold a user, a password or a signed query. Give the plain URL, and put "
            "credentials in the environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def filesystem_of(url: str) -> tuple[Any, str]:
    """The file system, and the path in it. Credentials are those of the calling process."""
    if not url.startswith(_S3):
        return fsspec.url_to_fs(url)
    try:
        return fsspec.url_to_fs(url, **_S3_OPTIONS)
    except ImportError as error:
        raise ValueError(f"{url} needs s3fs: pip install 'daskweak[s3]'.") from error


def deadline(url: str) -> dict[str, float]:
    """Options for a small request. Retries alone take minutes to give up on a silent server."""
    return {"timeout": _DEADLINE_SECONDS} if url.startswith(_S3) else {}


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Failures as `OSError`s that name the path and a remedy."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = "The disk is full. Free some space, or choose another path."
            raise OSError(error.errno, f"Cannot write {url}. {advice}") from error
        if url.startswith(_S3) and (plain := _of_s3(url, error)):
            raise plain from None  # A server's answer may quote the request, token and all.
        raise


def _of_s3(url: str, error: Exception) -> OSError | None:
    if not type(error).__module__.startswith(("botocore", "aio")) and not isinstance(
        error, OSError
    ):
        return None
    from botocore.exceptions import NoCredentialsError, PartialCredentialsError, ProfileNotFound

    cause = _USER_INFO.sub("", str(error)).rstrip(".") or "no answer"
    code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
    bucket = "/".join(url.split("/")[:3])
    if code == "NoSuchBucket":
        return NoBucket(f"The bucket {bucket} does not exist. Create it, or check its name.")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(f"{url} does not exist.")
    unknown = NoCredentialsError, PartialCredentialsError, ProfileNotFound
    if isinstance(error, (PermissionError, *unknown)):
        return PermissionError(f"No access to {bucket}: {cause} (asking for {url}). {_CREDENTIALS}")
    if code is not None:
        return OSError(f"The object store refused {url}: {cause}.")
    return ConnectionError(
        f"Cannot reach {bucket}: {cause}. Check the network and AWS_ENDPOINT_URL."
    )
