"""What the worker, the aggregator, the API and the console share."""

from rankdeck.compat import importer

importer.install()
