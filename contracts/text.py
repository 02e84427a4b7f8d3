"""Text from a vendor, made safe to show."""


def one_line(text: str, limit: int = 300) -> str:
    """Drops control characters, which could drive a terminal or forge a line of an answer."""
    printable = "".join(char if char.isprintable() else " " for char in text[: limit * 2])
    line = " ".join(printable.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."
