from pathlib import Path

FITTED_ON = ("tuned", "hard", "varied")


def read(name):
    """The language, the text and the label of each case in a file of this folder."""
    language = ""
    for line in Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            language = line.strip("[]")
        elif line.startswith(("+", "-")):
            yield language, line[2:], line[0] == "+"
