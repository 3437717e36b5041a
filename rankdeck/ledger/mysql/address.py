"""Opens a PyMySQL connection from a mysql:// URL."""

import socket
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

import pymysql
from pymysql.constants import CR

from rankdeck.errors import RankdeckError

LOOPBACK = ("127.0.0.1", "::1", "localhost")
PARAMETERS = ("ssl-mode", "ssl-ca", "ssl-cert", "ssl-key")
VERIFYING_MODES = ("VERIFY_CA", "VERIFY_IDENTITY")
MODES = ("DISABLED", "PREFERRED", "REQUIRED", *VERIFYING_MODES)
TLS_ADVICE = (
    "In RANKDECK_MYSQL_URL, give ssl-ca the file of the authority that signed the server's certificate,"
    " or set ssl-mode to VERIFY_CA, REQUIRED or DISABLED to check less"
)


def connection_arguments(url: str) -> dict[str, Any]:
    """Parses a URL into the arguments of `connect`."""
    parts = urlsplit(url)
    if "@" in parts.query:  # it may be the rest of a password, which no message may show
        raise _refusal("special characters in the password and the parameters must be percent-encoded")
    return {
        "host": parts.hostname,
        "port": parts.port or 3306,
        "user": unquote(parts.username or ""),
        "password": unquote_to_bytes(parts.password or ""),
        "database": parts.path.lstrip("/"),
        **_tls_arguments(dict(parse_qsl(parts.query, keep_blank_values=True)), parts.hostname in LOOPBACK),
    }


def connect(
    tls_optional: bool = False, on_socket: Callable[[socket.socket], object] = lambda _: None, **arguments: Any
) -> pymysql.Connection:
    """Connects to MySQL. With a TLS context PyMySQL requires TLS, and without one it spends 100 ms creating its own."""
    try:
        return _connect(on_socket, arguments)
    except pymysql.OperationalError as error:
        lacks_tls = error.args[0] == CR.CR_SSL_CONNECTION_ERROR
        if not lacks_tls and not isinstance(error.__context__, ssl.SSLCertVerificationError):
            raise
        if not (lacks_tls and tls_optional):
            raise pymysql.OperationalError(error.args[0], f"{error.args[-1]}. {TLS_ADVICE}") from None
    return _connect(on_socket, arguments | {"ssl": None, "ssl_disabled": True})


def _connect(on_socket: Callable[[socket.socket], object], arguments: dict[str, Any]) -> pymysql.Connection:
    connection = pymysql.connect(defer_connect=True, **arguments)
    try:
        sock = socket.create_connection((connection.host, connection.port), connection.connect_timeout)
    except OSError as error:
        reason = f"Can't connect to MySQL server on {connection.host!r} ({error})"
        raise pymysql.OperationalError(CR.CR_CONN_HOST_ERROR, reason) from None
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    on_socket(sock)
    connection.connect(sock)
    return connection


def _refusal(reason: str) -> RankdeckError:
    return RankdeckError(f"RANKDECK_MYSQL_URL: {reason}")


def _tls_arguments(parameters: dict[str, str], on_loopback: bool) -> dict[str, Any]:
    for name in parameters:
        if name not in PARAMETERS:
            raise _refusal(f"unknown parameter {name!r}; it takes {', '.join(PARAMETERS)}")
    mode, authority, certificate, key = map(parameters.get, PARAMETERS)
    local = "VERIFY_CA" if authority else "REQUIRED" if certificate else "DISABLED"
    mode = mode.upper() if mode is not None else local if on_loopback else "VERIFY_IDENTITY"
    if mode not in MODES:
        raise _refusal(f"ssl-mode must be one of {', '.join(MODES)}")
    if authority and mode not in VERIFYING_MODES:
        raise _refusal(f"ssl-mode={mode} would not use ssl-ca; choose {' or '.join(VERIFYING_MODES)}")
    if key and not certificate:
        raise _refusal("ssl-key needs ssl-cert")
    if mode == "DISABLED":
        return {"ssl_disabled": True}
    return {"ssl": _tls_context(mode, authority, certificate, key), "tls_optional": mode == "PREFERRED"}


@cache
def _tls_context(mode: str, authority: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if mode not in VERIFYING_MODES:
        context.verify_mode = ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    try:
        if authority:
            context.load_verify_locations(authority)
    except (OSError, ValueError) as error:
        raise _refusal(f"ssl-ca must be a PEM file of certificates ({error})") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key or None, password="")  # or OpenSSL would prompt for one
    except (OSError, ValueError) as error:
        raise _refusal(f"ssl-cert and ssl-key must be a PEM certificate and its unencrypted key ({error})") from None
    return context
