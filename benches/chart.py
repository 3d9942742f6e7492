"""The performance page's chart."""

from html import escape

LABELS, UNIT, ROW, TOP = 110, 420, 24, 48


def ratio_bars(ratios: dict[str, float]) -> str:
    """An SVG with a bar for each workload: mindc's time, where the fastest peer's is 1."""
    width, height = LABELS + UNIT * max(1.0, *ratios.values()) + 60, TOP + ROW * len(ratios) + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" width="{width:.0f}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-weight="bold">Time of mindc over that of the fastest peer (shorter is better)</text>',
        f'<text x="{LABELS + UNIT}" y="{TOP - 8}" text-anchor="middle" fill="#555">fastest peer</text>',
        f'<path d="M{LABELS + UNIT} {TOP - 4}V{height - 8}" stroke="#555" stroke-dasharray="4"/>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top = TOP + ROW * row
        lines += [
            f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{UNIT * ratio:.0f}" height="18" fill="#2b6cb0"/>',
            f'<text x="{LABELS + UNIT * ratio + 6:.0f}" y="{top + 14}">{ratio:.2f}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
