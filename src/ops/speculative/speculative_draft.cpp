// The speculative-decoding operators that propose tokens. Each checks every row before it changes any.

#include <algorithm>
#include <utility>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/registry.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

constexpr auto kUpdated = NamedOp::Use::kUpdated;
constexpr DType kInt32 = DType::kInt32;
constexpr DType kInt64 = DType::kInt64;
constexpr DType kBool = DType::kBool;
constexpr int64_t kEmpty = -1;

using Tokens = std::span<const int64_t>;

void draft_model_postprocess(KernelCall& k) {
  const auto drafts = rows_of<int64_t>(k, "draft_tokens");
  const auto this_time = rows_of<int32_t>(k, "seq_lens_this_time");
  const auto encoder = rows_of<int32_t>(k, "seq_lens_encoder");
  const auto stopped = rows_of<bool>(k, "stop_flags");
  k.threads().for_ranges(drafts.count, drafts.width + 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (stopped[row]) {
        this_time[row] = 0;
      } else if (encoder[row] == 0) {
        const Tokens tokens = drafts.row(row);
        this_time[row] =
            static_cast<int32_t>(drafts.width - std::count(tokens.begin(), tokens.end(), kEmpty));
      }
    }
  });
}

/// The draft model's own state, which preprocess and update both keep.
struct DraftState {
  explicit DraftState(KernelCall& k)
      : drafts(rows_of<int64_t>(k, "draft_tokens")),
        stopped(rows_of<bool>(k, "stop_flags")),
        this_time(rows_of<int32_t>(k, "seq_lens_this_time")),
        encoder(rows_of<int32_t>(k, "seq_lens_encoder")),
        decoder(rows_of<int32_t>(k, "seq_lens_decoder")),
        step(rows_of<int64_t>(k, "step_idx")),
        not_need_stop(rows_of<bool>(k, "not_need_stop")),
        base_drafts(rows_of<int64_t>(k, "base_model_draft_tokens")) {
    drafts.expect_width(1);
    base_drafts.expect_width(1);
  }

  void note_whether_any_is_live() const {
    not_need_stop[0] = std::find(stopped.all.begin(), stopped.all.end(), false) != stopped.all.end();
  }

  SlotRows<int64_t> drafts;
  SlotRows<bool> stopped;
  SlotRows<int32_t> this_time;
  SlotRows<int32_t> encoder;
  SlotRows<int32_t> decoder;
  SlotRows<int64_t> step;
  SlotRows<bool> not_need_stop;
  SlotRows<int64_t> base_drafts;
};

void draft_model_preprocess(KernelCall& k) {
  const DraftState s(k);
  const auto input_ids = rows_of<int64_t>(k, "input_ids");
  const auto dropped = rows_of<bool>(k, "batch_drop");
  const auto accepted = rows_of<int64_t>(k, "accept_tokens");
  const auto accept_num = rows_of<int32_t>(k, "accept_num");
  const auto base_this_time = rows_of<int32_t>(k, "base_model_seq_lens_this_time");
  const auto base_decoder = rows_of<int32_t>(k, "base_model_seq_lens_decoder");
  const auto base_step = rows_of<int64_t>(k, "base_model_step_idx");
  const auto base_stopped = rows_of<bool>(k, "base_model_stop_flags");
  const int added = k.get_bool("truncate_first_token") ? 0 : 1;
  accepted.expect_width(1);
  for (int64_t row = 0; row < s.drafts.count; ++row) {
    if (base_stopped[row] || dropped[row]) continue;
    s.encoder.expect_between(row, 0, input_ids.width - added);
    if (s.encoder[row] > 0) continue;
    accept_num.expect_between(row, 0, std::min(accepted.width, s.drafts.width));
    for (const auto* lengths : {&base_this_time, &base_decoder, &s.decoder})
      lengths->expect_between(row, 0, kLongestSequence);
    for (const auto* steps : {&base_step, &s.step}) steps->expect_between(row, 0, kLongestSequence);
  }
  for (int64_t row = 0; row < s.drafts.count; ++row) {
    std::fill(s.base_drafts.row(row).begin() + 1, s.base_drafts.row(row).end(), kEmpty);
    const bool had_stopped = std::exchange(s.stopped[row], base_stopped[row] || dropped[row]);
    if (s.stopped[row]) {
      s.this_time[row] = s.encoder[row] = s.decoder[row] = 0;
    } else if (s.encoder[row] > 0) {
      s.this_time[row] = s.encoder[row] + added;
      input_ids.row(row)[s.this_time[row] - 1] = accepted[row];
    } else {
      s.decoder[row] = had_stopped ? base_decoder[row] - accept_num[row] + added
                                   : s.decoder[row] - (base_this_time[row] - 2);
      s.step[row] = had_stopped ? base_step[row] - accept_num[row] : s.step[row] - (base_this_time[row] - 2);
      std::copy_n(accepted.row(row).begin(), accept_num[row], s.drafts.row(row).begin());
      s.this_time[row] = accept_num[row];
    }
  }
  s.note_whether_any_is_live();
}

