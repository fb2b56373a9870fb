#pragma once

#include <filesystem>

#include "models/checkpoint.h"
#include "models/settings.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft::models {

/// What a model is built from. Whichever part is asked for, every setting and weight of the model is read.
struct Source {
  const Settings& settings;
  Checkpoint& checkpoint;
  ModelPart part;
};

/// How a relative of Llama differs from it, apart from what its settings say.
struct LlamaVariant {
  enum class Windows {
    kOnlyIfListed,
    kAll,          ///< Every layer has the sliding_window, if there is one.
    kLater,        ///< Those from max_window_layers on, if use_sliding_window.
    kAllIfUsed,    ///< Every layer, if use_sliding_window.
    kAlternating,  ///< All but each sliding_window_pattern'th.
  };

  /// The defaults of its settings.
  double epsilon = 1e-6;
  double theta = 1e4;
  int64_t positions = 32768;
  int64_t head_size = 0;  ///< 0 for hidden_size / num_attention_heads.
  int64_t window = 4096;

  Windows windows = Windows::kOnlyIfListed;
  bool has_projection_bias = false;  ///< On queries, keys and values alone.
  bool has_head_norms = false;       ///< On queries and keys.
  bool is_phi = false;               ///< Projections that read one value share one weight.
  int gemma = 0;                     ///< Gemma's generation.
  enum class Experts { kNone, kMixtral, kQwen } experts = Experts::kNone;
};

Graph build_llama(const Source& source, const LlamaVariant& variant);
Graph build_bert(const Source& source);
Graph build_gpt2(const Source& source);
Graph build_t5(const Source& source);
Graph build_whisper(const Source& source);

/// From Whisper's samples to its log-mel features. It needs no weights.
Graph build_log_mel(OpenFiles& files, const std::filesystem::path& folder, const Settings& settings);

}  // namespace tensorgraft::models
