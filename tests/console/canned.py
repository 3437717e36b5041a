"""An API that needs no server: one small shop, stopped at 14:30 on Wednesday 15 April 2026."""

from datetime import date, datetime, timedelta
from pathlib import PurePosixPath

from console.client import Client, Reply
from rankdeck.rules.scoring.periods import Span

NOW = datetime.fromisoformat("2026-04-15T14:30:00+09:00")
USUAL = {"view": 0.1, "like": 0.2, "cart": 0, "order": 0, "unit": 0, "amount": 0.7}
USUAL |= {"amountUnit": 10000, "logAmount": 0, "carryOver": 0.1}
# Id, name, brand, category, price, the day's score and the rank before.
PRODUCTS = (
    ("1", "Wool coat", "Aro", "Wear > Coats", 189000, 1250.5, 3),
    ("2", "린넨 셔츠", "Aro", "Wear > Tops", 39000, 840.2, 1),
    ("3", "Canvas tote [sale]", "Tolda", "Bags", 25000, 310.0, None),
    ("4", "A reading lamp with a name that is too long for its column", "Lumo", "Home > Lamps", 64000, 42.7, 4),
    ("sku-5", None, None, None, None, 0.1, 2),
)


def ago(**length):
    return (NOW - timedelta(**length)).isoformat()


def items(times=1):
    names = "productId", "productName", "brandName", "category", "price"
    unknown = dict.fromkeys(["imageUrl", "url", "inStock", "compareAtPrice"])
    return [
        {"rank": rank, "previousRank": before, "score": score * times, **dict(zip(names, known, strict=True))} | unknown
        for rank, (*known, score, before) in enumerate(PRODUCTS, 1)
    ]


def board(query):
    span = Span.containing(query.get("period", "daily"), date.fromisoformat(query.get("date", "2026-04-15")), NOW.hour)
    meta = {"period": span.period, "from": str(span.first), "to": str(span.last), "formula": "default"}
    meta |= {"total": len(PRODUCTS), "asOf": ago(), "stale": False, "previousReady": True}
    meta |= {"hour": span.hour} if span.rule.by_hour else {}
    return Reply(items(len(span.days)), meta)


def job(number, kind, params, result, by="operator mina", **changed):
    minutes = 60 - 5 * number
    times = {"createdAt": ago(minutes=minutes), "startedAt": ago(minutes=minutes)}
    times["finishedAt"] = ago(minutes=minutes, seconds=-2)
    ended = {"state": "succeeded", "progress": 1, "result": result, "error": None}
    return {"id": number, "kind": kind, "params": params, "requestedBy": by, **times, **ended, **changed}


def formula(name, version, weights, **age):
    return {"name": name, "version": version, "weights": weights, "changedAt": ago(**age), "changedBy": "operator mina"}


def change(number, action, target, before, after):
    made = {"id": number, "at": ago(minutes=50 - number), "actor": "operator mina"}
    return made | {"action": action, "target": target, "before": before, "after": after}


