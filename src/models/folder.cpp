#include "models/folder.h"

#include <algorithm>

#include "core/fail.h"
#include "models/architectures.h"

namespace tensorgraft::models {
namespace {

struct Architecture {
  std::string_view model_type;
  /// transformers' class that generates with it. Other classes have other heads.
  std::string_view class_name;
  /// Null for a relative of Llama.
  Graph (*build)(const Source&) = nullptr;
  bool has_encoder = false;
  LlamaVariant variant{};
};

constexpr Architecture like_llama(std::string_view model_type, std::string_view class_name,
                                  LlamaVariant variant) {
  return {.model_type = model_type, .class_name = class_name, .variant = variant};
}

using enum LlamaVariant::Windows;
using enum LlamaVariant::Experts;

// clang-format off
constexpr Architecture kArchitectures[] = {
    {"bert", "BertModel", build_bert},
    like_llama("gemma", "GemmaForCausalLM", {.positions = 8192, .head_size = 256, .gemma = 1}),
    like_llama("gemma2", "Gemma2ForCausalLM",
               {.positions = 8192, .head_size = 256, .windows = kAlternating, .gemma = 2}),
    like_llama("gemma3_text", "Gemma3ForCausalLM",
               {.theta = 1e6, .positions = 131072, .head_size = 256, .windows = kAlternating,
                .has_head_norms = true, .gemma = 3}),
    {"gpt2", "GPT2LMHeadModel", build_gpt2},
    like_llama("llama", "LlamaForCausalLM", {.positions = 2048, .window = 0}),
    like_llama("mistral", "MistralForCausalLM", {.positions = 131072, .windows = kAll}),
    like_llama("mixtral", "MixtralForCausalLM",
               {.epsilon = 1e-5, .theta = 1e6, .positions = 131072, .window = 0, .windows = kAll,
                .experts = kMixtral}),
    like_llama("phi3", "Phi3ForCausalLM",
               {.epsilon = 1e-5, .positions = 4096, .window = 0, .windows = kAll, .is_phi = true}),
    like_llama("qwen2", "Qwen2ForCausalLM", {.windows = kLater, .has_projection_bias = true}),
    like_llama("qwen3", "Qwen3ForCausalLM", {.head_size = 128, .windows = kLater, .has_head_norms = true}),
    like_llama("qwen3_moe", "Qwen3MoeForCausalLM",
               {.windows = kAllIfUsed, .has_head_norms = true, .experts = kQwen}),
    {"t5", "T5ForConditionalGeneration", build_t5, true},
    {"whisper", "WhisperForConditionalGeneration", build_whisper, true},
};
// clang-format on

const Architecture& architecture_of(const Settings& settings) {
  const std::string type = settings.text("model_type");
  const std::vector<std::string> classes = settings.texts("architectures");
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.model_type);
    if (architecture.model_type != type) continue;
    for (const std::string& name : classes) {
      // The first files of T5 have an older name for its class.
      if (name == architecture.class_name || (type == "t5" && name == "T5WithLMHeadModel")) continue;
      settings.refuse("architectures", fmt::format("with {}, and of {} only {} can be built", name, type,
                                                   architecture.class_name));
    }
    return architecture;
  }
  settings.refuse(
      "model_type",
      fmt::format(
          "{}which TensorGraft cannot build; export the model to ONNX. The types that it builds are {}",
          classes.empty() ? "" : "for " + classes[0] + ", ", known));
}

/// What the settings of any architecture may hold.
void check_common_settings(const Settings& settings, const Architecture& architecture) {
  if (settings.has("quantization_config")) {
    settings.refuse(
        "quantization_config",
        "and weights that are quantised already cannot be read; load the original, and quantise that");
  }
  settings.expect("add_cross_attention", false);
  settings.expect("tie_encoder_decoder", false);
  settings.expect("is_encoder_decoder", architecture.has_encoder);
  settings.pass_over("is_decoder");
  settings.object("pruned_heads");
}

}  // namespace

Graph read_folder(OpenFiles& files, const std::filesystem::path& folder, ModelPart part) {
  const std::string name = (folder / "config.json").string();
  const FileContents file = files.open(name);
  refuse_placeholder(file.bytes(), name, "a model's settings");
  const Settings settings(JsonValue::parse_object(file.bytes(), name), name);
  const Architecture& architecture = architecture_of(settings);
  if (part == ModelPart::kFeatures) {
    if (architecture.build != build_whisper) fail("{} has no features: only Whisper does", folder.string());
    return build_log_mel(files, folder, settings);
  }
  if (part == ModelPart::kEncoder && !architecture.has_encoder) fail("{} has no encoder", folder.string());
  check_common_settings(settings, architecture);

  Checkpoint checkpoint(files, folder);
  const Source source = {settings, checkpoint, part};
  Graph graph =
      architecture.build != nullptr ? architecture.build(source) : build_llama(source, architecture.variant);
  settings.refuse_unread();
  checkpoint.refuse_untaken();
  return graph;
}

}  // namespace tensorgraft::models
