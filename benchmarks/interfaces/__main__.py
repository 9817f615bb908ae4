"""Print one table of every feature's cost through every interface.

python -m benchmarks.interfaces [files] [python] [kafka] [http]

The documents are OHSUMED's abstracts, and the profiles are trained on its labelled set. Speed was tuned on Reuters.
"""

import sys

from benchmarks.builds import CURRENT, RELEASE
from benchmarks.interfaces import files, library, served

PARTS = {"files": files.rows, "python": library.rows, "kafka": served.kafka_rows, "http": served.http_rows}


def main() -> None:
    print(f"| interface | work | small | large | {RELEASE.name}, large | times as fast |\n{'| --- ' * 6}|", flush=True)
    for name in sys.argv[1:] or PARTS:
        for work, costs in PARTS[name]():
            (small, large), released = costs[CURRENT], costs.get(RELEASE, (None, None))[1]
            ratio = f"{released / large:.1f}" if released else ""
            print(f"| {name} | {work} | {shown(small)} | {shown(large)} | {shown(released)} | {ratio} |", flush=True)


def shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    value, unit = (
        (seconds, "s") if seconds >= 0.5 else (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    )
    return f"{value:,.{1 if value < 100 else 0}f} {unit}"


if __name__ == "__main__":
    main()
