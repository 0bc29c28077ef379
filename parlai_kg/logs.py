"""Leaving lines out of ParlAI's log."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import LogRecord

lazy from parlai.utils.logging import logger


@contextmanager
def unlogged(start: str) -> Iterator[None]:
    """Drop the messages that begin with `start`."""

    def wanted(record: LogRecord) -> bool:
        return not record.getMessage().startswith(start)

    logger.addFilter(wanted)
    try:
        yield
    finally:
        logger.removeFilter(wanted)
