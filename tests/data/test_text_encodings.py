"""Character decoding, including the inputs that a natural-language detector gets wrong."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_LE

import pytest

from learnfit.data.formats.text import decode_text
from learnfit_schemas.errors import InputError

UNICODE_ENCODINGS = [
    ("utf-8", b""),
    ("utf-8", BOM_UTF8),
    ("utf-16-le", BOM_UTF16_LE),
    ("utf-16-be", BOM_UTF16_BE),
    ("utf-32-le", BOM_UTF32_LE),
]
ALL_ENCODINGS = [*UNICODE_ENCODINGS, ("cp1252", b"")]


@pytest.mark.parametrize(("encoding", "byte_order_mark"), ALL_ENCODINGS)
@pytest.mark.parametrize(
    "text", ["é", "€", "a,b\n1,\N{SMALL TILDE}", "ÅÄÖ;trial;choice;°\n", "note,b\ncharset=cp1252,Müller\n"]
)
def test_short_western_text_is_decoded_exactly(text, encoding, byte_order_mark):
    assert decode_text(byte_order_mark + text.encode(encoding)) == text


@pytest.mark.parametrize(("encoding", "byte_order_mark"), UNICODE_ENCODINGS)
@pytest.mark.parametrize(
    "text", ["\N{GREEK SMALL LETTER ALPHA}\ttrial\tchoice\n", "被试,trial\n1,−1\n", "\u200b,trial\n"]
)
def test_text_outside_windows_1252_is_decoded_exactly(text, encoding, byte_order_mark):
    assert decode_text(byte_order_mark + text.encode(encoding)) == text


# charset_normalizer takes another code path from 10 MB.
@pytest.mark.parametrize("row_count", [1_000, 1_300_000])
@pytest.mark.parametrize(("encoding", "byte_order_mark"), ALL_ENCODINGS)
def test_single_accent_at_the_end_of_a_long_file_is_decoded(row_count, encoding, byte_order_mark):
    text = "participant,trial,choice\n" + "s1,12,1\n" * row_count + "Zoé,1,1\n"
    decoded = decode_text(byte_order_mark + text.encode(encoding))
    assert (len(decoded), decoded[-8:]) == (len(text), "Zoé,1,1\n")


def test_utf8_byte_order_mark_is_removed_from_windows_1252_text():
    assert decode_text(BOM_UTF8 + "participant\nZoé\n".encode("cp1252")) == "participant\nZoé\n"


@pytest.mark.parametrize("content", ["a,b\n1,2\n".encode("utf-16-le"), b"a,b\n1,\x81\n"])
def test_content_in_no_supported_encoding_is_rejected(content):
    with pytest.raises(InputError, match="not text in UTF-8, UTF-16 or Windows-1252"):
        decode_text(content)
