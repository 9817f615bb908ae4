"""Plain aligned tables, whose rows stay one line each whatever the terminal's width and the users' text."""

from collections.abc import Container, Sequence

from filterd.cli.terminal import printable


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def format_table(rows: Sequence[Sequence[str]], left: Container[int] = (0,), indent: str = "") -> str:
    """Align the columns: those in `left` to the left, and the others to the right."""
    from rich.cells import cell_len

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column in left else padding + cell

    return "\n".join((indent + "  ".join(map(padded, range(len(row)), row))).rstrip() for row in cells)
