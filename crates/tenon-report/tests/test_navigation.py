"""Finding one's way: search, small windows, history, keys and large graphs."""

import pytest
from models import CASES, EXAMPLES, chain, convolutions, loop, model, node


def test_search_puts_the_exact_name_first(viewer):
    viewer.inspect(convolutions())
    for query, expected in [
        ("conv1", ("conv", "conv1")),
        ("CONV1", ("conv", "conv1")),
        ("act", ("conv + relu", "conv10")),
        ("relu", ("conv + relu", "conv10")),
        ("middle_out", ("tanh", "middle")),
        ("w1", ("conv", "conv1")),
    ]:
        viewer.find(query)
        assert viewer.selected() == expected, query
    viewer.page.fill("#search", "absent")
    assert viewer.text("#count") == "0 found"


def test_search_looks_into_bodies_and_at_nodes_that_are_gone(viewer):
    viewer.inspect(loop(3))
    viewer.find("squash")
    assert (viewer.graph(), viewer.selected()) == ("body of loop", ("reduce", "squash"))
    assert viewer.is_in_view(".item.selected", "#canvas")
    viewer.find("again")
    assert viewer.selected() == ("Identity", "again")


@pytest.mark.parametrize("width", [390, 600, 900, 1400])
def test_the_graph_and_the_details_are_in_view_at_any_width(viewer, width):
    page = viewer.page
    page.set_viewport_size({"width": width, "height": 700})
    viewer.inspect(EXAMPLES / "shapes.onnx")
    canvas, tools = page.locator("#canvas").bounding_box(), page.locator("#tools").bounding_box()
    assert canvas["width"] >= min(width, 500) and canvas["height"] >= 280
    assert canvas["y"] >= tools["y"] + tools["height"] - 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert viewer.is_in_view(".item", "#canvas")

    for row in ["#heaviest .bar >> nth=-1", "#memory .link"]:
        page.click(row)
        assert viewer.is_in_view("#node h2", "#details")
        assert viewer.is_in_view(".item.selected", "#canvas")
        page.go_back()


def test_back_and_reload_keep_the_place(viewer):
    page = viewer.page
    viewer.inspect(loop(3))

    def place():
        box = page.locator(".item.selected").bounding_box()
        return viewer.graph(), viewer.selected(), box, page.input_value("#search")

    viewer.find("loop")
    page.click("#zoom-in")
    first = place()
    page.click('#node .link:text("body of loop")')
    page.click('.item:has-text("squash")')
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(450, 340)
    page.mouse.up()
    second = place()
    page.reload()
    assert place() == second
    page.go_back()
    page.go_back()
    assert place() == first


def test_arrow_keys_move_along_the_graph(viewer):
    nodes = [node("a", "Sin", "x"), node("b", "Cos", "x"), node("sum", "Add", "a_out", "b_out")]
    viewer.inspect(model([4], nodes))

    def press(key):
        viewer.page.keyboard.press(f"Arrow{key}")
        return viewer.selected()[1]

    assert press("Down") == "x"
    assert press("Down") in "ab"
    assert {press("Left"), press("Right")} == {"a", "b"}
    assert [press("Down"), press("Down"), press("Down"), press("Up")] == ["sum", "sum_out", "sum_out", "sum"]


def test_a_long_skip_edge_is_drawn_beside_the_graph(viewer):
    viewer.inspect(chain(60))
    viewer.find("n30")
    edges, box = (viewer.page.locator(it).first.bounding_box() for it in (".edge", ".item.selected"))
    assert edges["x"] + edges["width"] > box["x"] + box["width"]
    assert edges["height"] > 58 * box["height"]


def test_a_report_on_ten_thousand_nodes(viewer):
    viewer.compile(chain(10_102), "-o", "model.tflite")
    assert (viewer.folder / "model.tflite").stat().st_size == viewer.json["bytes"]
    assert viewer.total("Ops")[0] == "10,102"
    viewer.find("n10000")
    assert viewer.is_in_view(".item.selected", "#canvas")
    assert viewer.page.locator(".item").count() < 50


@pytest.mark.parametrize(
    ("case", "op"),
    [
        ("tflite/variables_in_control_flow/model.tflite", "WHILE"),
        ("tf/keras_recurrent/saved_model", "MatMul"),
        ("caffe/convolutions/model.prototxt", "Convolution"),
    ],
)
def test_every_graph_of_a_file_opens(viewer, case, op):
    viewer.inspect(CASES / case)
    for position in range(viewer.page.locator("#graphs option").count()):
        viewer.page.select_option("#graphs", str(position))
        assert viewer.page.locator(".item").count() > 0
    viewer.find(op)
    assert viewer.page.locator("#node").count() == 1
