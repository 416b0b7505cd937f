"""What cannot be compiled is drawn whole, and what one target refuses is no alarm."""

import pytest
from models import convolutions, node
from onnx import helper

MYSTERY = node("middle", "Mystery", "act_out", domain="acme", level=3)

TENSORFLOW = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 2 } } } } }
node { name: "last" op: "Tanh" input: "middle" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "middle" op: "Mystery" input: "x" }
"""
CAFFE = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: 1 dim: 2 } } }
layer { name: "middle" type: "Mystery" bottom: "x" top: "x" }
layer { name: "last" type: "TanH" bottom: "x" top: "y" }
"""


def assert_marked(viewer, boxes, op, reason):
    assert viewer.selected() == (op, "middle")
    assert reason in viewer.text("#node .reason")
    assert reason in viewer.text("#problems")
    assert viewer.boxes() == boxes
    assert viewer.page.locator(".item.problem .name").all_text_contents() == ["middle"]


@pytest.mark.parametrize(
    ("middle", "op", "reason"),
    [
        (MYSTERY, 'Mystery, domain "acme"', "is not supported"),
        (node("middle", "Tanh", "act_out", level=3), "Tanh", 'the attribute "level"'),
    ],
)
def test_a_refused_node_is_marked_in_the_whole_graph(viewer, middle, op, reason):
    viewer.inspect(convolutions(middle=middle))
    assert viewer.fact("Attributes") == "level = 3"
    assert_marked(viewer, ["input", "Conv", "Relu", op, "Conv", "output"], op, reason)
    assert viewer.page.locator(".item.port .name").all_text_contents() == ["x", "conv1_out"]
    assert viewer.page.locator("#totals dt").all_text_contents() == ["Nodes"]


@pytest.mark.parametrize(
    ("name", "text", "last"), [("model.pbtxt", TENSORFLOW, ["Tanh"]), ("model.prototxt", CAFFE, ["TanH", "output"])]
)
def test_so_it_is_in_other_formats_and_as_the_first_node(viewer, name, text, last):
    (viewer.folder / name).write_text(text)
    viewer.inspect(viewer.folder / name)
    assert_marked(viewer, ["input", "Mystery", *last], "Mystery", "is not supported")


def test_a_refused_node_in_a_function_is_found(viewer):
    model = convolutions(middle=node("middle", "Block", "act_out", domain="acme"))
    inner = node("inner", "Tanh", "a", level=3)
    model.functions.append(helper.make_function("acme", "Block", ["a"], ["inner_out"], [inner], model.opset_import))
    viewer.inspect(model)
    assert (viewer.graph(), viewer.selected()) == ("function Block", ("Tanh", "inner"))


def test_what_only_one_target_refuses_is_a_note(viewer):
    viewer.inspect(convolutions([1, 4, "height", 16]))
    assert viewer.page.locator("#problems, .problem, .bad").count() == 0
    notes = viewer.page.locator("#targets > :not(h2)").all_inner_texts()
    assert notes == ["TFLite: compiles", "Circle: compiles", "C: not with the default options"]
    viewer.page.click("#targets summary")
    assert viewer.json["refusals"][0]["help"] in viewer.text("#targets .reason")


def test_names_stay_text(viewer):
    name = "</script><img src=x onerror=alert(1)>"
    model = convolutions()
    model.graph.node[0].name = name
    viewer.inspect(model)
    viewer.find("<img")
    assert viewer.selected()[1] == name
    assert viewer.page.locator("img").count() == 0
