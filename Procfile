worker: rankdeck worker
aggregator: rankdeck aggregator
web: rankdeck api
