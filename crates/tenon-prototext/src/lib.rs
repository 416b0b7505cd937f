//! A reader of protobuf's text format.
