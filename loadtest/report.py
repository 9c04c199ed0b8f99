"""A run's results as one HTML page, which loads nothing and has no scripts."""

from functools import partial
from pathlib import Path

import jinja2

from longline.common.errors import StartupError
from longline.loadtest import charts, summary
from longline.loadtest.results import Results, Sample
from longline.loadtest.tally import FAULTS


def check_writable(path: str) -> None:
    """A long run must not end with nowhere to put its report."""
    try:
        existed = Path(path).exists()
        Path(path).open("a").close()
        if not existed:
            Path(path).unlink()
    except OSError as error:
        raise StartupError(f"--report: cannot write {path}: {error.strerror}; choose another file") from None


def render(results: Results) -> str:
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template: jinja2.Template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        results=results,
        summary=summary,
        bad_counts=(*FAULTS, "failures"),
        charts=_charts(results),
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )


def _charts(results: Results) -> list[charts.Chart]:
    def of_servers(figure: str) -> dict[str, charts.Measure]:
        return {tier: partial(_usage, tier, figure) for tier in results.usage}

    measures: dict[str, dict[str, charts.Measure]] = {
        "Messages a second": {
            "arrived": lambda sample: sample.arrived / sample.seconds,
            "sent": lambda sample: sample.sent / sample.seconds,
        },
        "From send to arrival, ms": {"p50": lambda sample: sample.p50_ms, "p99": lambda sample: sample.p99_ms},
        "Servers' CPU, cores": of_servers("cpu"),
        "Servers' memory, MiB": of_servers("mib"),
        "Users": {"started": lambda sample: sample.users},
        "Generator's CPU, cores": {"its busiest process": lambda sample: sample.strain.cpu},
    }
    return [charts.chart(title, results.samples, each) for title, each in measures.items()]


def _usage(tier: str, figure: str, sample: Sample) -> float | None:
    return getattr(sample.servers.get(tier), figure, None)
