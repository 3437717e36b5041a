"""The watermark behind `asOf`, and why events or boards are held up."""
