#include "ops/speculative/serving_op.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>

#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/known_opsets.h"
#include "ops/named_op.h"

namespace tensorgraft {
namespace {

/// `float` is float32, float16 or bfloat16, and `integer` int32 or int64. `count` is an int64 that is added
/// to, and so may not be huge.
constexpr std::pair<std::string_view, std::string_view> kServingArrays[] = {
    {"int32[batch]",
     "accept_num actual_draft_token_nums base_model_seq_lens_decoder base_model_seq_lens_encoder "
     "base_model_seq_lens_this_time batch_token_num cu_batch_token_offset cu_next_token_offset "
     "cu_seqlens_q_output cum_offsets draft_token_num encoder_block_lens last_seq_lens_this_time "
     "limit_status mask_rollback max_reply_lens max_think_lens next_token_num ori_seq_lens_decoder "
     "ori_seq_lens_encoder output_cum_offsets reasoning_status recompute_token_num seq_lens_decoder "
     "seq_lens_decoder_record seq_lens_encoder seq_lens_encoder_record seq_lens_output seq_lens_this_time "
     "step_seq_lens_decoder step_seq_lens_this_time used_list_len"},
    {"bool[batch]", "base_model_is_block_step base_model_stop_flags batch_drop is_block_step stop_flags"},
    {"count[batch]", "base_model_step_idx cur_len input_ids_len prompt_lens step_idx"},
    {"int64[batch]", "first_token_ids max_dec_len min_len min_tokens"},
    {"float[batch]", "frequency_scores penalty_scores presence_scores temperatures topp"},
    {"int64[batch,width]", "draft_tokens step_draft_tokens"},
    {"int64[batch,base_width]", "base_model_draft_tokens"},
    {"int64[batch,accepted]", "accept_tokens"},
    {"int64[batch,prompt]", "input_ids"},
    {"int64[batch,history]", "pre_ids token_ids_all"},
    {"int32[batch,blocks]", "block_tables"},
    {"int64[tokens,candidates]", "verify_tokens"},
    {"float[tokens,candidates]", "verify_scores"},
    {"int32[tokens]", "actual_candidate_len output_padding_offset"},
    {"float[tokens,vocabulary]", "logits probs"},
    {"float[states,hidden]", "hidden_states"},
    {"int64[...]",
     "bad_tokens end_ids end_tokens inject_token_ids inter_next_tokens next_tokens sampled_token_ids "
     "stop_seqs token_ids"},
    {"int32[...]", "free_list need_block_list recover_block_list step_block_list stop_seqs_len"},
    {"int32[1]", "free_list_len need_block_len recover_lens step_lens"},
    {"bool[1]", "not_need_stop"},
    {"int64[1]", "stop_nums"},
    {"integer[1]", "token_num"},
};

std::vector<std::string_view> signature_words(std::string_view text, char separator = ' ') {
  std::vector<std::string_view> words;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(separator, begin), text.size());
    if (end > begin) words.push_back(text.substr(begin, end - begin));
  }
  return words;
}

struct ServingArray {
  std::string name;
  std::string kind;
  std::string axes;

  /// From "name" or "name:kind[axes]".
  explicit ServingArray(std::string_view word) : name(word.substr(0, word.find(':'))) {
    std::string_view layout = word.substr(std::min(name.size() + 1, word.size()));
    for (const auto& [usual, names] : kServingArrays) {
      if (layout.empty() && std::ranges::count(signature_words(names), name) > 0) layout = usual;
    }
    if (layout.empty()) fail("the array {} needs a type", name);
    kind = layout.substr(0, layout.find('['));
    axes = layout.substr(kind.size() + 1, layout.size() - kind.size() - 2);
  }

  bool takes(DType dtype) const {
    if (kind == "float")
      return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
    if (kind == "integer") return dtype == DType::kInt32 || dtype == DType::kInt64;
    return name_of(dtype) == (kind == "count" ? "int64" : kind);
  }

  void check(const Type& type) const {
    const int rank = axes == "1" ? 0 : static_cast<int>(signature_words(axes, ',').size());
    bool fits = type.dtype == DType::kUndefined || takes(type.dtype);
    if (type.shape && axes != "...") {
      fits = fits && type.rank() >= rank;
      for (int axis = rank; fits && axis < type.rank(); ++axis) fits = !differ((*type.shape)[axis], 1);
    }
    if (fits) return;
    fail("{} must be {}[{}] but is {}", name,
         kind == "count"   ? "int64"
         : kind == "float" ? "float32, float16 or bfloat16"
                           : kind,
         axes, type.text());
  }
};

struct ServingSignature {
  std::vector<ServingArray> inputs;
  std::vector<ServingArray> results;
  std::optional<size_t> live;  ///< The input that has just the live rows.

