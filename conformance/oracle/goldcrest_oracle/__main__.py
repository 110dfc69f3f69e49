"""The command line. `cargo xtask oracle` drives it."""

import argparse
import re
import sys
from pathlib import Path

from .check import check
from .fields import rust_source
from .generate import generate
from .recipes import RECIPES


def regular_expression(text: str) -> re.Pattern[str]:
    """argparse reports only some kinds of exception, and `re.error` is not one of them."""
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def main() -> int:
    parser = argparse.ArgumentParser(prog="goldcrest_oracle")
    parser.add_argument("--jobs", type=int, help="processes to use (default: one for each core)")
    commands = parser.add_subparsers(dest="command", required=True)
    checking = commands.add_parser("check", help="check stored cases against their oracles")
    checking.add_argument("folders", type=Path, nargs="+")
    making = commands.add_parser("generate", help="write random cases")
    making.add_argument("out", type=Path)
    making.add_argument("--seed", type=int, default=0)
    making.add_argument("--first", type=int, default=0, help="the index of the first model")
    making.add_argument("--count", type=int, default=100)
    making.add_argument(
        "--only",
        type=regular_expression,
        default="",
        help="a pattern for names such as conv_2d_int8",
    )
    commands.add_parser("fields", help="print the fields of the schema as Rust")
    args = parser.parse_args()

    if args.command == "fields":
        print(rust_source(), end="")
        return 0
    if args.command == "check":
        tally = check(args.folders, args.jobs)
        if not tally:
            parser.error("there is no case.json under these folders")
    else:
        if min(args.seed, args.first) < 0:
            parser.error("--seed and --first cannot be negative")
        if not any(args.only.search(recipe.name) for recipe in RECIPES):
            parser.error(f"no recipe's name matches {args.only.pattern!r}")
        indices = range(args.first, args.first + args.count)
        tally = generate(args.out, args.seed, indices, args.only.pattern, args.jobs)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
