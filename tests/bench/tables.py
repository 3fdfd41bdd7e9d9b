# SPDX-License-Identifier: MIT
"""Prints figures as Markdown tables."""


def number(value):
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def pair(*figures):
    return " / ".join(map(number, figures))


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(title, first, *columns):
    print(f"\n### {title}\n")
    print_row(first, *columns)
    print_row("---", *["---:"] * len(columns))
