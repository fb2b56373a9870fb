// One batch on its way through the phases.

#include <algorithm>
#include <string>
#include <utility>

#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "flow/batching/joined_model.h"

namespace tensorgraft::flow {
namespace {

IntSpan front(const Tensor& tensor, size_t leading) { return IntSpan(tensor.shape()).first(leading); }
IntSpan back(const Tensor& tensor, size_t leading) { return IntSpan(tensor.shape()).subspan(leading); }

/// The rows of the parts, end to end, along the last of the leading axes.
Tensor join(const std::vector<Tensor>& parts, size_t leading) {
  const Tensor& first = parts.front();
  int64_t rows = 0;
  for (const Tensor& part : parts) {
    if (part.dtype() != first.dtype() || part.shape().size() < leading ||
        !std::ranges::equal(back(part, leading), back(first, leading))) {
      fail("the rows of {} and {} cannot be joined", describe(first), describe(part));
    }
    rows += element_count(front(part, leading));
  }
  Shape shape = first.shape();
  std::fill_n(shape.begin(), leading, 1);
  shape[leading - 1] = rows;
  if (parts.size() == 1) return first.reshaped(std::move(shape));
  Tensor whole(first.dtype(), std::move(shape));
  std::byte* to = whole.bytes();
  for (const Tensor& part : parts) {
    copy_elements(part.dtype(), part.bytes(), to, part.size());
    to += part.byte_size();
  }
  return whole;
}

}  // namespace

class JoinedModel::Run {
 public:
  Run(const JoinedModel& model, const std::vector<Request*>& batch)
      : model_(model), joined_(model.slots_.size()) {
    for (Request* request : batch) {
      Member& member = members_.emplace_back(Member{request, std::vector<Datum>(joined_.size())});
      for (const auto& [name, slot] : model.inputs_) {
        if (const auto feed = request->feeds.find(name); feed != request->feeds.end())
          member.values[slot] = feed->second;
      }
    }
  }

  void finish() {
    try {
      for (size_t index = 0; index < model_.phases_.size(); ++index) {
        dismiss();
        if (members_.empty()) return;
        const CompiledPhase& phase = model_.phases_[index];
        if (phase.is_shared) {
          run_together(phase);
        } else {
          for (Member& member : members_) run_alone(phase, member);
        }
        drop_after(index);
      }
      dismiss();
      joined_.clear();
      for (Member& member : members_) hand_over(member);
    } catch (...) {
      for (Member& member : members_) member.request->error = std::current_exception();
    }
  }

 private:
  struct Member {
    Request* request;
    std::vector<Datum> values;  ///< By slot. What a shared phase made is a view of `joined_`.
  };

  /// Goes on without the requests that have failed or are not wanted.
  void dismiss() {
    const auto leaves = [](const Member& member) {
      return member.request->error || member.request->is_unwanted();
    };
    if (std::erase_if(members_, leaves) > 0) std::ranges::fill(joined_, Tensor());
  }

  void drop_after(size_t phase) {
    for (size_t slot = 0; slot < joined_.size(); ++slot) {
      if (model_.slots_[slot].last_use != phase) continue;
      joined_[slot] = {};
      for (Member& member : members_) member.values[slot] = {};
    }
  }

  static void run_alone(const CompiledPhase& phase, Member& member) {
    try {
      Feeds feeds;
      for (size_t i = 0; i < phase.inputs.size(); ++i)
        feeds.emplace(std::to_string(i), member.values[phase.inputs[i]]);
      Outputs results = phase.session.run(feeds, {.interrupted = std::ref(member.request->is_unwanted)});
      for (size_t i = 0; i < results.size(); ++i)
        member.values[phase.outputs[i]] = std::move(results[i].second);
    } catch (...) {
      member.request->error = std::current_exception();
    }
  }

  IntSpan rows_of(const Member& member, size_t slot) const {
    return front(member.values[slot].tensor(), model_.slots_[slot].leading);
  }

  void run_together(const CompiledPhase& phase) {
    Feeds feeds;
    for (size_t i = 0; i < phase.inputs.size(); ++i) {
      const size_t slot = phase.inputs[i];
      std::vector<Tensor> parts;
      for (const Member& member : members_) parts.push_back(member.values[slot].tensor());
      if (!joined_[slot].defined()) joined_[slot] = join(parts, model_.slots_[slot].leading);
      feeds.emplace(std::to_string(i), joined_[slot]);
      for (const Member& member : members_) {
        const IntSpan expected = rows_of(member, phase.inputs[phase.like[i]]);
        if (const IntSpan rows = rows_of(member, slot); !std::ranges::equal(rows, expected))
          fail("values with the leading sizes {} and {} do not fit", to_string(expected), to_string(rows));
      }
    }
    const auto is_in_vain = [this] {
      return std::ranges::all_of(members_,
                                 [](const Member& member) { return member.request->is_unwanted(); });
    };
    const Outputs results = phase.session.run(feeds, {.interrupted = is_in_vain});
    for (size_t i = 0; i < results.size(); ++i) {
      joined_[phase.outputs[i]] = results[i].second.tensor();
      share_out(phase.outputs[i], phase.inputs.at(phase.like[phase.inputs.size() + i]));
    }
  }

  /// Gives each member its rows, which are as many as it has in the slot `like`.
  void share_out(size_t slot, size_t like) {
    const Tensor& whole = joined_[slot];
    const std::byte* from = whole.bytes();
    for (Member& member : members_) {
      Shape shape = whole.shape();
      std::ranges::copy(rows_of(member, like), shape.begin());
      const Tensor part = Tensor::borrow(whole.dtype(), std::move(shape), from, whole.owner());
      from += part.byte_size();
      member.values[slot] = part;
    }
    if (from != whole.bytes() + whole.byte_size())
      fail("{} does not have the rows of the batch", describe(whole));
  }

  void hand_over(Member& member) const {
    for (const auto& [name, slot] : model_.outputs_) {
      // A view would keep the results of other callers alive, and within reach.
      const Datum& value = member.values[slot];
      const bool is_own = !value.is_tensor() || value.tensor().owner().use_count() == 1;
      member.request->outputs.emplace_back(name, is_own ? value : value.tensor().clone());
    }
  }

  const JoinedModel& model_;
  std::vector<Member> members_;
  std::vector<Tensor> joined_;  ///< By slot, where it has been made for the present members.
};

void JoinedModel::run(const std::vector<Request*>& batch) const { Run(*this, batch).finish(); }

}  // namespace tensorgraft::flow
