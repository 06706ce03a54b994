"""A program's kernels as SVG, in the order that they run, with an arc for each tensor."""

from __future__ import annotations

import html

from ._library import Value
from ._program import Program, node_names

PITCH, LEFT, WIDTH, MOST_STEPS, MOST_LETTERS = 30, 90, 640, 300, 84


def draw(program: Program) -> str:
    steps = program.steps()
    rows: list[tuple[str, list[Value], list[Value]]]
    rows = [(f"input {x.largest.name.decode(errors='replace')}", [], [x]) for x in program.inputs]
    for step in steps[:MOST_STEPS]:
        reads = [x[0] for x in step.reads[: step.read_count]]
        writes = [x[0] for x in step.writes[: step.write_count]]
        rows.append((f"{step.kind.decode()}: {', '.join(node_names(step))}", reads, writes))
    if len(steps) > MOST_STEPS:
        rows.append((f"and {len(steps) - MOST_STEPS} more kernels", [], []))
    parts, writers = [], dict[int, int]()
    for number, (label, reads, writes) in enumerate(rows):
        y = PITCH * number + PITCH // 2
        for start in {writers[x.id] for x in reads if x.id in writers}:
            bend = max(LEFT - 10 - (y - start) // 4, 0)
            curve = f"M{LEFT} {start}C{bend} {start} {bend} {y} {LEFT} {y}"
            parts.append(f'<path d="{curve}" fill="none" stroke="#789"/>')
        writers |= {x.id: y for x in writes}
        label = " ".join([*(x.type.decode(errors="replace") for x in writes), label])
        label = "".join(letter if letter.isprintable() else "?" for letter in label)
        parts.append(
            f'<g><title>{html.escape(label)}</title><rect x="{LEFT}" y="{y - 11}" width="{WIDTH}" '
            f'height="22" rx="4" fill="#e8eef6"/><text x="{LEFT + 8}" y="{y + 4}">'
            f"{html.escape(label[:MOST_LETTERS])}</text></g>"
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH}" '
        f'height="{PITCH * len(rows)}" font-family="monospace" font-size="12">'
        f"{''.join(parts)}</svg>"
    )
