"""Files compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from io import BufferedIOBase, BytesIO

from learnfit.data import limits
from learnfit.data.formats.messages import DAMAGED_FILE_HINT
from learnfit_schemas.errors import InputError

_OPENERS_BY_SIGNATURE: dict[bytes, Callable[[BytesIO], BufferedIOBase]] = {
    rb"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
}
# An .RData file is itself compressed, so trials.RData.gz has two layers.
_MAX_LAYER_COUNT = 2


def decompress_content(content: bytes) -> bytes:
    """Return `content` without its compression, or unchanged if it has none."""
    file_size = len(content)
    for _ in range(_MAX_LAYER_COUNT):
        for signature, open_stream in _OPENERS_BY_SIGNATURE.items():
            if re.match(signature, content):
                try:
                    with open_stream(BytesIO(content)) as stream:
                        content = stream.read(limits.compute_unpacked_size_limit(file_size) + 1)
                except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                    raise InputError(f"The file cannot be unpacked ({error}). {DAMAGED_FILE_HINT}") from None
                limits.check_unpacked_size(len(content), file_size)
                break
    return content