def _status():
    def process(role, pid, leader, partitions):
        heard = {"startedAt": ago(hours=5), "seenAt": ago(), "ageSeconds": 0.6, "alive": True}
        return {"role": role, "host": "shop-1", "pid": pid, "leader": leader, "partitions": partitions, **heard}

    def partition(topic, number, lag):
        read = {"offset": 48200 + number, "end": 48200 + number + lag, "deletedUnread": 0}
        return {"topic": topic, "partition": number, "lag": lag, "lagSeconds": lag / 100, **read}

    def run(kind, when, minutes):
        last = {"lastAt": ago(minutes=5), "lastState": "succeeded"}
        return {"kind": kind, "when": when, "nextAt": ago(minutes=-minutes), **last}

    duplicates = [
        {"eventId": f"e-{n}", "at": ago(minutes=n), "topic": "orders", "partition": 0, "offset": 48100 - n}
        for n in (1, 2, 3)
    ]
    return {
        "version": "1.0.0",
        "role": "operator",
        "now": ago(),
        "timezone": "Asia/Seoul",
        "stores": {"mysql": "up", "redis": "up", "kafka": "up"},
        "asOf": ago(),
        "ageSeconds": 0.4,
        "stale": False,
        "problems": [],
        "warnings": [],
        "events": {"applied": 142_000, "duplicate": 1_420, "ignored": 310, "rejected": 3, "unpriced": 12},
        "rates": {"applied": 120.0, "duplicate": 2.0, "ignored": 1.0, "rejected": 0.0},
        "lag": 40,
        "partitions": [partition("catalog", 0, 0), partition("orders", 0, 40), partition("orders", 1, 0)],
        "deletedUnread": 0,
        "processes": [process("aggregator", 4102, True, None), process("worker", 4101, None, 3)],
        "dedupe": {"remembered": 142_000, "oldest": ago(days=3), "keepDays": 7, "recentDuplicates": duplicates},
        "deadLetters": 3,
        "drift": {"jobId": 2, "at": ago(minutes=50), "checked": 10, "drifted": 1, "repaired": True},
        "aggregates": [
            {"period": period, "date": first, "aggregatedAt": ago(minutes=15)}
            for period, first in (("weekly", "2026-04-13"), ("monthly", "2026-04-01"))
        ],
        "boards": {"held": 4, "entries": 20, "budget": 5_000_000, "repairs": []},
        "jobs": {"queued": 0, "running": 1},
        "schedule": [run("drift-check", "every 5 minutes", 5), run("carry-over", "daily at 23:50", 560)],
    }


def _jobs():
    boards = [
        {"board": "daily 2026-04-15", "key": "ranking:all:20260415", "checked": 5, "drifted": 1},
        {"board": "weekly 2026-04-13", "key": "ranking:weekly:20260413", "checked": 5, "drifted": 0},
    ]
    wrong = {"board": "daily 2026-04-15", "productId": "1", "productName": "Wool coat", "redis": 9999, "ledger": 1250.5}
    drift = {"checked": 10, "drifted": 1, "repaired": True, "boards": boards, "samples": [wrong]}
    voided = {
        "events": 200,
        "products": [{"productId": "1", "productName": "Wool coat", "events": 200}],
        "users": [{"userId": "bot", "events": 190}, {"userId": "ann", "events": 10}],
    }
    return [
        job(4, "void", {"where": {"productId": "1"}}, voided),
        job(3, "rebuild", {}, None, state="running", progress=0.4, finishedAt=None),
        job(2, "drift-check", {"repair": True}, drift),
        job(1, "restore", {"jobId": 9}, None, state="failed", error="its events are no longer kept"),
    ]


def _backtest():
    def shares(lines, **named):
        return {"lines": lines, "revenue": lines * 1.5, **named}

    usual = [shares(n, formula="default", weights=USUAL, period=p) for n, p in ((0.04, "daily"), (0.05, "7d"))]
    result = {"from": "2026-03-01", "to": "2026-04-14", "size": 20, "candidates": usual, "hindsight": shares(0.08)}
    result |= {"sold": {"days": 45, "orderLines": 9000, "revenue": 4e8}, "notes": ["This measures prediction."]}
    weights = dict.fromkeys(USUAL, 0) | {"amountUnit": 1, "carryOver": 0.8, "visitor": 0.1, "buyer": 1}
    return job(0, "backtest", {}, result | {"suggestion": shares(0.06, weights=weights, period="daily")})


def _shelf():
    pins = [{"productId": "3", "slot": 1, "label": "sponsored"}]
    pins.append({"productId": "2", "slot": 2, "from": ago(days=-3), "until": ago(days=-5)})
    rules = {"formula": "default", "period": "daily", "size": 4, "where": {"minPrice": 20000}, "except": {}}
    rules |= {"maxPerBrand": 1, "pins": pins, "fill": [{"period": "30d", "category": "parent"}]}
    return {"name": "home", "version": 3, "rules": rules, "changedAt": ago(hours=2), "changedBy": "operator mina"}


