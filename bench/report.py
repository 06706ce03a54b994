"""Turns the saved results into the zoo's tables and chart, in docs/benchmarks.md and the README."""

import statistics
import sys
from typing import Any

import compare
import figures
import harness

TOOLS = [figures.CC, "ONNX Runtime", "OpenVINO"]
COLOURS = ["#2f6db3", "#e08a1e"]
SET_TITLES = {
    "small": "Four small ones, with Python's overhead in every time",
    "large": "Eight large ones, from SqueezeNet to DistilGPT2",
    "more": "Five of other families",
    "families": "Ten for detection, segmentation, speech, video and text",
}


def models(one: Any, two: Any, baseline: Any, footprint: Any) -> str:
    titles = ["Model", "graphcc, ms", "ONNX Runtime, ms", "OpenVINO, ms", "Speed-up"]
    titles += ["On 2 threads", "emx-onnx-cgen", "Program, MB", "Peak memory, MB"]
    rows = []
    for name in harness.ALL:
        times, slowdown = one[name], baseline.get(name)
        row = [name, *(figures.milliseconds(times[each]) for each in ["graphcc", *compare.PEERS])]
        row += [f"**{compare.speedup(times):.2f}×**", f"{compare.speedup(two[name]):.2f}×"]
        row.append(f"{slowdown:.0f}×" if slowdown else "fails" if name in baseline else "")
        row += [figures.number(footprint[name][column]) for column in ["program MB", "peak MB"]]
        rows.append(row)
    return figures.table(titles, rows)


def means(one: Any, two: Any) -> str:
    def row(title: str, names: list[str], decimals: int = 2) -> figures.Row:
        ratios = ([compare.speedup(results[name]) for name in names] for results in [one, two])
        return [title, *(f"{statistics.geometric_mean(each):.{decimals}f}×" for each in ratios)]

    worst = min(harness.LARGE, key=lambda name: compare.speedup(one[name]))
    rows = [
        row(SET_TITLES[k], names, 1 if k == "small" else 2) for k, names in harness.SETS.items()
    ]
    rows.append(row(f"The worst large one, {worst}", [worst]))
    titles = ["Models", f"One thread, {one[worst]['rounds']} rounds"]
    return figures.table([*titles, f"Two threads, {two[worst]['rounds']} rounds"], rows)


def chart(one: Any, two: Any) -> str:
    names = [name for name in one if name not in harness.SMALL]
    left, unit, row, top = 130, 200, 30, 40
    height = top + row * len(names) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20">Speed over the faster peer (the line): '
        f'<tspan fill="{COLOURS[0]}">one thread</tspan>, '
        f'<tspan fill="{COLOURS[1]}">two threads</tspan></text>',
    ]
    for k, name in enumerate(names):
        y = top + k * row
        parts.append(f'<text x="{left - 8}" y="{y + 16}" text-anchor="end">{name}</text>')
        for j, results in enumerate([one, two]):
            if name in results:
                ratio, at = compare.speedup(results[name]), y + 12 * j
                parts.append(
                    f'<rect x="{left}" y="{at}" width="{ratio * unit:.0f}" height="11" '
                    f'fill="{COLOURS[j]}"/>'
                    f'<text x="{left + ratio * unit + 4:.0f}" y="{at + 10}">{ratio:.2f}</text>'
                )
    parts.append(f'<path d="M{left + unit} {top - 8}V{height - 6}" stroke="black"/></svg>')
    return "\n".join(parts) + "\n"


def main() -> None:
    names = ["latency-1", "latency-2", "baseline", "footprint"]
    one, two, baseline, footprint = map(harness.load_results, names)
    if any(set(harness.ALL) - set(results) for results in [one, two, footprint]):
        sys.exit("the saved results lack some models: run `ninja bench`")
    figures.publish("bench/report.py: models", models(one, two, baseline, footprint), TOOLS)
    figures.PAGE.with_suffix(".svg").write_text(chart(one, two))
    figures.publish("bench/report.py: means", means(one, two), TOOLS, figures.ROOT / "README.md")
    for maker in ["AMD", "Intel"]:  # a run on one keeps the other's figures
        if maker in figures.processor():
            figures.publish(f"bench/report.py: means on {maker}", means(one, two), TOOLS)


if __name__ == "__main__":
    main()
