"""The few kinds of panel that the dashboards use, and shorthands for their queries."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models.common import BigValueTextMode, DataSourceRef, StackingMode, VizOrientation
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
)

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
METRIC = re.compile(r"(lexstream_\w+)(?:\{(.*?)\})?")

Panel = bargauge.Panel | stat.Panel | timeseries.Panel
Queries = dict[str, str]  # legend -> PromQL


def new_dashboard(title: str, uid: str) -> dashboard.Dashboard:
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["lexstream"])
        .readonly()
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus"))
        .with_variable(choice("job", "Installation", "lexstream_info"))
    )


def choice(label: str, title: str, series: str) -> dashboard.QueryVariable:
    """A variable named after a label, which offers that label's values."""
    variable = dashboard.QueryVariable(label).label(title).datasource(SOURCE)
    return variable.query(f"label_values({series}, {label})").refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def laid_out(board: dashboard.Dashboard, rows: Mapping[str, Sequence[Panel]]) -> dashboard.Dashboard:
    numbers = count(1)
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(numbers)))
        for panel in panels:
            board.with_panel(panel.id(next(numbers)))
    return board


def graph(title: str, description: str, unit: str, queries: Queries) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(description).datasource(SOURCE)
    legend = common.VizLegendOptions().show_legend(True)
    return panel.span(8).height(8).unit(unit).min(0).legend(legend).targets(_targets(queries))


def stacked(title: str, description: str, unit: str, queries: Queries) -> timeseries.Panel:
    stacking = common.StackingConfig().mode(StackingMode.NORMAL)
    return graph(title, description, unit, queries).stacking(stacking).fill_opacity(40)


def figure(title: str, description: str, unit: str, queries: Queries, red_from: float = 0) -> stat.Panel:
    steps = [Threshold(color="text"), *([Threshold(value=red_from, color="red")] if red_from else [])]
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .span(4)
        .height(4)
        .unit(unit)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .targets([target.instant() for target in _targets(queries)])
    )


def bars(title: str, description: str, queries: Queries) -> bargauge.Panel:
    """One bar for each share."""
    panel = bargauge.Panel().title(title).description(description).datasource(SOURCE)
    blue = dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(color="blue")])
    return (
        panel.span(12)
        .height(10)
        .unit("percentunit")
        .min(0)
        .max(1)
        .orientation(VizOrientation.HORIZONTAL)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(blue)
        .targets([target.instant() for target in _targets(queries)])
    )


def names(title: str, description: str, queries: Queries) -> stat.Panel:
    """Shows the legends alone."""
    return figure(title, description, "none", queries).text_mode(BigValueTextMode.NAME).span(8)


def rate(counter: str, by: str = "") -> str:
    return f"sum{f' by ({by}) ' if by else ''}(rate({counter}[$__rate_interval]))"


def quantile(share: float, buckets: str, by: str) -> str:
    return f"histogram_quantile({share}, {rate(buckets, f'{by}, le')})"


def _targets(queries: Queries) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(chr(ord("A") + number)).legend_format(legend).expr(_scoped(query))
        for number, (legend, query) in enumerate(queries.items())
    ]


def _scoped(query: str) -> str:
    """Limits every metric to the chosen installation."""
    return METRIC.sub(lambda m: m[1] + '{job="$job"' + (f", {m[2]}}}" if m[2] else "}"), query)
