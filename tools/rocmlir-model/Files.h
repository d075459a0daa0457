// The arrays and folders that the user names.

#pragma once

#include "rocmlir/Frontend/Onnx.h"

#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Runtime/Package.h"

#include <map>

namespace rocmlir {

/// By name.
using Arrays = std::map<std::string, NpyArray>;
using FileContents = std::map<std::string, std::string>;

/// Gives the package's inputs these values, checking their names, shapes, types and ranges.
Status setInputs(Package &package, const Arrays &arrays, bool needsEveryInput);

/// One file name for each name: '/', '%' and control characters are written as %XX.
std::string escapeFileName(std::string_view name);

/// Fails if `folder` could not be made or written to. Changes nothing.
Status checkFolder(const std::string &folder);
/// Makes `folder` if it is missing, and writes all the files or none.
Status writeFolder(const std::string &folder, const FileContents &files);

bool hasOpenAxes(const Package &package);
/// Gives a package with open axes the options' shapes and dimensions. If `mayBeFixed`, it was
/// compiled with these options, and so no longer has the dimensions that they fix.
Status setSizes(Package &package, const ModelOptions &options, bool mayBeFixed);

} // namespace rocmlir
