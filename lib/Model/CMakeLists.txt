find_package(Protobuf REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)

rocmlir_library(RocmlirModel LINK RocmlirCompiler RocmlirFrontend RocmlirRuntime)
target_link_libraries(RocmlirModel PRIVATE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_include_directories(RocmlirModel SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
target_compile_definitions(RocmlirModel PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
