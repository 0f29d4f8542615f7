"""Waiting out an endpoint's rate limit, with all threads together."""

import logging
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from threading import Event, Lock
from time import monotonic

logger = logging.getLogger(__name__)

SHORTEST_WAIT = 0.5
# Most quotas are renewed each minute.
LONGEST_GUESS = 60


class RateLimit:
    def __init__(self, max_wait: float):
        self._max_wait = max_wait
        self._lock = Lock()
        self._began: float | None = None
        self._resumes = -math.inf

    def hit(self, asked: float | None) -> bool:
        """Hold every thread back, for `asked` seconds at least. False if that would take too long.

        The waits grow with the age of the limit, so an endpoint that names none is not hammered.
        """
        with self._lock:
            now = monotonic()
            if self._began is None:
                self._began = now
            age = now - self._began
            seconds = max(asked or 0, SHORTEST_WAIT, min(age / 2, LONGEST_GUESS))
            if age + seconds > self._max_wait:
                return False
            # Requests that were sent together are refused together, and one line tells of them all.
            if now + seconds > max(now, self._resumes) + 1:
                logger.warning(
                    "The endpoint is limiting requests. Waiting %.0f s; Ctrl-C stops and keeps "
                    "the work so far.",
                    seconds,
                )
            self._resumes = max(self._resumes, now + seconds)
            return True

    def lifted(self) -> None:
        with self._lock:
            self._began = None

    def wait(self, stop: Event) -> None:
        """Return when requests may be sent again, or as soon as `stop` is set."""
        while (left := self._resumes - monotonic()) > 0 and not stop.wait(left):
            pass


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a reply asks to wait. The header holds either those or a date."""
    value = headers.get("retry-after", "")
    try:
        return seconds if math.isfinite(seconds := float(value)) else None
    except ValueError:
        pass
    # The server's clock and this machine's may differ, so a date counts from the reply's own.
    then, now = _date(value), _date(headers.get("date", "")) or datetime.now(UTC)
    return (then - now).total_seconds() if then else None


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
