"""The command's log, which goes to stderr."""

import logging
from collections.abc import Mapping

from agentnave.domain.redaction import Redactor


class MaskingFormatter(logging.Formatter):
    """Masks each line as a whole, since a traceback can quote anything that a CLI printed."""

    def __init__(self, redactor: Redactor) -> None:
        super().__init__("agentnave: %(levelname)s: %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor.mask_suspected(super().format(record))


def start_log(environ: Mapping[str, str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter(Redactor.for_environment(environ)))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