void draft_model_update(KernelCall& k) {
  const DraftState s(k);
  const auto next = rows_of<int64_t>(k, "inter_next_tokens");
  const auto pre_ids = rows_of<int64_t>(k, "pre_ids");
  const auto offsets = rows_of<int32_t>(k, "output_cum_offsets");
  const auto limit = rows_of<int64_t>(k, "max_dec_len");
  const Tokens ends = rows_of<int64_t>(k, "end_ids").all;
  const int64_t max_seq_len = positive_attribute(k, "max_seq_len");
  const int64_t substep = k.get_int("substep");
  if (substep < 0 || substep >= s.base_drafts.width - 1) {
    fail("substep {} has no slot in base_model_draft_tokens, whose rows have {}", substep,
         s.base_drafts.width);
  }
  if (ends.empty()) fail("end_ids must hold a token");
  // A prefill row has one output, whatever its length.
  const auto outputs = [&](int64_t row) { return s.encoder[row] > 0 ? 1 : s.this_time[row]; };
  const auto token_of = [&](int64_t row) {
    return next[packed_start(offsets, row, max_seq_len, outputs(row), next.count) + outputs(row) - 1];
  };
  for (int64_t row = 0; row < s.drafts.count; ++row) {
    if (s.stopped[row]) continue;
    s.this_time.expect_between(row, 1, kLongestSequence);
    for (const auto* lengths : {&s.encoder, &s.decoder}) lengths->expect_between(row, 0, kLongestSequence);
    s.step.expect_between(row, 0, pre_ids.width - outputs(row));
    token_of(row);
  }
  for (int64_t row = 0; row < s.drafts.count; ++row) {
    int64_t token = kEmpty;
    if (!s.stopped[row]) {
      token = token_of(row);
      s.step[row] += outputs(row);
      s.decoder[row] += s.encoder[row] > 0 ? std::exchange(s.encoder[row], 0) : s.this_time[row];
      const bool is_end = std::find(ends.begin(), ends.end(), token) != ends.end();
      s.stopped[row] = is_end || s.step[row] >= limit[row];
      if (s.stopped[row] && !is_end) token = ends[0];
      pre_ids.row(row)[s.step[row] - 1] = token;
    }
    s.drafts[row] = s.base_drafts.row(row)[substep + 1] = token;
    s.this_time[row] = s.stopped[row] ? 0 : 1;
  }
  s.note_whether_any_is_live();
}

/// What follows the leftmost place where the longest possible end of `generated` occurs.
Tokens continuation(Tokens prompt, Tokens generated, size_t longest) {
  for (size_t n = std::min(longest, generated.size()); n > 0; --n) {
    const Tokens ngram = generated.last(n);
    for (const Tokens text : {prompt, generated}) {
      const auto match =
          std::search(text.begin(), text.end(), ngram.begin(), ngram.end(), paced(std::equal_to<>()));
      if (static_cast<size_t>(text.end() - match) > n) return text.subspan(match - text.begin() + n);
    }
  }
  return {};
}

void ngram_match(KernelCall& k) {
  const auto prompts = rows_of<int64_t>(k, "input_ids");
  const auto prompt_length = rows_of<int64_t>(k, "input_ids_len");
  const auto pre_ids = rows_of<int64_t>(k, "pre_ids");
  const auto step = rows_of<int64_t>(k, "step_idx");
  const auto budget = rows_of<int32_t>(k, "draft_token_num");
  const auto drafts = rows_of<int64_t>(k, "draft_tokens");
  const auto this_time = rows_of<int32_t>(k, "seq_lens_this_time");
  const auto encoder = rows_of<int32_t>(k, "seq_lens_encoder");
  const auto decoder = rows_of<int32_t>(k, "seq_lens_decoder");
  const auto limit = rows_of<int64_t>(k, "max_dec_len");
  const int64_t longest = positive_attribute(k, "max_ngram_size");
  const int64_t most = std::min(positive_attribute(k, "max_draft_tokens"), drafts.width - 1);
  drafts.expect_width(1);
  const auto is_decoding = [&](int64_t row) { return encoder[row] <= 0 && decoder[row] > 0; };
  int64_t spare = positive_attribute(k, "token_budget");
  for (int64_t row = 0; row < drafts.count; ++row) {
    if (encoder[row] > 0) spare -= encoder[row];
    if (!is_decoding(row)) continue;
    --spare;
    prompt_length.expect_between(row, 0, prompts.width);
    step.expect_between(row, 0, pre_ids.width);
  }
  std::vector<Tokens> found(drafts.count);
  k.threads().for_ranges(drafts.count, prompts.width + pre_ids.width + 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (!is_decoding(row)) continue;
      found[row] = continuation(prompts.row(row).first(prompt_length[row]), pre_ids.row(row).first(step[row]),
                                longest);
    }
  });
  for (int64_t row = 0; row < drafts.count; ++row) {
    if (!is_decoding(row)) {
      if (encoder[row] <= 0) this_time[row] = 0;
      continue;
    }
    const int64_t room = limit[row] > step[row] ? limit[row] - step[row] - 1 : 0;
    const int64_t count =
        std::max<int64_t>(0, std::min<int64_t>({std::ssize(found[row]), budget[row], most, room, spare}));
    std::copy_n(found[row].begin(), count, drafts.row(row).begin() + 1);
    this_time[row] = static_cast<int32_t>(1 + count);
    spare -= count;
  }
}

