"""For each of a model's 100 mutants, the line of INPUTS at which it first answers wrongly, or null.

usage: python3 detection.py FOLDER_OF_MEALY_PY MODEL.dot INPUTS
"""

import importlib
import json
import sys
from pathlib import Path

Table = list[list[tuple[int, int]]]


def first_difference(model: Table, mutant: Table, inputs: list[int | None]) -> int | None:
    right = wrong = 0
    for count, symbol in enumerate(inputs, 1):
        if symbol is None:
            right = wrong = 0
            continue
        (right, expected), (wrong, given) = model[right][symbol], mutant[wrong][symbol]
        if given != expected:
            return count
    return None


def main(folder: str, path: str, lines: str) -> None:
    sys.path.insert(0, folder)
    mealy = importlib.import_module("mealy")
    model = mealy.load(path)
    symbols = {name: index for index, name in enumerate(model.inputs)} | {"RESET": None}
    inputs = [symbols[line.strip()] for line in Path(lines).read_text().splitlines()]
    print(json.dumps([first_difference(model.table, it.table, inputs) for _, it in mealy.mutants(model)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
