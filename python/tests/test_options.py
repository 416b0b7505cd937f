import pytest
import tenon
from tenon import _native, _options

HINTS = {
    "compile": set(_options.CompileOptions.__annotations__),
    "run": {*_options.RunOptions.__annotations__, "inputs"},
    "verify": set(_options.VerifyOptions.__annotations__),
    "inspect": {*_options.SourceOptions.__annotations__, "html"},
}


@pytest.mark.parametrize(("function", "keywords"), _native.keywords())
def test_the_hints_list_every_keyword(function, keywords):
    assert HINTS[function] - {"pictures"} == set(keywords)


def test_a_refusal_names_keywords(shapes, tmp_path):
    with pytest.raises(tenon.Error, match='^emit_header=True needs profile="micro"$'):
        tenon.compile(shapes, tmp_path / "m.tflite", emit_header=True)


def test_a_wrong_value_names_its_keyword(shapes):
    with pytest.raises(ValueError, match="for 'dims': .* is not a size"):
        tenon.inspect(shapes, dims={"batch": -1})
