#include "Workbench.h"

#include "rocmlir/Support/Files.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace rocmlir;
namespace fs = std::filesystem;

Result<std::unique_ptr<Workbench>> Workbench::open() {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "rocmlir-XXXXXX";
  if (error || !mkdtemp(name.data()))
    return fail("cannot make a temporary folder: ", error ? error.message() : std::strerror(errno));
  return std::make_unique<Workbench>(name);
}

Workbench::~Workbench() {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

Result<std::string> Workbench::run(std::vector<std::string> words) const {
  std::error_code ignored;
  std::string tool = fs::read_symlink("/proc/self/exe", ignored).replace_filename(words[0]);
  std::vector<char *> arguments = {tool.data()};
  for (size_t i = 1; i < words.size(); ++i)
    arguments.push_back(words[i].data());
  arguments.push_back(nullptr);
  std::string output = path("stdout"), errors = path("stderr");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  constexpr int anew = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), anew, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), anew, 0600);
  pid_t child = 0;
  int error = posix_spawn(&child, tool.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return fail("cannot run ", tool, " (", std::strerror(error), ")");

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    // A process that waits for a hung GPU may not even die, so it is not waited for.
    if (Clock::now() > deadline)
      return kill(child, SIGKILL), fail(words[0], " did not finish in time");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (status == 0)
    return readFile(output);
  Result<std::string> message = readFile(errors);
  std::string text = message ? message->substr(0, message->find_last_not_of('\n') + 1) : "";
  if (WIFSIGNALED(status))
    return fail(words[0], " ended with signal ", WTERMSIG(status), text.empty() ? "" : ": ", text);
  return fail(text.empty() ? words[0] + " failed" : text);
}