def shelved(_api, _query):
    coat, _, tote, lamp, _ = items()
    placed = (tote, "pinned", "sponsored"), (coat, "ranked", None), (lamp, "ranked", None)
    slots = [item | {"slot": n, "reason": why, "label": label} for n, (item, why, label) in enumerate(placed, 1)]
    return Reply(slots, {"period": "daily", "formula": "default", "asOf": ago(), "stale": False})


def report(_api, query):
    def figures(units, price):
        counts = {"views": units * 40, "likes": units * 3, "carts": units * 2, "orderLines": units, "units": units}
        return counts | {"revenue": units * price, "visits": units * 30, "purchases": units}

    by, place = query.get("by", "product"), {"product": 1, "brand": 2, "category": 3}
    sold = zip(PRODUCTS[1:4], ((60, 40), (30, 45), (8, 0)), strict=True)
    rows = [
        {"key": p[0] if by == "product" else p[place[by]], "name": p[place[by]], "previous": figures(before, p[4])}
        | figures(now, p[4])
        for p, (now, before) in sold
    ]
    totals = {name: sum(row[name] for row in rows) for name in rows[0]["previous"]}
    totals["previous"] = {name: sum(row["previous"][name] for row in rows) for name in totals}
    if way := query.get("movers"):
        rows = [row for row in rows if (row["units"] > row["previous"]["units"]) == (way == "up")]
    days = {"from": "2026-04-06", "to": "2026-04-12", "previousFrom": "2026-03-30", "previousTo": "2026-04-05"}
    return Reply(rows, _page(rows).meta | days | {"by": by, "sort": "revenue", "totals": totals})


def _letter(number):
    payload = f'{{"eventId": "w{number}", "eventType": "WISHED", "productId": 3}}'
    origin = {"topic": "catalog", "partition": 0, "offset": 700 + number, "at": ago(minutes=10 - number)}
    why = {"cause": "eventType is unknown", "reason": "eventType is unknown: 'WISHED'"}
    return {"id": number, "payload": payload, "bytes": len(payload), **why, **origin}


class CannedApi(Client):
    """A test may alter the attributes before it opens the console."""

    def __init__(self):
        super().__init__("http://shop.example:8080", "any")
        self.status, self.jobs = _status(), _jobs()
        self.formulas = [formula("default", 2, USUAL, hours=3), formula("liked", 1, USUAL | {"like": 5}, days=2)]
        self.parts = [
            {"name": "view", "count": 4200, "weight": 0.1, "points": 420},
            {"name": "like", "count": 310, "weight": 0.2, "points": 62},
            {"name": "amount", "count": 9_450_000, "weight": 0.00007, "points": 661.5},
            {"name": "carryOver", "count": 1070, "weight": 0.1, "points": 107},
        ]
        self.audit = [
            change(2, "update-products", "7", {"7": {"hidden": False}}, {"7": {"hidden": True}}),
            change(1, "set-formula", "default", USUAL | {"view": 0.5}, USUAL),
        ]

    def call(self, method, path, body=None, **query):
        query = {name: value for name, value in query.items() if value is not None}
        route = next((r for r in ROUTES if r[0] == method and PurePosixPath(path).match(r[1])), None)
        assert route, f"there is no canned answer to {method} {path}"
        answer = ROUTES[route](self, query | (body or {}))
        return answer if isinstance(answer, Reply) else Reply(answer, {})

    def place(self, query):
        listed, meta = board(query)
        return Reply(next(item for item in listed if item["productId"] == query.get("productId", "1")), meta)

    def explain(self, query):
        item, meta = self.place(query)
        return Reply(item | {"active": True, "hidden": False, "parts": self.parts}, meta)

    def history(self, _):
        counts = {"views": 175, "likes": 13, "carts": 4, "orderLines": 2, "units": 2, "revenue": 378000}
        return [{"at": ago(hours=23 - n, minutes=30), "score": n * 7 % 24 * 4.0, **counts} for n in range(24)]

    def rates(self, _):
        def point(n):
            outcomes = {"applied": 80 + n * 7 % 60, "duplicate": n % 4, "ignored": n % 2, "rejected": int(n == 20)}
            return {"at": ago(seconds=2 * (59 - n)), "lag": n * 11 % 70, **outcomes}

        return [point(n) for n in range(60)]

    def preview(self, query):
        """Returns a preview in which any changed weights put the second product first."""
        listed, meta = board(query)
        if query["weights"] != USUAL:
            listed[:2] = listed[1] | {"score": 2000}, listed[0]
        return Reply([item | {"rank": n, "currentRank": item["rank"]} for n, item in enumerate(listed, 1)], meta)


