"""Draws ratios as a bar chart in SVG."""

from html import escape

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]
_LEFT, _TOP, _BAR, _GAP, _UNIT = 130, 56, 12, 10, 150
#: A longer bar is cut off here. Its label still gives the ratio.
_LONGEST = 3


def draw(ratios: dict[str, dict[str, float]], title: str) -> str:
    """`ratios` has a group of bars for each model, and in it a bar for each peer."""
    peers = list(next(iter(ratios.values())))
    pitch = _BAR * len(peers) + _GAP
    width, height = _LEFT + _UNIT * _LONGEST + 50, _TOP + pitch * len(ratios) + 16
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']

    def text(x: float, y: float, words: str, anchor: str = "start") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>')

    def bar(x: float, y: float, length: float, index: int) -> None:
        size = f'width="{length:.0f}" height="{_BAR - 1}"'
        parts.append(f'<rect x="{x}" y="{y}" {size} fill="{_COLOURS[index % len(_COLOURS)]}"/>')

    text(_LEFT, 18, title)
    for index, peer in enumerate(peers):
        bar(_LEFT + 115 * index, 28, _BAR, index)
        text(_LEFT + 115 * index + 16, 38, peer)
    for row, (model, own) in enumerate(ratios.items()):
        top = _TOP + row * pitch
        text(_LEFT - 8, top + pitch / 2, model, "end")
        for index, ratio in enumerate(own.values()):
            length = _UNIT * min(ratio, _LONGEST)
            bar(_LEFT, top + index * _BAR, length, index)
            text(_LEFT + length + 4, top + index * _BAR + 10, f"{ratio:.2f}x")
    parts.append(f'<path d="M{_LEFT + _UNIT} {_TOP - 6}V{height - 20}" stroke="black"/>')
    text(_LEFT + _UNIT, height - 6, "as fast", "middle")
    attributes = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11"'
    body = "\n".join(parts)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" {attributes}>\n{body}\n</svg>\n'
    )
