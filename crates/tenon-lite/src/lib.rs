//! tenon's TFLite and Circle reader and writer.
