//! tenon's TensorFlow importer.
