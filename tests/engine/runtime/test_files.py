import errno

import pytest

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import WriteError, check_output, replacing


def test_a_file_is_replaced_only_on_request_and_an_input_never(tmp_path):
    taken, link = tmp_path / "taken.tif", tmp_path / "link.tif"
    check_output(taken, False, [taken])
    taken.write_text("work")
    link.symlink_to(taken)
    check_output(taken, True, [tmp_path / "missing.tif"])
    with pytest.raises(RooftraceError, match=r"taken\.tif exists.*--overwrite"):
        check_output(taken, False)
    with pytest.raises(RooftraceError, match="is an input"):
        check_output(link, True, [taken])
    with pytest.raises(RooftraceError, match="is a folder"):
        check_output(tmp_path, True)


@pytest.mark.parametrize(("code", "words"), [(errno.ENOSPC, "full"), (errno.EROFS, "permissions")])
def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path, code, words):
    path = tmp_path / "town.csv"
    path.write_text("old")
    with pytest.raises(WriteError, match=rf"town\.csv was not written.*{words}") as caught:  # noqa: SIM117
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise OSError(code, "refused")
    assert caught.value.errno == code
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
