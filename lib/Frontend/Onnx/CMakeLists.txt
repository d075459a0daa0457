find_package(Protobuf REQUIRED GLOBAL)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)

add_library(RocmlirOnnxSchema INTERFACE)
target_link_libraries(RocmlirOnnxSchema INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_include_directories(RocmlirOnnxSchema SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
target_compile_definitions(RocmlirOnnxSchema INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)

rocmlir_library(RocmlirOnnx USES_MLIR LINK RocmlirFrontend RocmlirRuntime)
target_link_libraries(RocmlirOnnx PRIVATE RocmlirOnnxSchema)
