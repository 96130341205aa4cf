"""The running commentary. The CLI prints it, and flows send it to the Prefect UI."""

import logging

from prefect_evo.hooks.secrets import mask


def _masked(record: logging.LogRecord) -> bool:
    record.msg, record.args = mask(record.getMessage()), None
    return True


progress = logging.getLogger("prefect_evo")
progress.setLevel(logging.INFO)
progress.addFilter(_masked)
