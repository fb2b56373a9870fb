#pragma once

#include "cli/cli.h"
#include "cli/workload.h"
#include "profile/generation.h"

namespace tensorgraft::cli {

/// The options of the commands that profile.
struct ProfileArguments : WorkloadArguments {
  int prompt_tokens = 0;
  int batch = 0;
  std::string quantize;

  /// The options that set these members, after the command's own.
  std::vector<Option> profile_options(std::vector<Option> own);
};

/// The model, found by its name if no file has that, and quantised if that was asked for.
LoadedModel load_located(const ProfileArguments& arguments, const ModelLocator& locate);

/// What a summary's commands need: the model's names, and the options that were given.
void note_command(const ProfileArguments& arguments, const LoadedModel& model, profiling::Subject& subject);

/// Profiles a prompt and a decoding step. Gives nothing if the model is no decoder that a Generator runs, or
/// if the arguments give inputs, shapes or outputs of their own.
std::optional<profiling::GenerationProfile> profile_if_decoder(const ProfileArguments& arguments,
                                                               const Graph& graph, int runs);

}  // namespace tensorgraft::cli
