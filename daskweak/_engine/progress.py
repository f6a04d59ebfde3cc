"""One progress bar for a fit: its present stage, and how far the present pass has come.

Where there is no bar, the same goes to the log now and then.
"""

import logging
import sys
import time

from tqdm import tqdm

from daskweak._engine.config import logger, setting

# A fit that is over by then never shows a bar.
_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0


def _wanted() -> bool:
    if (choice := setting("progress")) is not None:
        return bool(choice)
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Plain text, which terminals and notebooks both redraw in place."""

    def __init__(self, title: str | None) -> None:
        self._title = self._stage = title
        self._started = self._logged = time.monotonic()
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
        self._logs = bool(title) and self._bar is None and logger.isEnabledFor(logging.INFO)

    @property
    def shown(self) -> bool:
        return self._bar is not None or self._logs

    def stage(self, text: str) -> None:
        self._stage = f"{self._title}: {text}"
        self._log("")
        if self._bar is not None:
            self._bar.set_description_str(self._stage, refresh=False)
            self._bar.update(0)

    def tasks(self, done: int, total: int) -> None:
        self._log(f", {done}/{total} tasks")
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def _log(self, detail: str) -> None:
        if self._logs and (now := time.monotonic()) - self._logged >= _LOG_SECONDS:
            self._logged = now
            logger.info("%s%s, %.0f s", self._stage, detail, now - self._started)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
