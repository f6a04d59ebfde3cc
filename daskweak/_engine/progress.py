"""One progress bar for a fit: its present stage, and how far the present pass has come."""

import sys

from tqdm import tqdm

from daskweak._engine.config import setting

# A fit that is over by then never shows a bar.
_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def _wanted() -> bool:
    if (choice := setting("progress")) is not None:
        return bool(choice)
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Plain text, which terminals and notebooks both redraw in place."""

    def __init__(self, title: str | None) -> None:
        self._title = title
        self._bar = None
        if title and _wanted():
            layout = "{desc} {bar:20} {n}/{total} tasks, {elapsed}"
            self._bar = tqdm(
                desc=title,
                total=1,
                bar_format=layout,
                delay=_DELAY_SECONDS,
                mininterval=_REDRAW_SECONDS,
                miniters=0,
                leave=False,
            )

    @property
    def shown(self) -> bool:
        return self._bar is not None

    def stage(self, text: str) -> None:
        if self._bar is not None:
            self._bar.set_description_str(f"{self._title}: {text}", refresh=False)
            self._bar.update(0)

    def tasks(self, done: int, total: int) -> None:
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
