// HIP and the CUDA driver have the same calls under different names. Either is opened at run time,
// so no vendor header or library is needed to build.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

/// An open driver library and the calls that both vendors have. Each returns 0 or an error code.
struct VendorLibrary {
  using Handle = void *;

  int (*init)(unsigned flags);
  int (*getDeviceCount)(int *count);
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
  int (*getMilliseconds)(float *milliseconds, Handle start, Handle end);
  std::function<std::string(int code)> describeError;

  /// Opens the first of `paths` that loads, preferring one that the process already has, and
  /// binds the calls above. The environment variable, if set, replaces the list.
  Status open(DeviceKind kind, const char *variable, std::vector<std::string> paths);
  /// A missing symbol is reported by `start`.
  template <typename Function>
  void bind(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(findSymbol(name));
  }
  /// Checks that every symbol was there, initialises the driver and counts its devices.
  Result<int> start() const;
  /// `doing` completes "cannot ...".
  Status check(int code, std::string_view doing) const;

private:
  void *findSymbol(const char *name);

  void *library = nullptr;
  std::string title;
  std::string missingSymbols;
};

} // namespace rocmlir