  /// By an axis's name: its size, and the input that has it.
  using Sizes = std::map<std::string_view, std::pair<Dim, std::string_view>>;

  Sizes check_inputs(const Inference& in) const {
    Sizes sizes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (in.has_input(i)) inputs[i].check(in.type(i));
    }
    const bool has_live = live && in.type(*live).shape;
    sizes.emplace("batch", std::pair(has_live ? in.shape(*live)[0] : Dim::unknown(),
                                     live ? std::string_view(inputs[*live].name) : ""));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!in.has_input(i) || !in.type(i).shape || inputs[i].axes == "..." || inputs[i].axes == "1") continue;
      const std::vector<std::string_view> axes = signature_words(inputs[i].axes, ',');
      for (size_t axis = 0; axis < axes.size(); ++axis) {
        const Dim& size = in.shape(i)[axis];
        const auto& [known, owner] = sizes.try_emplace(axes[axis], size, inputs[i].name).first->second;
        if (!size.is_constant() || !known.is_constant() || size.value() == known.value()) continue;
        if (axes[axis] == "batch" && size.value() > known.value()) continue;
        fail("the {} size is {} in {} but {} in {}", axes[axis], known.value(), owner, size.value(),
             inputs[i].name);
      }
    }
    return sizes;
  }

  void infer(Inference& in) const {
    Sizes sizes = check_inputs(in);
    sizes.try_emplace("1", 1, "");
    sizes.try_emplace("batch+1", sizes.at("batch").first + 1, "");
    const auto first_float = std::ranges::find(inputs, std::string("float"), &ServingArray::kind);
    for (size_t i = 0; i < results.size(); ++i) {
      Dims shape;
      for (const std::string_view axis : signature_words(results[i].axes, ',')) {
        if (in.op().setting(axis) != nullptr) sizes.try_emplace(axis, positive_attribute(in, axis), "");
        shape.push_back(sizes.contains(axis) ? sizes.at(axis).first : Dim::unknown());
      }
      const DType integer = results[i].kind == "int32" ? DType::kInt32 : DType::kInt64;
      in.set_output(i, results[i].kind == "float" ? in.type(first_float - inputs.begin()).dtype : integer,
                    shape);
    }
  }

  void run(KernelCall& k, void (*compute)(ServingBatch&)) const {
    const auto& op = static_cast<const NamedOp&>(k.op());
    std::vector<BatchArray> arrays;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!k.has_input(i)) continue;
      const bool is_updated = std::ranges::count(op.updated, i) > 0;
      arrays.emplace_back(inputs[i].name, is_updated ? k.allocate(op.output_of(i)) : k.input(i),
                          BatchArray::Traits{.is_flat = inputs[i].axes == "..." || inputs[i].axes == "1",
                                             .is_count = inputs[i].kind == "count"});
    }
    ServingBatch batch(k, std::move(arrays), live ? k.input(*live).shape()[0] : 0);
    compute(batch);
    batch.commit();
  }
};

}  // namespace

void define_serving_op(const char* type, int version, std::string_view signature,
                       void (*compute)(ServingBatch&)) {
  NamedOp op(type, kServingDomain);
  const auto parsed = std::make_shared<ServingSignature>();
  std::string_view part;
  for (std::string_view word : signature_words(signature)) {
    if (word == ";" || word == "->") {
      part = word;
    } else if (part == "->") {
      op.output_names.push_back(parsed->results.emplace_back(word).name);
    } else if (const size_t equals = word.find('='); equals != word.npos) {
      op.attribute(std::string(word.substr(0, equals)).c_str(),
                   std::stoi(std::string(word.substr(equals + 1))));
    } else if (part == ";") {
      op.required(std::string(word), Op::kInt);
    } else {
      const bool is_updated = word.starts_with('*');
      const bool is_optional = word.ends_with('?');
      word = word.substr(is_updated ? 1 : 0, word.size() - (is_updated || is_optional ? 1 : 0));
      const ServingArray& array = parsed->inputs.emplace_back(word);
      using enum NamedOp::Use;
      op.add_input(array.name, is_updated ? kUpdated : is_optional ? kOptional : kRead);
      if (array.name == "seq_lens_this_time" || (!parsed->live && array.axes.starts_with("batch")))
        parsed->live = parsed->inputs.size() - 1;
    }
  }
  op.since(version);
  op.is_built_in = true;
  op.declared_results = parsed->results.size();
  op.infer_results = [parsed](Inference& in) { parsed->infer(in); };
  op.compute = [parsed, compute](KernelCall& k) { parsed->run(k, compute); };
  add_named_ops({std::move(op)});
}

}  // namespace tensorgraft
