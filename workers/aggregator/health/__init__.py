"""The watermark behind `asOf`, and diagnoses of why events or boards are blocked."""
