import pickle

import pytest

from toolcrib import CompileError, DuplicateToolError, Image, ToolError, ToolFailure, ToolResult


def test_errors_survive_a_pickle():
    error = pickle.loads(pickle.dumps(ToolError("no", kind="denied", data=[1])))
    assert (str(error), error.reason, error.kind, error.data) == ("no", "no", "denied", [1])
    clash = pickle.loads(pickle.dumps(DuplicateToolError("one", "two")))
    assert (clash.problems, str(clash)) == (("one", "two"), "one\n\ntwo")
    assert isinstance(clash, CompileError) and isinstance(clash, ValueError)


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="denied"):
        ToolError("no", kind="refused")


def test_a_result_is_frozen_and_succeeds_unless_it_has_an_error():
    good, bad = ToolResult("x"), ToolResult(error=ToolFailure("failed", "a", "no"))
    assert (good.success, good.is_error, bad.success, bad.is_error) == (True, False, False, True)
    with pytest.raises(AttributeError):
        bad.error = None


def test_an_image_keeps_its_own_bytes_and_checks_them():
    buffer = bytearray(b"abc")
    image = Image(buffer, "image/gif")
    buffer.clear()
    assert image.data == b"abc"
    with pytest.raises(TypeError, match="bytes"):
        Image("cat.png")
    with pytest.raises(ValueError, match="image/"):
        Image(b"", "png")
