import os

import lit.formats

config.name = "rocmlir"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "Targets"]
config.test_source_root = os.path.join(config.source_dir, "test")
config.test_exec_root = os.path.join(config.build_dir, "test")

search_path = [f"{config.build_dir}/bin", f"{config.build_dir}/test/bin", config.llvm_bin_dir]
# conda keeps FileCheck there.
search_path.append(f"{config.llvm_bin_dir}/../libexec/llvm")
config.environment["PATH"] = os.pathsep.join([*search_path, os.environ["PATH"]])
config.environment["HOME"] = os.path.expanduser("~")
if config.sanitizers:
    config.available_features.add("sanitizers")
config.substitutions += [
    ("%python", config.python),
    ("%root", config.source_dir),
    ("%build", config.build_dir),
    ("%llvm_lib", config.llvm_lib_dir),
    ("%hipsim", f"env ROCMLIR_HIP_LIBRARY={config.build_dir}/lib/hipsim/libamdhip64.so"),
]
