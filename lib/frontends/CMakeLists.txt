# protozero reports malformed input by throwing, so the reader alone is built with exceptions.
add_library(IngotOnnxReader OBJECT onnx/Reader.cpp)
find_path(INGOT_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
target_include_directories(IngotOnnxReader SYSTEM PRIVATE ${INGOT_PROTOZERO_INCLUDE})

ingot_library(IngotFrontends
  Checks.cpp
  Fingerprint.cpp
  Frontend.cpp
  Limits.cpp
  MappedFile.cpp
  ShapeEvaluator.cpp
  Signature.cpp
  StackTrace.cpp
  TextImporter.cpp
  onnx/Importer.cpp
  onnx/Node.cpp
  onnx/TensorLoader.cpp
  onnx/ops/Activations.cpp
  onnx/ops/Elementwise.cpp
  onnx/ops/Indexing.cpp
  onnx/ops/Norms.cpp
  onnx/ops/Products.cpp
  onnx/ops/Reductions.cpp
  onnx/ops/Reshapes.cpp
  onnx/ops/Sources.cpp
  onnx/ops/Windows.cpp
  LINK IngotGraph IngotOnnxReader)
