"""The hourly and daily tables of counts."""
