"""Where a job runs: on this machine's cores, or on the workers of a scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import click
import dask
from dask.utils import parse_timedelta
from distributed import Client, Security
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.exceptions import WorkerStartTimeoutError

from daskweak._cli import admission
from daskweak._engine.heartbeat import every
from daskweak._locations import Location

_PULSE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Workers:
    scheduler: str | None = None
    count: int = 1
    """How many to wait for."""
    wait: float | None = None
    """Seconds for the scheduler and them. None: dask's connect timeout, and then no limit."""

    @contextmanager
    def connected(self, *shared: Location) -> Iterator[None]:
        """Run on the workers, which must all have this daskweak and see the `shared` paths."""
        if self.scheduler is None:
            yield
            return
        started = time.monotonic()
        with _connect(self.scheduler, self.wait) as client:
            admission.check_scheduler(client)
            with _pulse(client):
                self._await_workers(client, time.monotonic() - started)
                admission.check_workers(client, shared)
                yield

    def _await_workers(self, client: Client, spent: float) -> None:
        if (present := len(client.nthreads())) < self.count:
            click.echo(f"Waiting for workers: {present} of {self.count} are there.", err=True)
        try:
            # To dask, a timeout of 0 is none.
            left = None if self.wait is None else max(self.wait - spent, 1e-3)
            client.wait_for_workers(self.count, left)
        except WorkerStartTimeoutError as error:
            raise TimeoutError(
                f"Only {error.available_workers} of {self.count} workers joined {self.scheduler} "
                f"in {self.wait:g} s. See why the others did not, or change --workers or --wait."
            ) from None


def _check_certificates(address: str) -> None:
    settings = "Set ca-file, client.cert and client.key under distributed.comm.tls in dask's config"
    try:
        context = Security().get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise ValueError(f"A TLS certificate cannot be read ({error}). {settings}.") from error
    if context is None and address.startswith("tls://"):
        raise ValueError(f"{address} needs a certificate. {settings}.")


def _connect(address: str, wait: float | None) -> Client:
    _check_certificates(address)
    # dask doubles its pause between tries, so one long attempt would notice the scheduler late.
    attempt = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    wait = attempt if wait is None else wait
    deadline = time.monotonic() + wait
    while True:
        try:
            return Client(address, timeout=min(attempt, max(deadline - time.monotonic(), 1)))
        except CommClosedError as error:
            raise ConnectionError(
                f"The scheduler at {address} broke off the connection. If it uses TLS, give a "
                "tls:// address, and its certificates in dask's distributed.comm.tls settings."
            ) from error
        except OSError as error:
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"No scheduler answered at {address} in {wait:g} s. "
                    "Check the address, or allow more time with --wait."
                ) from error
            click.echo(f"Waiting for the scheduler at {address}.", err=True)


@contextmanager
def _pulse(client: Client) -> Iterator[None]:
    """Submit an empty task now and then, so that an idle cluster is one that no job is using.

    An idle timeout can then remove the cluster of a job that vanished, and spares one whose job is
    busy on the client. The first task also makes an adaptive cluster start a worker.
    """
    latest = [client.submit(int, pure=False)]

    def beat() -> None:
        with suppress(ClosedClientError):  # The job itself reports a lost scheduler.
            latest[0] = client.submit(int, pure=False)

    with every(_PULSE_SECONDS, beat):
        yield
