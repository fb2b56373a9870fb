// Whisper's features: the logarithm of the power in each mel band, for each frame of a window of sound.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/model.h"
#include "models/architectures.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::models {
namespace {

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and then takes 27 mels for a factor of 6.4.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;
constexpr double kTopHertz = 8000;

double hertz_of(double mels) {
  return kKneeHertz * (mels < kKneeMels ? mels / kKneeMels : std::pow(6.4, (mels - kKneeMels) / 27));
}

/// [bins, bands]: triangles of equal area, which overlap by half and are evenly spaced in mels.
Tensor mel_filters(int64_t bins, int64_t bands, double hertz_for_each_bin) {
  const double top = kKneeMels + 27 * std::log(kTopHertz / kKneeHertz) / std::log(6.4);
  const auto edge = [&](int64_t i) {
    return hertz_of(top * static_cast<double>(i) / static_cast<double>(bands + 1));
  };
  Tensor filters(DType::kFloat32, {bins, bands});
  for (int64_t band = 0; band < bands; ++band) {
    const double low = edge(band), peak = edge(band + 1), high = edge(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin) * hertz_for_each_bin;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.data<float>()[bin * bands + band] =
          static_cast<float>(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return filters;
}

/// [2 * bins, 1, length]: the cosines and then the sines of a Fourier transform, under a Hann window. As a
/// convolution, so short a transform runs at the speed of a matrix product on any device.
Tensor fourier_filters(int64_t bins, int64_t length) {
  const double step = 2 * std::numbers::pi / static_cast<double>(length);
  Tensor filters(DType::kFloat32, {2 * bins, 1, length});
  for (int64_t i = 0; i < length; ++i) {
    const double window = 0.5 - 0.5 * std::cos(step * static_cast<double>(i));
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double angle = step * static_cast<double>(bin * i % length);
      filters.data<float>()[bin * length + i] = static_cast<float>(window * std::cos(angle));
      filters.data<float>()[(bins + bin) * length + i] = static_cast<float>(window * std::sin(angle));
    }
  }
  return filters;
}

/// Newer folders keep them within the processor's file. Without either, all are Whisper's defaults.
Settings extractor_settings(OpenFiles& files, const std::filesystem::path& folder) {
  std::error_code error;
  const auto settings_in = [&](const std::filesystem::path& path) {
    const FileContents file = exists(path, error) ? files.open(path) : FileContents::of("{}");
    return Settings(JsonValue::parse_object(file.bytes(), path.string()), path.string());
  };
  const Settings processor = settings_in(folder / "processor_config.json");
  if (processor.has("feature_extractor")) return processor.object("feature_extractor");
  return settings_in(folder / "preprocessor_config.json");
}

}  // namespace

Graph build_log_mel(OpenFiles& files, const std::filesystem::path& folder, const Settings& settings) {
  const int64_t bands = settings.size("num_mel_bins");
  const int64_t frames = 2 * settings.size("max_source_positions");
  const Settings extractor = extractor_settings(files, folder);
  const int64_t rate = extractor.size("sampling_rate", 16000);
  const int64_t length = extractor.size("n_fft", 400);
  const int64_t hop = extractor.size("hop_length", 160);
  constexpr int64_t kLongestFrame = 4096;
  if (length > kLongestFrame || length % 2 != 0 || length >= frames * hop)
    extractor.refuse("n_fft",
                     fmt::format("and must be even, at most {}, and shorter than the sound", kLongestFrame));
  if (bands > length)
    settings.reject("num_mel_bins", fmt::format("which is too many for frames of {}", length));
  if (extractor.size("feature_size", bands) != bands)
    extractor.reject("feature_size", fmt::format("but num_mel_bins is {}", bands));
  if (extractor.size("chunk_length", 30) * rate != frames * hop)
    extractor.reject("chunk_length", fmt::format("but the encoder reads {} samples", frames * hop));
  if (extractor.text("feature_extractor_type", "WhisperFeatureExtractor") != "WhisperFeatureExtractor")
    extractor.refuse("feature_extractor_type", "and only WhisperFeatureExtractor is supported");
  for (const char* key : {"dither", "padding_value"}) {
    if (extractor.count(key, 0) != 0) extractor.refuse(key, "and only 0 is supported");
  }
  if (extractor.text("padding_side", "right") != "right")
    extractor.refuse("padding_side", "and must be right");
  // These follow from the others, or are about batches.
  for (const char* key :
       {"mel_filters", "n_samples", "nb_max_frames", "processor_class", "return_attention_mask"}) {
    extractor.pass_over(key);
  }
  extractor.refuse_unread();

  const Builder builder("log_mel");
  builder.graph().model().info.metadata.emplace_back("sample_rate", std::to_string(rate));
  const int64_t bins = length / 2 + 1;
  const ValueRef samples = builder.input("samples", DType::kFloat32, {"batch_size", frames * hop});
  // A frame is centred on its sample. With one less at the end, there is none for the sample after the last.
  const ValueRef padded = ops::pad(samples, {0, length / 2, 0, length / 2 - 1}, {}, {}, {.mode = "reflect"});
  const ValueRef spectrum = ops::transpose(
      ops::conv(ops::unsqueeze(padded, {1}), fourier_filters(bins, length), {}, {.strides = {hop}}),
      {.perm = {0, 2, 1}});
  const std::vector<ValueRef> squares = ops::split(spectrum * spectrum, {}, {.axis = 2, .num_outputs = 2});
  const ValueRef power =
      ops::matmul(squares[0] + squares[1],
                  mel_filters(bins, bands, static_cast<double>(rate) / static_cast<double>(length)));
  const ValueRef bels = ops::log(ops::max({power, 1e-10})) * (1 / std::numbers::ln10);
  // Nothing is more than 80 dB below the loudest.
  const ValueRef floored = ops::max({bels, ops::reduce_max(bels, {1, 2}) - 8});
  builder.output("input_features", ops::transpose((floored + 4) / 4, {.perm = {0, 2, 1}}));
  return builder.graph();
}

}  // namespace tensorgraft::models
