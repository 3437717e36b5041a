import json

import pytest
from click.testing import CliRunner

from rankdeck.doctor.cli import doctor


class Report:
    def __init__(self, result):
        self.text, self.status = result.output, result.exit_code
        self.findings = json.loads(result.stdout)["findings"]

    def at(self, level, area=None):
        """Returns each finding with its fix, one per line."""
        chosen = [found for found in self.findings if found["level"] == level and area in (None, found["area"])]
        return "\n".join(f"{found['message']} -> {found['remedy']}" for found in chosen)


@pytest.fixture
def examine(tmp_path):
    """Runs `rankdeck doctor --json` with these settings. A store that they leave out is not contacted."""

    def run(**settings):
        env = {
            f"RANKDECK_{name.upper()}": value for name, value in ({"home": str(tmp_path / "home")} | settings).items()
        }
        return Report(CliRunner().invoke(doctor, ["--json"], env=env, catch_exceptions=False))

    return run
