"""Draws the cases as bars, in SVG."""

from html import escape

from bench.measure import Figures, shown

ROW, LEFT, BAR, WIDTH = 20, 100, 440, 640


def draw(cases: list[Figures]) -> str:
    parts, y = [], 0
    for case in cases:
        y += 2 * ROW
        parts.append(f'<text x="12" y="{y - 8}" font-weight="bold">{escape(case.title)} ({escape(case.unit)})</text>')
        longest = max(map(case.median, case.rounds))
        for name in case.rounds:
            width = BAR * case.median(name) / longest
            colour = "#2563eb" if name == "Rollcall" else "#9ca3af"
            parts.append(
                f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>'
                f'<rect x="{LEFT}" y="{y + 2}" width="{width:.0f}" height="{ROW - 6}" fill="{colour}"/>'
                f'<text x="{LEFT + width + 6:.0f}" y="{y + 13}">{shown(case.median(name))}</text>'
            )
            y += ROW
    size = f'width="{WIDTH}" height="{y + ROW}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
