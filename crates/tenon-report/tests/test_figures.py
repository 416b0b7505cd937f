"""The page's figures are the compiler's own, and both are what arithmetic on the model gives."""

import numpy as np
import pytest
from models import CASES, EXAMPLES, convolutions, loop, model, node, public


def test_the_page_the_summary_and_the_json_agree(viewer):
    viewer.inspect(EXAMPLES / "shapes.onnx")
    found, summary = viewer.json, viewer.tenon("inspect", EXAMPLES / "shapes.onnx")
    for name, exact, words in [
        ("Parameters", f"{found['parameters']:,}", "{} parameters"),
        ("Weights", f"{found['weight_bytes']:,} B", "in {},"),
        ("Multiply-adds", f"{found['macs']:,}", "{} multiply-adds"),
        ("Ops", f"{sum(found['ops'].values())}", "{} ops after"),
    ]:
        rounded, shown = viewer.total(name)
        assert shown == exact
        assert words.format(rounded) in summary
    assert viewer.total("Peak of live tensors")[1] == f"{found['peak_bytes']:,} B"
    assert f"{found['peak_bytes']} bytes" in summary

    assert sum(layer["macs"] for layer in found["layers"]) == found["macs"]
    lines = [" ".join(line.split()) for line in summary.splitlines()]
    for layer, (name, figures) in zip(found["layers"], viewer.rows("costliest"), strict=True):
        macs, share = figures.split("\u2003")
        assert (name, share) == (layer["name"], f"{layer['macs'] / found['macs']:.1%}")
        assert f"{share} {macs} {layer['op']} {name}" in lines


def test_a_fused_activation_is_no_op_and_has_no_tensor(viewer):
    viewer.inspect(convolutions(middle=node("middle", "Identity", "act_out")), "--io-layout", "channels-last")
    assert viewer.boxes() == ["input", "conv + relu", "conv", "output"]
    viewer.page.click("#memory .link")
    assert viewer.selected() == ("conv + relu", "conv10")
    assert viewer.text("#alive h2") == f"Alive here: {16 * 16 * (4 + 8) * 4:,} B"
    assert viewer.rows("alive") == [("conv10 float32[1,16,16,8]", "8,192 B"), ("x float32[1,16,16,4]", "4,096 B")]


def test_the_peak_of_visual_wake_words(viewer):
    viewer.inspect(public("tflite/tiny_vww_int8") / "model.tflite")
    assert (viewer.json["peak_bytes"], viewer.total("Ops")[0]) == (55_296, "31")
    viewer.page.click("#memory .link")
    assert viewer.selected() == ("conv + relu", viewer.json["entries"][0]["peak_node"])
    assert viewer.text("#alive h2") == "Alive here: 55,296 B"
    assert [size for _, size in viewer.rows("alive")] == ["36,864 B", "18,432 B"]


def test_a_loop_counts_its_body(viewer):
    viewer.inspect(loop(1000))
    assert viewer.json["macs"] == 1000 * 1000**2
    assert 4_000_000 < viewer.json["peak_bytes"] < 4_010_000
    assert viewer.rows("costliest") == [("outer_product", "1.0 G\u2003100.0%")]
    viewer.page.click("#memory .link")
    assert viewer.graph() == "body of loop"
    assert viewer.text("#alive h2") == f"Alive here: {viewer.json['peak_bytes']:,} B"
    assert "It runs 1,000 times" in viewer.text("#situation")


def test_a_loop_of_unknown_length_says_so(viewer):
    viewer.inspect(loop())
    assert (viewer.json["macs"], viewer.total("Multiply-adds")[0]) == (None, "varies")
    assert viewer.json["peak_bytes"] > 4_000_000
    assert "for one iteration" in viewer.text("#costliest")
    assert viewer.rows("costliest") == [("outer_product", "1.0 M")]


def test_a_dynamic_dim_gives_no_guess(viewer):
    viewer.inspect(convolutions([1, 4, "height", 16]))
    assert [viewer.total(name)[0] for name in ("Multiply-adds", "Peak of live tensors")] == ["varies"] * 2
    assert "--dim" in viewer.text("#costliest")
    assert not viewer.rows("costliest")


def test_a_layer_has_its_own_name_whatever_is_folded_into_it(viewer):
    nodes = [
        node("norm", "LayerNormalization", "x", "gain", "shift"),
        node("fc1/MatMul", "MatMul", "norm_out", "w1"),
        node("gelu", "Tanh", "fc1/MatMul_out"),
        node("fc2/MatMul", "MatMul", "gelu_out", "w2"),
    ]
    viewer.inspect(model([1, 5, 6], nodes, gain=(6,), shift=(6,), w1=(6, 10), w2=(10, 2)))
    assert viewer.rows("costliest") == [("fc1/MatMul", "300\u200375.0%"), ("fc2/MatMul", "100\u200325.0%")]
    viewer.find("norm")
    assert viewer.selected() == ("normalize", "norm")


def quantize(viewer, source, data, *flags):
    viewer.compile(source, "--quantize", "int8", "--calibration", data, "-o", "model.tflite", *flags)
    return viewer.json["quantization"]


