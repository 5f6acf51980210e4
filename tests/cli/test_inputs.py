import pytest

from tokenwell import InvalidInputError
from tokenwell_server.cli.inputs import read_text

TEXT = "Hello,\r\nwörld 🦉\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_gives_the_encoding_and_is_dropped(tmp_path, encoding):
    (tmp_path / "f").write_bytes(f"\ufeff{TEXT}".encode(encoding))
    assert read_text(str(tmp_path / "f")) == TEXT


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_mark_is_not_taken_for_utf8(tmp_path, encoding):
    (tmp_path / "f").write_bytes("Hello, world".encode(encoding))
    with pytest.raises(InvalidInputError, match="UTF-16"):
        read_text(str(tmp_path / "f"))
