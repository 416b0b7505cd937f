//! tenon's ONNX importer.
