//! A neural-network compiler: ONNX, TensorFlow, TFLite, Circle and Caffe to TFLite, Circle and C.
