"""Log lines: readable by default, JSON on request."""

import logging
from datetime import UTC, datetime

import msgspec

from rankdeck.runtime.printable import printable


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Users' text must not forge a log line or control the terminal.
        return printable(super().formatMessage(record))


class JsonFormatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self.role = role

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "process": self.role,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line).decode()


def configure(role: str, style: str) -> None:
    handler = logging.StreamHandler()
    text = TextFormatter(f"%(asctime)s %(levelname)-7s {role}[%(process)d] %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(JsonFormatter(role) if style == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("rankdeck").setLevel(logging.INFO)
