"""Draws the cases as bars, in SVG."""

from html import escape

from bench.measure import Figures, shown

COLUMNS, COLUMN, ROW, LABEL, BAR = 2, 450, 18, 110, 260
HEADLINE = {
    "UDP": "Cluster names",
    "Forwarded misses": "External names that are not cached",
    "Peak memory": "Peak memory",
    "200 pods turn ready, to their names, p99": "From a ready pod to its name, for 200 at once, p99",
}


def panel(case: Figures, x: int, y: int) -> str:
    better = "more" if "answers" in case.unit else "less"
    parts = [
        f'<g transform="translate({x} {y})"><text x="12" y="{ROW}" font-weight="bold">{escape(case.title)}</text>',
        f'<text x="12" y="{2 * ROW - 2}" fill="#6b7280">{escape(case.unit)}; {better} is better</text>',
    ]
    longest = max(map(case.median, case.rounds))
    for row, name in enumerate(case.rounds, 2):
        top, width = row * ROW + 6, max(1, round(BAR * case.median(name) / longest))
        colour = "#2563eb" if name == "Rollcall" else "#9ca3af"
        parts.append(
            f'<text x="{LABEL - 8}" y="{top + 11}" text-anchor="end">{escape(name)}</text>'
            f'<rect x="{LABEL}" y="{top}" width="{width}" height="{ROW - 4}" fill="{colour}"/>'
            f'<text x="{LABEL + width + 6}" y="{top + 11}">{shown(case.median(name))}</text>'
        )
    return "\n".join([*parts, "</g>"])


def draw_headline(cases: list[Figures]) -> str:
    """The README's picture: a few of the cases, with CoreDNS alone."""
    chosen = [
        Figures(HEADLINE[case.title], case.unit, {name: case.rounds[name] for name in ("Rollcall", "CoreDNS")})
        for case in cases
        if case.title in HEADLINE
    ]
    return draw(chosen)


def draw(cases: list[Figures]) -> str:
    # Speeds first. The sort is stable.
    cases, panels, y = sorted(cases, key=lambda case: "answers" not in case.unit), [], 0
    for first in range(0, len(cases), COLUMNS):
        beside = cases[first : first + COLUMNS]
        panels += [panel(case, column * COLUMN, y) for column, case in enumerate(beside)]
        y += (3 + max(len(case.rounds) for case in beside)) * ROW
    size = f'width="{COLUMNS * COLUMN}" height="{y}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *panels, "</svg>\n"])
