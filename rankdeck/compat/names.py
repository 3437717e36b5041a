"""The table of old and new names. Everything here was offered by the release with schema 1."""

_AGGREGATOR, _ADAPTERS = "workers.aggregator", "rankdeck.compat.adapters"

# Modules that no longer exist, and where their contents went.
GONE: dict[str, tuple[str, ...]] = {
    "admin.web.latency": ("admin.services.latency",),
    "console.tui.dialogs.voiding": ("console.tui.views.voiding",),
    "rankdeck.ledger.kept": ("rankdeck.ledger.event_store", "rankdeck.ledger.dedupe"),
    f"{_AGGREGATOR}.demand": (f"{_AGGREGATOR}.wanted",),
    f"{_AGGREGATOR}.mirror": (f"{_AGGREGATOR}.follower",),
    f"{_AGGREGATOR}.press": (f"{_AGGREGATOR}.builder",),
    f"{_AGGREGATOR}.sheets": (f"{_AGGREGATOR}.published", "rankdeck.boards.differences"),
    f"{_AGGREGATOR}.shelving": (f"{_AGGREGATOR}.catalogue_index",),
    f"{_AGGREGATOR}.tally": (f"{_AGGREGATOR}.totals",),
    f"{_AGGREGATOR}.term": (f"{_AGGREGATOR}.session",),
    "workers.importing.doubt": ("workers.importing.format_detector",),
    "workers.importing.grids": ("workers.importing.formats.row_readers",),
}

# Modules that still exist, and where some of their contents went.
MOVED: dict[str, tuple[str, ...]] = {
    "admin.routes.products": ("rankdeck.ledger.catalogue",),
    "admin.routes.status_report": tuple(f"admin.routes.status_{part}" for part in ("answer", "partitions", "problems")),
    "console.tui.views.board_pickers": ("console.tui.dates",),
    "console.tui.views.formulas": ("console.tui.views.board_pickers",),
    "rankdeck.ledger.database": ("rankdeck.host", "rankdeck.ledger.refusals"),
    "rankdeck.ledger.schema": ("rankdeck.ledger.definition", _ADAPTERS),
    "rankdeck.rules.counts": ("rankdeck.rules.counting",),
    "rankdeck.rules.periods": ("rankdeck.rules.boards", _ADAPTERS),
    "rankdeck.rules.scoring": (
        "rankdeck.rules.weights",
        "rankdeck.rules.explaining",
        "rankdeck.rules.periods",
        _ADAPTERS,
    ),
    "workers.jobs.voiding": ("workers.jobs.selection",),
    f"{_AGGREGATOR}.publisher": (f"{_AGGREGATOR}.session",),
}

# By the old module: functions and classes that have another name.
RENAMED: dict[str, dict[str, str]] = {
    "admin.web.fields": {"Checked": f"{_ADAPTERS}:Checked"},
    f"{_AGGREGATOR}.demand": {"Demand": f"{_AGGREGATOR}.wanted:WantedBoards"},
    f"{_AGGREGATOR}.mirror": {"Mirror": f"{_AGGREGATOR}.follower:JournalFollower"},
    f"{_AGGREGATOR}.press": {"Press": f"{_AGGREGATOR}.builder:BoardBuilder"},
    f"{_AGGREGATOR}.sheets": {
        "Sheet": f"{_AGGREGATOR}.published:PublishedKey",
        "BoardSheet": f"{_AGGREGATOR}.published:PublishedBoard",
        "DetailsSheet": f"{_AGGREGATOR}.published:PublishedDetails",
    },
    f"{_AGGREGATOR}.shelving": {"Shelving": f"{_AGGREGATOR}.catalogue_index:CatalogueIndex"},
    f"{_AGGREGATOR}.tally": {"Tally": f"{_AGGREGATOR}.totals:RunningTotals"},
    f"{_AGGREGATOR}.term": {"Term": f"{_ADAPTERS}:Term"},
    "workers.importing.doubt": {"Doubt": "workers.importing.format_detector:FormatDetector"},
    "workers.importing.keys": {"Tally": "workers.importing.keys:DigestCounter"},
    "workers.jobs.context": {"AtPress": "workers.jobs.context:AtPublisher"},
}

# By today's module and class: old attributes, each as a path from the instance or as an adapter.
MEMBERS: dict[str, dict[str, dict[str, str]]] = {
    "rankdeck.rules.scoring": {
        "Scorer": {
            "denominator": "ranker.denominator",
            "millionths": "ranker.millionths",
            "share_of": "window.factor",
            "shares": f"{_ADAPTERS}:Scoring.shares",
            "hour": f"{_ADAPTERS}:Scoring.hour",
        }
    },
    f"{_AGGREGATOR}.aggregator": {"Aggregator": {"term": "session"}},
    f"{_AGGREGATOR}.builder": {"BoardBuilder": {"mirror": "follower", "demand": "wanted", "sheets": "published"}},
    f"{_AGGREGATOR}.follower": {
        "JournalFollower": {
            "shelving": "catalogue",
            "tallies": "kept",
            "unwritten_details": "details_watcher.unwritten",
        }
    },
    f"{_AGGREGATOR}.freshness": {"Freshness": {"measure": f"{_ADAPTERS}:measure"}},
    f"{_AGGREGATOR}.published": {"PublishedBoard": {"shelving": "catalogue", "tally": "totals"}},
    f"{_AGGREGATOR}.publisher": {
        "Publisher": {"press": "builder", "mirror": "follower", "demand": "wanted", "run": f"{_ADAPTERS}:run_publisher"}
    },
    f"{_AGGREGATOR}.session": {"LeaderSession": {"press": "builder", "at_press": "at_publisher"}},
    f"{_AGGREGATOR}.totals": {"RunningTotals": {"unwritten": f"{_ADAPTERS}:unwritten"}},
    "workers.importing.times": {"Times": {"doubt": "detector"}},
    "workers.jobs.context": {"Context": {"at_press": "at_publisher"}},
    "workers.jobs.runner": {"JobRunner": {"at_press": "at_publisher"}},
}

# By today's module and function: old names of arguments.
KEYWORDS: dict[str, dict[str, dict[str, str]]] = {
    f"{_AGGREGATOR}.builder": {
        "BoardBuilder.__init__": {"mirror": "follower", "demand": "wanted"},
        "BoardBuilder.write_off": {"sheet": "key"},
    },
    f"{_AGGREGATOR}.catalogue_index": {
        "CatalogueIndex.candidates": {"tally": "totals"},
        "CatalogueIndex.scores": {"tally": "totals"},
    },
    f"{_AGGREGATOR}.published": {
        "PublishedBoard.__init__": {"mirror": "follower", "tally": "totals"},
        "PublishedDetails.__init__": {"mirror": "follower"},
    },
    f"{_AGGREGATOR}.publisher": {"Publisher.__init__": {"press": "builder"}},
    f"{_AGGREGATOR}.wanted": {"WantedBoards.trim": {"tallied": "totalled"}},
    "workers.jobs.context": {"Context.__init__": {"at_press": "at_publisher"}},
    "workers.jobs.runner": {"JobRunner.__init__": {"at_press": "at_publisher"}},
}
