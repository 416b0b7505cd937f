//! tenon's Caffe importer.
