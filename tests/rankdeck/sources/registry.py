"""A real Schema Registry, and a stand-in for what that won't do: fail on request, or hand out a bad schema."""

import json
import subprocess
from contextlib import contextmanager
from io import BytesIO

import fastavro
from flask import Flask
from werkzeug.serving import make_server

from loadtest.installation import eventually, free_port
from rankdeck.runtime.lifecycle import in_background
from rankdeck.sources.topics import open_registry
from rankdeck.stack import programs

APICURIO_VERSION = "2.3.1.Final"
APICURIO_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>rankdeck</groupId><artifactId>test-registry</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>io.apicurio</groupId><artifactId>apicurio-registry-app</artifactId><version>{APICURIO_VERSION}</version>
    <type>tar.gz</type><classifier>all</classifier>
    <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
  </dependency></dependencies>
</project>
"""


@contextmanager
def apicurio(folder):
    """The URL at which it speaks Confluent's protocol. It keeps its schemas in memory."""
    (archive,) = programs.from_maven(f"Apicurio Registry {APICURIO_VERSION}", APICURIO_POM).iterdir()
    subprocess.run(["tar", "-xzf", archive], cwd=folder, check=True)
    command = [programs.java_home() / "bin/java", "-Xmx300m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    command += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={(port := free_port())}"]
    with subprocess.Popen([*command, "-jar", *folder.glob("*-runner.jar")], cwd=folder) as server:
        try:
            eventually(open_registry(url := f"http://127.0.0.1:{port}/apis/ccompat/v6").check, 300)
            yield url
        finally:
            server.kill()


class StandIn:
    def __init__(self):
        self.schemas, self.status = [], 200
        self.app = app = Flask(__name__)
        app.before_request(lambda: None if self.status == 200 else ({"error_code": 0, "message": "no"}, self.status))
        app.add_url_rule("/schemas/types", "types", lambda: ["AVRO", "JSON"])
        app.add_url_rule("/schemas/ids/<int:number>", "by_id", self._schema)

    def _schema(self, number):
        if not 0 < number <= len(self.schemas):
            return {"error_code": 40403, "message": "Schema not found"}, 404
        return self.schemas[number - 1]

    def add(self, schema, kind="AVRO"):
        """Returns its frame."""
        self.schemas.append({"schema": json.dumps(schema), "schemaType": kind})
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
