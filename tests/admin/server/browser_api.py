"""`rankdeck api`, with extra routes of the kinds that a browser uses: sessions, forms, uploads and downloads."""

import hashlib
import sys
from itertools import count

from flask import Response, request, session, stream_with_context

import admin.app
from admin.cli import api
from admin.web.bodies import accepts_upload
from admin.web.parsing import Blueprint
from admin.web.tokens import for_operators

MAX_UPLOAD_BYTES = 101 << 20

routes = Blueprint("Browser", __name__)
routes.record(lambda state: state.app.config.update(SECRET_KEY="test"))
runs = count(1)


@routes.post("/login")
def login():
    run = next(runs)
    session["email"] = request.form["email"]
    response = Response(str(run))
    response.set_cookie("theme", "dark", max_age=60)  # its Expires has a comma
    return response


@routes.get("/account")
def account():
    return {"email": session.get("email"), "theme": request.cookies.get("theme")}


@routes.post("/upload")
@for_operators
@accepts_upload(MAX_UPLOAD_BYTES)
def upload():
    return {"kind": request.form["kind"], "sha1": hashlib.file_digest(request.files["file"].stream, "sha1").hexdigest()}


@routes.get("/download")
def download():
    @stream_with_context
    def megabytes():
        for number in range(int(request.args["megabytes"])):
            yield bytes([number]) * (1 << 20)

    response = Response(megabytes())
    for name in "ab":
        response.set_cookie(name, "1")
    return response


if __name__ in ("__main__", "__mp_main__"):  # the second is a serving process that was spawned
    admin.app.RESOURCES += (sys.modules[__name__],)
if __name__ == "__main__":
    api()
