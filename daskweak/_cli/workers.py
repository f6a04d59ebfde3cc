"""Where a job runs: on this machine's cores, or on the workers of a scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from daskweak._locations import Location


@dataclass(frozen=True, slots=True)
class Workers:
    scheduler: str | None = None
    count: int = 1
    """How many to wait for."""
    wait: float = 600
    """For how many seconds."""

    @contextmanager
    def connected(self, *shared: Location) -> Iterator[None]:
        """Run on the workers, which must all see the `shared` paths."""
        if self.scheduler is None:
            yield
            return
        from distributed import Client

        with Client(self.scheduler) as client:
            for path in shared:
                if blind := [name for name, sees in client.run(path.exists).items() if not sees]:
                    raise ValueError(
                        f"The worker {blind[0]} cannot see {path}. Workers write the results, "
                        "so choose an -o that they all share."
                    )
            yield