@pytest.mark.parametrize("case", [None, "tflite/tiny_resnet8_float"])
def test_errors_are_those_of_the_summary(viewer, case):
    files = (public(case) / "model.tflite", public(case) / "inputs.npz") if case else ()
    report = quantize(viewer, *(files or (EXAMPLES / "shapes.onnx", EXAMPLES / "shapes.npz")))
    viewer.page.click("#fit")
    viewer.page.locator(".item.port").last.click()
    assert viewer.selected() == ("output", report["outputs"][0]["name"])
    assert viewer.fact("Signal-to-noise ratio") == f"{report['outputs'][0]['sqnr']:.1f} dB"

    assert viewer.page.locator("#noisiest summary").count() == (len(report["layers"]) > 8)
    for position, layer in enumerate(report["layers"][:8]):
        viewer.page.locator("#noisiest .bar").nth(position).click()
        assert viewer.selected()[1] == layer["node"]
        assert viewer.fact("Signal to this layer's own noise") == f"{layer['sqnr']:.1f} dB"


def test_layers_of_one_source_node_have_their_own_errors(viewer):
    body = [
        node("same", "MatMul", "x", "w1"),
        node("between", "Tanh", "same_out"),
        node("last", "MatMul", "between_out", "w2"),
    ]
    body[2].name = "same"
    np.savez(viewer.folder / "data.npz", x=np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32))
    report = quantize(viewer, model([1, 6], body, w1=(6, 10), w2=(10, 2)), "data.npz", "--min-sqnr", "0")
    viewer.page.click("#fit")
    shown = []
    for box in viewer.page.locator('.item:has-text("fully_connected")').all():
        box.click()
        shown.append(viewer.fact("Signal to this layer's own noise"))
    assert len(set(shown)) == 2
    assert sorted(shown) == sorted(f"{layer['sqnr']:.1f} dB" for layer in report["layers"] if layer["node"] == "same")


def test_a_budget_shows_its_bands(viewer):
    viewer.compile(EXAMPLES / "shapes.onnx", "--ram-budget", "30000", "-o", "model.c")
    assert viewer.total("Arena")[1] == f"{viewer.json['memory']['arena_bytes']:,} B"
    layers = [name for name, _ in viewer.rows("bands")]
    assert {"/0/0.0/Conv", "/0/0.3/MaxPool"} <= set(layers)
    viewer.page.click("#fit")
    assert viewer.page.locator(".item.banded .name").all_text_contents() == layers
    viewer.page.click("#bands .bar")
    assert "bands of rows" in viewer.fact("Bands")


def test_scales_have_labels_and_a_float_layer_its_reason(viewer):
    np.savez(viewer.folder / "data.npz", x=np.random.default_rng(0).normal(size=(4, 4, 16, 16)).astype(np.float32))
    report = quantize(viewer, convolutions(), "data.npz", "--keep-float", "conv1", "--input-type", "int8")
    viewer.find("x")
    scales = viewer.json["inputs"][0]["quantization"]
    assert f"scale {scales['scales'][0]}, zero point {scales['zero_points'][0]}" in viewer.fact("Results")

    viewer.find("conv10")
    viewer.page.get_by_text("8 scales along axis 0").first.click()
    rows = viewer.page.locator("#connections tr")
    rows.first.wait_for()
    assert rows.first.inner_text().split("\t") == ["channel", "scale", "zero point"]
    assert rows.count() == 1 + 8

    viewer.find("conv1")
    reason = next(node["reason"] for node in report["higher_precision"] if node["node"] == "conv1")
    assert viewer.fact("Kept at higher precision") == f"float32: {reason}"


def test_each_entry_has_its_graph_and_its_figures(viewer):
    viewer.inspect(CASES / "tf/saved_with_entries/saved_model")
    assert len(viewer.json["entries"]) > 1
    for entry in viewer.json["entries"]:
        viewer.page.select_option("#graphs", label=entry["name"])
        assert viewer.total("Peak of live tensors")[1] == f"{entry['peak_bytes']:,} B"
        assert viewer.boxes().count("output") == len(entry["outputs"])


def test_a_language_model_has_a_page(viewer):
    folder = CASES.parent / "language/llama"
    viewer.inspect(folder)
    assert viewer.total("Parameters")[1] == f"{viewer.json['parameters']:,}"
    viewer.compile(folder, "--context", "40", "--quantize", "int4", "-o", "model.c")
    assert viewer.total("Ops")[0] == str(sum(viewer.json["ops"].values()))
    viewer.page.click("#heaviest .bar")
    assert "scales for blocks of" in viewer.text("#connections")


def test_several_files_each_show_their_source(viewer):
    (viewer.folder / "second.onnx").write_bytes(loop(3).SerializeToString())
    viewer.inspect(convolutions(), "--entry", "second.onnx")
    assert [entry["macs"] for entry in viewer.json["entries"]] == [256 * (8 * 4 * 9 + 2 * 8), 3 * 1000**2]
    viewer.find("again")
    assert viewer.graph() == "body of loop in second.onnx"
