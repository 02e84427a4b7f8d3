"""Decodes the text of a file, in the encodings that users' editors and spreadsheets save."""

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def decode_text(content: bytes) -> str | None:
    if content.isascii():  # This spares most files the slow import and the guessing.
        return content.decode()
    from charset_normalizer import from_bytes

    text = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return None if text is None else str(text)
