#include <algorithm>
#include <memory>

#include "cli/comparison.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "session/devices.h"
#include "verify/device_check.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  bool check = false;
  std::string device;
  std::vector<std::string> only;
  std::vector<std::string> except;
  bool json = false;
};

Json device_json(const DeviceInfo& device) {
  return Json::object({{"name", device.name},
                       {"model", device.model},
                       {"memory_bytes", device.memory_bytes},
                       {"problem", device.is_usable() ? Json() : Json(device.problem)}});
}

void print_devices(const std::vector<DeviceInfo>& listed) {
  Rows usable;
  Rows unusable;
  for (const DeviceInfo& device : listed) {
    device.is_usable() ? usable.push_back({device.name, bytes_text(device.memory_bytes), device.model})
                       : unusable.push_back({device.name, device.problem});
  }
  print_table("", usable);
  print_table("Cannot be used", unusable);
}

std::vector<DeviceInfo> chosen_devices(const std::string& name) {
  if (name.empty()) return devices();
  return {describe_gpu(open_gpu(name))};
}

std::vector<DeviceCase> chosen_cases(const Arguments& arguments) {
  std::vector<DeviceCase> cases = device_cases();
  std::erase_if(cases, [&](const DeviceCase& c) {
    const auto is_in_name = [&](const std::string& text) { return c.name.find(text) != text.npos; };
    return (!arguments.only.empty() && std::ranges::none_of(arguments.only, is_in_name)) ||
           std::ranges::any_of(arguments.except, is_in_name);
  });
  if (cases.empty()) fail("--only and --except leave no case to check");
  return cases;
}

/// Returns whether every case agrees.
bool check(const std::string& device, const std::vector<DeviceCase>& cases, bool prints, Json& results) {
  constexpr const char* kNames[] = {"agrees", "differs", "ran elsewhere", "failed"};
  size_t agreed = 0;
  for (const DeviceCase& device_case : cases) {
    Verdict verdict;
    {
      const Progress progress(fmt::format("Checking {}: {}", device, device_case.name));
      verdict = check_on_device(device_case, device);
    }
    const char* const outcome = kNames[static_cast<int>(verdict.kind)];
    results.push(Json::object(
        {{"device", device}, {"case", device_case.name}, {"outcome", outcome}, {"detail", verdict.detail}}));
    if (verdict.kind == Verdict::Kind::kAgrees) {
      ++agreed;
    } else if (prints) {
      print_lines(fmt::format("{}: '{}' {}: {}", device, device_case.name, outcome, verdict.detail));
    }
  }
  if (prints)
    print_line(
        fmt::format("{}: {} of {} cases agree with the reference engine", device, agreed, cases.size()));
  return agreed == cases.size();
}

int run(const Arguments& arguments) {
  if (!arguments.check && !(arguments.only.empty() && arguments.except.empty()))
    fail("--only and --except need --check");
  const std::vector<DeviceCase> cases = chosen_cases(arguments);
  const InterruptScope interrupt_scope;
  const std::vector<DeviceInfo> listed = chosen_devices(arguments.device);
  const auto is_checked = [&](const DeviceInfo& d) {
    return arguments.check && d.is_usable() && d.name != "cpu";
  };
  if (arguments.check && std::ranges::none_of(listed, is_checked))
    fail("there is no GPU to check; `tensorgraft devices` says why");
  if (!arguments.json) print_devices(listed);
  Json entries = Json::array();
  Json results = Json::array();
  bool agrees = true;
  for (const DeviceInfo& device : listed) {
    entries.push(device_json(device));
    if (is_checked(device) && !check(device.name, cases, !arguments.json, results)) agrees = false;
  }
  if (arguments.json) {
    Json json = Json::object({{"devices", entries}});
    if (arguments.check) json.set("checks", results);
    print(json.text());
  }
  return agrees ? kSuccess : kCheckFailed;
}

}  // namespace

Command devices_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "devices",
      "List the devices that can run a model, and why the rest cannot",
      {"devices", "devices --check --device cuda:0"},
      {{"--check", "", "Run every kernel on each GPU, beside the reference engine", &arguments->check},
       {"--device", "NAME", "Only this GPU", &arguments->device},
       {"--only", "TEXT", "Check only the cases with this in their names; may be repeated", &arguments->only},
       {"--except", "TEXT", "Leave out the cases with this in their names; may be repeated",
        &arguments->except},
       {"--json", "", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
