"""The `camse` command's options. It imports nothing heavy, so that `--help` answers at once."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from clinical.errors import CamseError


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 65535")
    return int(text)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="camse",
        description="Rank diagnoses for a Chinese clinical note, with similar records as evidence."
        " It supports a clinician's judgement and does not replace it. With no command, it opens"
        " the page.",
    )
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *, model: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if model:
            sub.add_argument("--model", type=Path, metavar="DIR", help="default: the active model")
        return sub

    app = command("app", "open the page")
    app.add_argument(
        "--host", default="127.0.0.1", help="a loopback address (default: %(default)s)"
    )
    app.add_argument("--port", type=_count, help="default: the first free one from 8501")
    app.add_argument("--no-browser", action="store_true", help="only print the address")

    diagnose = command("diagnose", "rank diagnoses for one note")
    diagnose.add_argument("text", metavar="TEXT", help="the note, or - to read standard input")
    diagnose.add_argument("--age", default="", help="such as 34, 3岁2月, 20天 or 30+")
    diagnose.add_argument("--sex", default="", help="男, 女, male or female")
    diagnose.add_argument("--top", type=_count, default=5, metavar="N", help="default: %(default)s")
    diagnose.add_argument("--json", action="store_true", help="print the whole result as JSON")

    predict = command("predict", "rank diagnoses for every note in a file")
    predict.add_argument("records", type=Path, metavar="RECORDS")
    predict.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".jsonl, .csv, .xlsx or .sqlite"
    )

    train = command("train", "train on your records; activate the model if better", model=False)
    train.add_argument("records", type=Path, nargs="+", metavar="RECORDS")
    train.add_argument("--out", type=Path, metavar="DIR", help="write here and do not activate")
    train.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    train.add_argument(
        "--epochs", type=_count, metavar="N", help="default: by the size of the file"
    )

    evaluate = command("evaluate", "measure a model on records with known diagnoses")
    evaluate.add_argument("records", type=Path, metavar="RECORDS")
    evaluate.add_argument("--json", action="store_true", help="print every figure as JSON")
    evaluate.add_argument("--report", type=Path, metavar="FILE.html", help="also write a report")

    activate = command("activate", "make a stored model the active one", model=False)
    activate.add_argument("version", metavar="VERSION", help="a model's version, or starter")

    export = command("export", "write the saved predictions to a file", model=False)
    export.add_argument("out", type=Path, metavar="FILE", help=".csv, .xlsx, .sqlite or .jsonl")
    return root


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe is otherwise not UTF-8
            stream.reconfigure(encoding="utf-8", errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "app")
    options = vars(parser().parse_args(words))
    try:
        from app import commands

        getattr(commands, options.pop("command"))(**options)
        sys.stdout.flush()
    except CamseError as error:
        print(f"camse: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("camse: stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as with `| head`; Python would otherwise complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
