// Launches a kernel on rocmlir-sim, which takes what hipModuleLaunchKernel takes: a code object, a
// kernel name, a grid, and one buffer for each argument and result.

#include "bert_layer.h"

#include <math.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

typedef struct {
  char text[1024];
} Text;

static char *format(Text *out, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  int length = vsnprintf(out->text, sizeof out->text, pattern, arguments);
  va_end(arguments);
  require(length < (int)sizeof out->text, "the path of the temporary folder is too long");
  return out->text;
}

static FILE *openFile(const char *path, const char *mode) {
  FILE *file = fopen(path, mode);
  require(file, "cannot open a temporary file");
  return file;
}

/// A result starts as NaN, so that an element the kernel leaves out shows.
static void writeBuffer(const char *path, Buffer buffer, const float *values) {
  FILE *file = openFile(path, "wb");
  for (int64_t i = 0; i < buffer.count; ++i) {
    float wide = !buffer.isResult ? values[i] : buffer.needsZeros ? 0 : NAN;
    _Float16 narrow = wide;
    if (buffer.element == F16)
      fwrite(&narrow, sizeof narrow, 1, file);
    else
      fwrite(&wide, sizeof wide, 1, file);
  }
  require(fclose(file) == 0, "cannot write a buffer");
}

static void readBuffer(const char *path, Buffer buffer, float *values) {
  FILE *file = openFile(path, "rb");
  for (int64_t i = 0; i < buffer.count; ++i) {
    _Float16 narrow;
    bool isNarrow = buffer.element == F16;
    require(fread(isNarrow ? (void *)&narrow : &values[i], isNarrow ? 2 : 4, 1, file) == 1,
            "a result is too short");
    if (isNarrow)
      values[i] = narrow;
  }
  fclose(file);
}

static double readCycles(const char *path) {
  static char report[1 << 16];
  FILE *file = openFile(path, "r");
  report[fread(report, 1, sizeof report - 1, file)] = '\0';
  fclose(file);
  const char *field = strstr(report, "\"cycles\":");
  require(field, "the report has no cycles");
  return atof(strchr(field, ':') + 1);
}

double launch(const Kernel *kernel, float **buffers) {
  Text folder, code, report, paths[MaxBuffers], flags[4 + 2 * MaxBuffers];
  const char *temporary = getenv("TMPDIR");
  require(mkdtemp(format(&folder, "%s/bert_layer.XXXXXX", temporary ? temporary : "/tmp")),
          "cannot make a temporary folder");
  FILE *file = openFile(format(&code, "%s/kernel.hsaco", folder.text), "wb");
  fwrite(kernel->code, 1, kernel->codeSize, file);
  require(fclose(file) == 0, "cannot write the code object");

  int count = 0;
  format(&flags[count++], "--kernel=%s", kernel->name);
  format(&flags[count++], "--workgroups=%u", kernel->workgroups);
  format(&flags[count++], "--workgroup-size=%u", kernel->workgroupSize);
  format(&flags[count++], "--report=%s", format(&report, "%s/report.json", folder.text));
  for (int i = 0; i < kernel->bufferCount; ++i) {
    writeBuffer(format(&paths[i], "%s/%d.bin", folder.text, i), kernel->buffers[i], buffers[i]);
    format(&flags[count++], "--arg=%d=%s", i, paths[i].text);
    if (kernel->buffers[i].isResult)
      format(&flags[count++], "--out=%d=%s", i, paths[i].text);
  }

  char *command[3 + sizeof flags / sizeof *flags] = {"rocmlir-sim", code.text};
  for (int i = 0; i < count; ++i)
    command[2 + i] = flags[i].text;
  pid_t child;
  int status;
  require(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0,
          "rocmlir-sim is not on the PATH");
  require(waitpid(child, &status, 0) == child && status == 0, "rocmlir-sim failed");

  double cycles = readCycles(report.text);
  for (int i = 0; i < kernel->bufferCount; ++i) {
    if (kernel->buffers[i].isResult)
      readBuffer(paths[i].text, kernel->buffers[i], buffers[i]);
    remove(paths[i].text);
  }
  remove(report.text);
  remove(code.text);
  rmdir(folder.text);
  return cycles;
}
