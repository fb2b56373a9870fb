#!/usr/bin/env python3
"""Turn the figures that `run.py --save` wrote into the table and the chart of docs/performance.md."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from measure import OURS

NAMES = {OURS: "TensorGraft", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
COLOURS = {"onnxruntime": "#3b6ea5", "openvino": "#d98b2b"}

Results = list[dict[str, Any]]


def figure(result: dict[str, Any], engine: str, key: str) -> str:
    if engine not in result["engines"]:
        return "-"
    value = result["engines"][engine][key]
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def table(results: Results) -> str:
    rows = [
        ["Workload", "Ratio", *(f"{name}, ms" for name in NAMES.values())],
        ["---"] * (len(NAMES) + 4),
    ]
    rows[0] += ["Load, ms (same order)", "Peak memory, MB (same order)"]
    for result in results:
        rows.append(
            [
                result["workload"].replace("|", "\\|"),
                "-" if result["ratio"] is None else f"{result['ratio']:.2f}",
                *(figure(result, engine, "ms") for engine in NAMES),
                *(
                    ", ".join(figure(result, engine, key) for engine in NAMES)
                    for key in ("load_ms", "peak_mb")
                ),
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # With a fixed salt and no date, the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS, "text.parse_math": False}):
        chart = Figure(figsize=(8, 1 + 0.45 * len(results)), layout="constrained")
        axes = chart.subplots()
        for shift, (peer, colour) in zip((-0.2, 0.2), COLOURS.items()):
            ratios = {i + shift: r["ratios"][peer] for i, r in enumerate(results) if peer in r["ratios"]}
            bars = axes.barh(list(ratios), list(ratios.values()), 0.4, color=colour, label=NAMES[peer])
            axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(results)), [result["workload"] for result in results])
        axes.invert_yaxis()
        axes.set_xlabel("The peer's time over TensorGraft's")
        axes.spines[["top", "right"]].set_visible(False)
        chart.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
        chart.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()
    results = json.loads(arguments.figures.read_bytes())
    print(table(results))
    if arguments.chart:
        draw_chart(results, arguments.chart)


if __name__ == "__main__":
    main()