def _page(rows):
    return Reply(rows, {"page": 1, "size": 50, "total": len(rows)})


EVENT = {"eventId": "e-1", "kind": "order", "occurredAt": ago(minutes=9), "appliedAt": ago(minutes=9, seconds=-1)}
EVENT |= {"userId": "ann", "orderId": "o-77", "lines": [{"productId": "2", "quantity": 2, "amount": 78000}]}
EVENT |= {"topic": "orders", "partition": 0, "offset": 47000, "importId": None}
CAUSES = [{"cause": "eventType is unknown", "letters": 2}, {"cause": "the message is not JSON", "letters": 1}]
SUSPECT = {
    "kind": "person",
    "productId": "1",
    "productName": "Wool coat",
    "userId": "bot",
    "events": 190,
    "share": 0.95,
}
BLOCK = {"userId": "crawler-3", "blockedAt": ago(days=2), "blockedBy": "operator mina"}
ROUTES = {
    ("GET", "/api/v1/rankings"): lambda api, query: board(query),
    ("GET", "/api/v1/products/*"): CannedApi.place,
    ("GET", "/admin/v1/status"): lambda api, query: api.status,
    ("GET", "/admin/v1/rates"): CannedApi.rates,
    ("GET", "/admin/v1/explain"): CannedApi.explain,
    ("GET", "/admin/v1/history"): CannedApi.history,
    ("GET", "/admin/v1/products"): lambda api, query: [item | {"active": True, "hidden": False} for item in items()],
    ("GET", "/admin/v1/events/*"): lambda api, query: EVENT,
    ("GET", "/admin/v1/dead-letters"): lambda api, query: _page([_letter(3), _letter(2)]),
    ("GET", "/admin/v1/dead-letters/causes"): lambda api, query: CAUSES,
    ("GET", "/admin/v1/formulas"): lambda api, query: api.formulas,
    ("GET", "/admin/v1/formulas/*/versions"): lambda api, query: _page(
        [api.formulas[0], formula("default", 1, USUAL | {"view": 0.5}, days=9)]
    ),
    ("POST", "/admin/v1/preview"): CannedApi.preview,
    ("GET", "/admin/v1/jobs"): lambda api, query: _page(
        [_backtest()]
        if query.get("kind") == "backtest"
        else [j for j in api.jobs if query.get("kind") in (None, j["kind"])]
    ),
    ("GET", "/admin/v1/jobs/*"): lambda api, query: api.jobs[0],
    ("POST", "/admin/v1/jobs"): lambda api, query: next(j for j in api.jobs if j["kind"] == query["kind"]),
    ("GET", "/admin/v1/audit"): lambda api, query: _page(api.audit),
    ("GET", "/admin/v1/suspects"): lambda api, query: [SUSPECT],
    ("GET", "/admin/v1/blocks"): lambda api, query: _page([BLOCK]),
    ("GET", "/api/v1/products"): lambda api, query: [items()[int(n) - 1] for n in query.get("ids", "1").split(",")],
    ("GET", "/admin/v1/shelves"): lambda api, query: [_shelf()],
    ("GET", "/api/v1/shelves/*"): shelved,
    ("POST", "/admin/v1/shelves/preview"): shelved,
    ("GET", "/admin/v1/shelves/*/explain"): lambda api, query: {"slot": 1, "reason": "It is pinned to slot 1."},
    ("GET", "/admin/v1/report"): report,
}
