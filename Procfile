worker: PATH="$PATH:.venv/bin" rankdeck worker
aggregator: PATH="$PATH:.venv/bin" rankdeck aggregator
web: PATH="$PATH:.venv/bin" rankdeck api
