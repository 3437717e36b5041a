worker: PATH="$PATH:.venv/bin" exec rankdeck worker
aggregator: PATH="$PATH:.venv/bin" exec rankdeck aggregator
web: PATH="$PATH:.venv/bin" exec rankdeck api