NamedOp preprocess_record() {
  NamedOp op = serving_op("draft_model_preprocess",
                          {{"draft_tokens", kInt64, {"batch", "width"}, kUpdated},
                           {"input_ids", kInt64, {"batch", "prompt"}, kUpdated},
                           {"stop_flags", kBool, {"batch"}, kUpdated},
                           {"seq_lens_this_time", kInt32, {"batch"}, kUpdated},
                           {"seq_lens_encoder", kInt32, {"batch"}, kUpdated},
                           {"seq_lens_decoder", kInt32, {"batch"}, kUpdated},
                           {"step_idx", kInt64, {"batch"}, kUpdated},
                           {"not_need_stop", kBool, {"1"}, kUpdated},
                           {"batch_drop", kBool, {"batch"}},
                           {"accept_tokens", kInt64, {"batch", "accepted"}},
                           {"accept_num", kInt32, {"batch"}},
                           {"base_model_seq_lens_this_time", kInt32, {"batch"}},
                           {"base_model_seq_lens_decoder", kInt32, {"batch"}},
                           {"base_model_step_idx", kInt64, {"batch"}},
                           {"base_model_stop_flags", kBool, {"batch"}},
                           {"base_model_draft_tokens", kInt64, {"batch", "base_width"}, kUpdated}},
                          draft_model_preprocess);
  op.attribute("truncate_first_token", 1);
  return op;
}

NamedOp update_record() {
  NamedOp op = serving_op("draft_model_update",
                          {{"inter_next_tokens", kInt64, {"tokens"}},
                           {"draft_tokens", kInt64, {"batch", "width"}, kUpdated},
                           {"pre_ids", kInt64, {"batch", "history"}, kUpdated},
                           {"seq_lens_this_time", kInt32, {"batch"}, kUpdated},
                           {"seq_lens_encoder", kInt32, {"batch"}, kUpdated},
                           {"seq_lens_decoder", kInt32, {"batch"}, kUpdated},
                           {"step_idx", kInt64, {"batch"}, kUpdated},
                           {"output_cum_offsets", kInt32, {"batch"}},
                           {"stop_flags", kBool, {"batch"}, kUpdated},
                           {"not_need_stop", kBool, {"1"}, kUpdated},
                           {"max_dec_len", kInt64, {"batch"}},
                           {"end_ids", kInt64, {"ends"}},
                           {"base_model_draft_tokens", kInt64, {"batch", "base_width"}, kUpdated}},
                          draft_model_update);
  op.required("max_seq_len", Op::kInt).required("substep", Op::kInt);
  return op;
}

NamedOp ngram_record() {
  NamedOp op = serving_op("ngram_match",
                          {{"input_ids", kInt64, {"batch", "prompt"}},
                           {"input_ids_len", kInt64, {"batch"}},
                           {"pre_ids", kInt64, {"batch", "history"}},
                           {"step_idx", kInt64, {"batch"}},
                           {"draft_token_num", kInt32, {"batch"}},
                           {"draft_tokens", kInt64, {"batch", "width"}, kUpdated},
                           {"seq_lens_this_time", kInt32, {"batch"}, kUpdated},
                           {"seq_lens_encoder", kInt32, {"batch"}},
                           {"seq_lens_decoder", kInt32, {"batch"}},
                           {"max_dec_len", kInt64, {"batch"}}},
                          ngram_match);
  op.required("max_ngram_size", Op::kInt).required("max_draft_tokens", Op::kInt);
  op.attribute("token_budget", 128);
  return op;
}

}  // namespace

void add_speculative_draft(Registry& /*registry*/) {
  add_named_ops({serving_op("draft_model_postprocess",
                            {{"draft_tokens", kInt64, {"batch", "width"}},
                             {"seq_lens_this_time", kInt32, {"batch"}, kUpdated},
                             {"seq_lens_encoder", kInt32, {"batch"}},
                             {"stop_flags", kBool, {"batch"}}},
                            draft_model_postprocess),
                 preprocess_record(), update_record(), ngram_record()});
}

}  // namespace tensorgraft
