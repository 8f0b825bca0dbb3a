"""Character decoding for the text formats."""

from codecs import BOM_UTF8

lazy import charset_normalizer

from learnfit.data.formats.messages import SUPPORTED_FORMATS_HINT
from learnfit_schemas.errors import InputError

# UTF-16 and UTF-32 are candidates only for content that starts with their byte order mark.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode_text(content: bytes) -> str:
    """Decode `content` as UTF-16 or UTF-32 with a byte order mark, as UTF-8, or else as Windows-1252."""
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        # An empty sample disables the natural-language scoring, so that only validity decides. On tables,
        # that scoring rejects valid Windows-1252 and reads valid UTF-8 as Windows-1252.
        steps=1,
        chunk_size=0,
        # Text such as "charset=..." in a cell is not an encoding declaration.
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252, or it has NUL bytes. "
            f"{SUPPORTED_FORMATS_HINT}"
        )
    if match.encoding == "cp1252":
        # A file keeps its UTF-8 byte order mark when rows in Windows-1252 are appended to it.
        return str(match).removeprefix(BOM_UTF8.decode("cp1252"))
    return str(match)
