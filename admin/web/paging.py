"""Pagination for routes that list database rows."""

from collections.abc import Callable
from typing import Any

from flask import Response
from peewee import ModelSelect

from admin.services.api import api
from admin.web.envelope import PageMeta, respond


def paged(query: "ModelSelect[Any]", paging: dict[str, Any], present: Callable[[Any], object]) -> Response:
    ledger, page, size = api.ledger, paging["page"], paging["size"]
    total = query.count(ledger)
    rows = query.paginate(page, size).execute(ledger) if (page - 1) * size < total else []
    return respond([present(row) for row in rows], PageMeta(page, size, total))
