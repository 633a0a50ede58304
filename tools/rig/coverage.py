"""Summarises an LCOV file for tools/coverage: the functions that never ran, and each layer's line coverage."""

import sys
from collections import Counter
from pathlib import Path

from rig.processes import ROOT

# A source file, relative to the project's root, and a line number.
Location = tuple[Path, int]


def product_path(name: str) -> Path | None:
    """Resolves the symbolic links through which layers include headers. Returns None for code outside the product."""
    path = Path(name).resolve()
    if not path.is_relative_to(ROOT):
        return None
    path = path.relative_to(ROOT)
    return None if path.parts[0] in ("tests", "tools") or path.parts[0].startswith("build") else path


def read_counts(lcov: str) -> tuple[Counter[Location], Counter[Location]]:
    """Returns how often each line and each function ran. A template's instantiations count as one function."""
    lines: Counter[Location] = Counter()
    functions: Counter[Location] = Counter()
    path = None
    first_lines: dict[str, int] = {}
    for record in lcov.splitlines():
        kind, _, value = record.partition(":")
        first, _, second = value.partition(",")
        if kind == "SF":
            path = product_path(value)
        elif path and kind == "FN":
            first_lines[second] = int(first)
        elif path and kind == "FNDA":
            functions[path, first_lines[second]] += int(first)
        elif path and kind == "DA":
            lines[path, int(first)] += int(second)
    return lines, functions


def main() -> None:
    lines, functions = read_counts(Path(sys.argv[1]).read_text())
    print("Functions that never ran:")
    for path, line in sorted(location for location, count in functions.items() if count == 0):
        print(f"  {path}:{line}: {(ROOT / path).read_text().splitlines()[line - 1].strip()}")

    total = Counter(path.parts[0] for path, _ in lines)
    covered = Counter(path.parts[0] for (path, _), count in lines.items() if count > 0)
    rows = [(layer, covered[layer], total[layer]) for layer in sorted(total)]
    print(f"\n{'Layer':<12}{'Lines run':>10}{'Lines':>8}{'Coverage':>10}")
    for layer, ran, size in [*rows, ("all", covered.total(), total.total())]:
        print(f"{layer:<12}{ran:>10}{size:>8}{ran / size:>10.1%}")


if __name__ == "__main__":
    main()
