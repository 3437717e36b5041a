"""A stand-in for a Schema Registry: the three requests of its HTTP protocol that a reader makes."""

import json
from contextlib import contextmanager
from io import BytesIO

import fastavro
from flask import Flask
from werkzeug.serving import make_server

from rankdeck.lifecycle import in_background


class StandIn:
    def __init__(self):
        self.schemas, self.named, self.status = [], {}, 200
        self.app = app = Flask(__name__)
        app.before_request(lambda: None if self.status == 200 else ({"error_code": 0, "message": "no"}, self.status))
        app.add_url_rule("/schemas/types", "types", lambda: ["AVRO", "JSON"])
        app.add_url_rule("/schemas/ids/<int:number>", "by_id", self._schema)
        app.add_url_rule("/subjects/<int:number>/versions/1", "by_subject", self._schema)

    def _schema(self, number):
        if not 0 < number <= len(self.schemas):
            return {"error_code": 40403, "message": "Schema not found"}, 404
        return self.schemas[number - 1] | {"id": number, "subject": str(number), "version": 1}

    def add(self, schema, kind="AVRO", references=()):
        """Returns its frame. `references` are pairs of a name and a frame."""
        named = [{"name": name, "subject": str(frame[-1]), "version": 1} for name, frame in references]
        self.schemas.append({"schema": json.dumps(schema), "schemaType": kind, "references": named})
        return len(self.schemas).to_bytes(5)


def avro(schema, value):
    fastavro.schemaless_writer(body := BytesIO(), schema, value)
    return body.getvalue()


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": each, "type": kind} for each, kind in fields.items()]}


@contextmanager
def stand_in():
    registry = StandIn()
    server = make_server("127.0.0.1", 0, registry.app, threaded=True)
    registry.url = f"http://127.0.0.1:{server.port}"
    in_background(server.serve_forever, 0.02)
    try:
        yield registry
    finally:
        server.shutdown()
