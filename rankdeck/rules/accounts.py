"""The roles of accounts, and what an email address and a password must look like."""

import re
import unicodedata

VIEWER, MERCHANDISER, OPERATOR = ROLES = ("viewer", "merchandiser", "operator")  # each may do what those before it may
MAX_EMAIL = 200  # characters, which leaves room for the role in the audit trail
MIN_PASSWORD, MAX_PASSWORD = 10, 1000
EMAIL = re.compile(r"[^\s@/<>,;]+@[^\s@/<>,;]+")
EMAIL_RULE = "an email address, such as ana@shop.example"
PASSWORD_RULE = f"{MIN_PASSWORD} to {MAX_PASSWORD:,} characters long"


def normal_email(typed: str) -> str:
    """Returns the form in which an address is stored, so that its case and the spaces around it don't matter."""
    return unicodedata.normalize("NFKC", str.strip(typed)).lower()


def checked_email(typed: str) -> str:
    email = normal_email(typed)
    if len(email) > MAX_EMAIL or not email.isprintable() or not EMAIL.fullmatch(email):
        raise ValueError(f"must be {EMAIL_RULE}")
    return email


def checked_password(typed: str) -> str:
    if not MIN_PASSWORD <= str.__len__(typed) <= MAX_PASSWORD:
        raise ValueError(f"must be {PASSWORD_RULE}")
    return typed
