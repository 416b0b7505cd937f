//! What tenon's importers share: options, mapped files and refusals.
