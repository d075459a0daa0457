// HIP and the CUDA driver have the same calls under different names. Either is opened at run time,
// so no vendor header or library is needed to build.

#pragma once

#include "rocmlir/Runtime/Device.h"

#include <dlfcn.h>

namespace rocmlir {

/// An open driver library and the calls that both vendors have. Each returns 0 or an error code.
struct VendorLibrary {
  using Handle = void *;

  int (*init)(unsigned flags);
  int (*getDeviceCount)(int *count);
  int (*getVersion)(int *version);
  int (*getAttribute)(int *value, int attribute, int device);
  int (*allocate)(DeviceAddress *address, size_t bytes);
  int (*allocateManaged)(DeviceAddress *address, size_t bytes, unsigned flags);
  int (*free)(DeviceAddress address);
  int (*allocatePinned)(void **pointer, size_t bytes, unsigned flags);
  int (*freePinned)(void *pointer);
  int (*queueCopyToDevice)(DeviceAddress to, const void *from, size_t bytes, Stream stream);
  int (*queueCopyToHost)(void *to, DeviceAddress from, size_t bytes, Stream stream);
  int (*canAccessPeer)(int *can, int device, int peer);
  int (*copyToDevice)(DeviceAddress to, const void *from, size_t bytes);
  int (*copyToHost)(void *to, DeviceAddress from, size_t bytes);
  int (*copyOnDevice)(DeviceAddress to, DeviceAddress from, size_t bytes, Stream stream);
  int (*fill8)(DeviceAddress to, uint8_t value, size_t count, Stream stream);
  int (*fill16)(DeviceAddress to, uint16_t value, size_t count, Stream stream);
  int (*fill32)(DeviceAddress to, uint32_t value, size_t count, Stream stream);
  int (*unloadModule)(Handle module);
  int (*getFunction)(Handle *function, Handle module, const char *name);
  int (*launch)(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                unsigned blockY, unsigned blockZ, unsigned dynamicLdsBytes, Stream stream,
                void **arguments, void **extra);
  int (*createStream)(Stream *stream, unsigned flags);
  int (*destroyStream)(Stream stream);
  int (*synchronizeStream)(Stream stream);
  int (*createEvent)(Handle *event, unsigned flags);
  int (*destroyEvent)(Handle event);
  int (*recordEvent)(Handle event, Stream stream);
  int (*synchronizeEvent)(Handle event);
  int (*queryEvent)(Handle event);
  int (*queueWait)(Stream stream, Handle event, unsigned flags);
  int (*synchronizeDevice)();
  int (*getCapture)(Stream stream, int *status, uint64_t *id);
  int (*exchangeCaptureMode)(int *mode);
  int (*getMilliseconds)(float *milliseconds, Handle start, Handle end);
  std::function<std::string(int code)> describeError;

  /// Opens the library and binds the calls above. `path` may be a name for the loader.
  Status open(DeviceKind kind, const std::string &path);
  void close();
  /// A missing symbol is reported by `checkSymbols`.
  template <typename Function>
  void bind(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(findSymbol(name));
  }
  /// For a call that only newer drivers have.
  template <typename Function>
  bool bindIfPresent(Function *&function, const char *name) const {
    return (function = reinterpret_cast<Function *>(dlsym(library, name))) != nullptr;
  }
  Status checkSymbols() const;
  /// Initialises the driver and counts its devices.
  Result<int> start() const;
  /// The file that was opened.
  std::string getPath() const;
  /// `doing` completes "cannot ...".
  Status check(int code, std::string_view doing) const;

private:
  void *findSymbol(const char *name);

  void *library = nullptr;
  std::string title;
  std::string missingSymbols;
};

/// The library that the user has named for that driver, or null.
const char *getNamedLibrary(DeviceKind kind);

} // namespace rocmlir
