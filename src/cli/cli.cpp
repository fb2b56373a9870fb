#include "cli/cli.h"

#include <new>

#include "cli/command.h"
#include "cli/terminal.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {

int run_command(const std::vector<std::string>& arguments, const ModelLocator& locate) {
  try {
    std::vector<cli::Command> commands = {
        cli::inspect_command(),  cli::run_command(),        cli::bench_command(),
        cli::extract_command(),  cli::probe_command(),      cli::profile_command(locate),
        cli::optimize_command(), cli::quantize_command(),   cli::raise_opset_command(),
        cli::compare_command(),  cli::draw_command(locate), cli::devices_command()};
    for (const cli::Command& command : cli::python_commands()) commands.push_back(command);
    const cli::Command* command = cli::parse(commands, arguments);
    const int status = command != nullptr ? command->run() : cli::kSuccess;
    cli::flush_output();
    return status;
  } catch (const LimitError& error) {
    cli::warn(error.what());
  } catch (const Error& error) {
    const bool is_interrupted = error.kind() == ErrorKind::kInterrupted;
    cli::warn(is_interrupted ? "interrupted" : error.what());
    return is_interrupted ? cli::kInterrupted : cli::kBadInput;
  } catch (const std::bad_alloc&) {
    cli::warn("out of memory");
  } catch (const std::exception& error) {
    cli::warn(error.what());
  }
  return cli::kBadInput;
}

}  // namespace tensorgraft
