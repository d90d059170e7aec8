"""Text as it travels between coord's agent and its Python scripts."""

import re

# As in text.h: a byte that isn't UTF-8 travels as this code point plus its value.
CARRIER = 0x10FE00
ESCAPED_BYTE = 0xDC00


def to_wire(text: str) -> str:
    carried = re.sub("[\udc80-\udcff]", lambda m: chr(ord(m[0]) - ESCAPED_BYTE + CARRIER), text)
    return carried.encode("utf-8", "backslashreplace").decode("utf-8")


def from_wire(text: str) -> str:
    return re.sub(
        "[\U0010fe80-\U0010feff]", lambda m: chr(ord(m[0]) - CARRIER + ESCAPED_BYTE), text
    )
