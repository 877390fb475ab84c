"""One self-contained web page of pictures and numbers."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #1c2330 }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5d9e0 }
img { max-width: 100%; margin: 0.5rem 0.5rem 0.5rem 0; vertical-align: top }
th { text-align: left; font-weight: normal; color: #566; padding-right: 2rem }
td { font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
"""


@dataclass
class Section:
    title: str
    text: str
    pictures: Sequence[Path]
    numbers: Mapping[str, object] = field(default_factory=dict)


def report_page(title: str, sections: Sequence[Section]) -> str:
    parts = ['<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">']
    parts += [f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1>"]
    for section in sections:
        parts += [f"<h2>{escape(section.title)}</h2><p>{escape(section.text)}</p><table>"]
        for name, value in section.numbers.items():
            shown = f"{value:.3g}" if isinstance(value, float) else "not measured" if value is None else str(value)
            parts += [f"<tr><th>{escape(name.replace('_', ' '))}</th><td>{escape(shown)}</td></tr>"]
        parts += ["</table>"]
        for path in section.pictures:
            data = base64.b64encode(path.read_bytes()).decode()
            parts += [f'<img alt="{escape(path.stem)}" src="data:image/png;base64,{data}">']
    return "\n".join([*parts, "</html>\n"])
