"""The routes for health checks, status, rates and metrics."""

from datetime import datetime
from typing import Any

from flask import Response, g
from marshmallow import Schema
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from admin.services.api import api
from admin.status.metrics import PipelineCollector
from admin.status.report import Status, report
from admin.web import fields
from admin.web.envelope import ResponseModel, respond, responds_with
from admin.web.parsing import Blueprint
from admin.web.tokens import for_viewers
from rankdeck.boards.reader import NotPublished
from rankdeck.errors import StoreDown
from rankdeck.ledger.ops import pipeline_samples

routes = Blueprint("Monitoring", __name__, description="Health, status and metrics.")


class RatesSchema(Schema):
    seconds = fields.integer(1, pipeline_samples.KEEP_SECONDS, load_default=300, about="How far back.")


class Health(ResponseModel):
    status: str


class RatePoint(ResponseModel):
    at: datetime
    applied: float
    duplicate: float
    ignored: float
    rejected: float
    lag: int | None


@routes.get("/healthz")
@responds_with(Health)
def healthz() -> Response:
    """The process is running"""
    return respond(Health("alive"))


@routes.get("/readyz")
@responds_with(Health)
def readyz() -> Response:
    """Today's board can be served, from Redis or from MySQL"""
    try:
        api.boards.reader.page(api.board({}), 0, 1)
    except (NotPublished, StoreDown):
        if not api.prober.probe("mysql"):
            raise StoreDown("neither Redis nor MySQL can give today's board") from None
    return respond(Health("ready"))


@routes.get("/admin/v1/status")
@for_viewers
@responds_with(Status)
def status() -> Response:
    """Counters, lag, stores, processes and schedule

    Responds within 3 s, even while stores are down.
    """
    return respond(report(api.prober.probe_all(), g.role))


@routes.get("/admin/v1/rates")
@for_viewers
@routes.arguments(RatesSchema, location="query")
@responds_with(list[RatePoint])
def rates(query: dict[str, Any]) -> Response:
    """Messages per second and lag, every 2 s, oldest first"""
    points = pipeline_samples.rates(api.ledger, query["seconds"])
    return respond([RatePoint(**point | {"at": api.local(point["at"])}) for point in points])


@routes.get("/metrics")
@for_viewers
@routes.doc(
    responses={"200": {"description": "Prometheus text", "content": {"text/plain": {"schema": {"type": "string"}}}}}
)
def metrics() -> Response:
    """Metrics for Prometheus"""
    pipeline = PipelineCollector(report(api.prober.probe_all(), g.role))
    return Response(generate_latest(pipeline) + generate_latest(api.latency.registry), content_type=CONTENT_TYPE_LATEST)
