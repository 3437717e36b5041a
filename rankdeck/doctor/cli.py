"""`rankdeck doctor`."""

import json
import sys
from collections import Counter

import click

from rankdeck.doctor.findings import Finding
from rankdeck.doctor.runner import examine
from rankdeck.runtime.printable import printable

TITLES = {"settings": "Settings", "mysql": "MySQL", "redis": "Redis", "kafka": "Kafka"}
COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def doctor(as_json: bool) -> None:
    """Check the settings, the servers and the topics' latest messages, and say how to fix what is wrong.

    Changes nothing. Exits 1 if a finding would stop Rankdeck from working, and 0 if there are only warnings.
    """
    report = examine()
    levels = Counter(finding.level for findings in report.values() for finding in findings)
    if as_json:
        listed = [{"area": area, **finding._asdict()} for area, findings in report.items() for finding in findings]
        click.echo(json.dumps({"ok": not levels["problem"], "findings": listed}, indent=2))
    else:
        for area, findings in report.items():
            click.secho(TITLES[area], bold=True)
            for finding in findings:
                _show(finding)
        click.echo(f"\nProblems: {levels['problem']}. Warnings: {levels['warning']}.")
    sys.exit(1 if levels["problem"] else 0)


def _show(finding: Finding) -> None:
    click.echo(f"  {click.style(finding.level.ljust(8), COLOURS[finding.level])} {printable(finding.message)}")
    if finding.remedy:
        click.echo(f"{'':11}-> {printable(finding.remedy)}")
