# SPDX-License-Identifier: GPL-3.0-or-later
"""The fleet as one HTML file that needs nothing else, and a picture as an SVG file."""

from __future__ import annotations

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from ...module_utils.topology.model import Topology
from .. import host_file, wording
from ..invocation import Invocation
from ..summary import describe_layout
from .causes import Cause
from .commands import MOST_HOSTS, limit_word
from .findings.model import SEVERITIES
from .geometry import CORE_HEIGHT, Geometry
from .model import Decision, Fleet, Group, Row, Variant, distinct, rows_by
from .overlay import overlay_of
from .picture import Painter, Picture
from .shape import Shape
from .steps import STATES, STEPS, Step

_TEMPLATES = Path(__file__).parent / "templates"
_STYLES = ("page.css", "picture.css", "chart.css", "dark.css", "phone.css", "print.css")
_SCRIPTS = ("lists.js", "table.js", "panel.js", "page.js")
# What is no character in XML or UTF-8, and what would reorder the text around it.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Sheet(NamedTuple):
    """A variant as it is shown."""

    variant: Variant
    picture: Picture
    decisions: list[Decision]
    # The variant that holds the rest of its decisions.
    base_variant: Variant | None


def write_page(report_dir: Path, fleet: Fleet, invocation: Invocation | None = None) -> Path:
    path = report_dir.resolve() / "index.html"
    host_file.write_text(path, render_page(fleet, wording.now(), invocation))
    return path


def render_page(fleet: Fleet, time: str, invocation: Invocation | None = None) -> str:
    sheets = {group: _sheets(group) for group in fleet.groups}
    geometries = dict.fromkeys(sheet.picture.geometry for shown in sheets.values() for sheet in shown)
    style, script = _assets(*_STYLES), _assets(*_SCRIPTS)
    return _render(
        "index.html.j2",
        fleet=fleet,
        time=time,
        invocation=invocation or Invocation(),
        to_do=_to_do(fleet.rows),
        sheets=sheets,
        geometries={geometry: f"layout{number}" for number, geometry in enumerate(geometries)},
        topic_numbers={topic.example._replace(evidence=""): number for number, topic in enumerate(fleet.topics)},
        not_checked=rows_by(fleet.rows, lambda row: row.not_checked),
        charts=rows_by(fleet.rows, lambda row: filter(None, [row.chart])),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
    )


def render_picture(facts: Topology, plan: Mapping[str, Any]) -> str:
    picture = Painter(facts).paint(overlay_of(facts, plan))
    title = f"{Shape(facts).model}: {describe_layout(facts)}"
    return _render("picture.svg.j2", picture=picture, title=title, style=_assets("picture.css"))


def _sheets(group: Group) -> list[Sheet]:
    """Of a profile's plans the commonest is shown whole, and the others by how they differ from it."""
    painter, sheets = Painter(group.shape.facts), []
    first: dict[tuple[str, frozenset[str]], Variant] = {}
    for variant in group.variants:
        usual = first.setdefault((variant.profile, frozenset(made[0] for made in variant.decisions)), variant)
        own = [made for made in variant.decisions if usual is variant or made not in usual.decisions]
        sheets.append(Sheet(variant, painter.paint(variant.overlay), own, None if own == variant.decisions else usual))
    return sheets


def _to_do(rows: list[Row]) -> dict[Step, dict[Cause, list[Row]]]:
    """Of each step's causes, the commonest comes first."""
    by_step: dict[Step, dict[Cause, list[Row]]] = defaultdict(dict)
    for cause, own in sorted(rows_by(rows, lambda row: row.causes).items(), key=lambda entry: -len(entry[1])):
        by_step[cause.step][cause] = own
    return {step: by_step[step] for step in STEPS if step in by_step}


def _tags(row: Row) -> str:
    """What the filters and totals go by, and what the search finds besides the row's own text."""
    tags = [f"state:{state}" for state in row.states] + [f"finding:{finding.id}" for finding in row.findings]
    tags += ["has:findings"] * bool(row.findings) + ["has:odd"] * bool(row.odd) + ["has:autotune"] * bool(row.chart)
    tags += [f"group:{name}" for name in row.inventory_groups] + [f"has:{kind}" for kind in row.devices]
    if row.variant:
        shape = row.variant.group.shape
        nps = shape.facts["nps"]
        tags += [f"smt:{shape.smt}", *([] if nps is None else [f"nps:{nps}", f"nps{nps}"])]
    return " ".join(dict.fromkeys(tags)).lower()


def _assets(*names: str) -> Markup:
    return Markup("".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def _wrapping(name: str) -> Markup:
    """Where a narrow screen must break a host's name or a path, it does so at a dot or a slash."""
    return Markup(re.sub(r"(?<=\w)(?=[./])", "<wbr>", str(escape(name))))


def _rules(geometry: Geometry) -> str:
    """The lines between cores, as one path. They stop above the labels."""
    return "".join(
        f"M{strip.x} {strip.y}h{strip.step * len(strip.cpus)}"
        + "".join(f"M{strip.x + strip.step * core} {strip.y}v{CORE_HEIGHT // 2}" for core in range(1, len(strip.cpus)))
        for strip in geometry.strips
    )


def _render(template: str, **values: Any) -> str:
    return _UNPRINTABLE.sub("\ufffd", _environment().get_template(template).render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        counted=wording.count,
        memory=wording.memory,
        layout=describe_layout,
        with_code=_with_code,
        rules=_rules,
        tags=_tags,
        distinct=distinct,
        limit_word=limit_word,
        wrapping=_wrapping,
        spaced=lambda state: state.replace("_", " "),
    )
    environment.globals.update(STATES=STATES, STEPS=STEPS, MOST_HOSTS=MOST_HOSTS, SEVERITIES=SEVERITIES)
    return environment
