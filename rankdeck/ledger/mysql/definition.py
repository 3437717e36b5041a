"""The schema version and the table definitions, parsed from schema.sql."""

import re

from rankdeck.resources import resource

_SCRIPT = resource("schema.sql").read_text(encoding="utf-8")

SCHEMA_VERSION = int(re.findall(r"ledger, version (\d+)", _SCRIPT)[0])
HEAD_TABLE = "rankdeck_ledger"


def table_definitions() -> dict[str, str]:
    statements = re.finditer(r"CREATE TABLE IF NOT EXISTS (\w+)[^;]+", re.sub(r"--.*", "", _SCRIPT))
    return {match[1]: match[0] for match in statements}
