#pragma once

#include <span>

#include "tensorgraft/generate.h"

namespace tensorgraft {

/// An array with a row for each prompt.
template <class T>
struct BatchArray : Tensor {
  explicit BatchArray(int64_t rows, int64_t width = 1) : Tensor(zeros(dtype_of<T>(), {rows, width})) {}

  std::span<T> row(int64_t index) { return data<T>().subspan(index * shape()[1], shape()[1]); }
  T& operator[](int64_t index) { return row(index)[0]; }
};

/// A batch in the arrays of the speculative-decoding operators, and the calls of those that move it on.
class BatchState {
 public:
  /// `limits` has the most new tokens for each row.
  BatchState(const std::vector<Tokens>& prompts, const Tokens& limits, const GenerateOptions& options,
             int threads);

  bool is_live(int64_t row) { return !stopped_[row]; }
  /// The row's last token and then its proposals.
  std::span<const int64_t> drafted(int64_t row) { return drafts_.row(row).first(this_time_[row]); }
  /// How many proposals the row could use.
  int64_t room(int64_t row) { return limit_[row] - step_[row] - 1; }

  void propose_nothing();
  /// At most `most` for each row.
  void propose_ngrams(int64_t most);

  /// A draft model's proposals: begin, add one token for each row that `is_drafting` until none is, and end.
  void begin_drafting(int64_t most);
  bool is_drafting(int64_t row) { return !draft_stopped_[row]; }
  void add_proposals(const Tokens& tokens);
  void end_drafting();

  struct Verdict {
    Tokens tokens;
    Ending ending = Ending::kNotYet;
  };

  /// `chosen` has the target's token after each drafted one of each live row, or after its prompt. A proposal
  /// is accepted if it is that token.
  std::vector<Verdict> verify(const Tokens& chosen);

 private:
  std::vector<bool> cut_at_stop_sequences(const Tensor& stopped_before);
  void call(const char* name, const std::vector<Tensor>& inputs,
            const std::vector<std::pair<std::string, int64_t>>& attributes = {}) const;

  int64_t rows_;
  int64_t width_;
  int64_t ngram_size_;
  bool backs_off_;
  int threads_;
  Tensor end_tokens_;
  Tensor stop_sequences_;
  Tensor stop_lengths_;
  BatchArray<int64_t> prompts_;
  BatchArray<int64_t> generated_;
  BatchArray<int64_t> prompt_length_{rows_};
  BatchArray<int64_t> limit_{rows_};
  BatchArray<int64_t> step_{rows_};
  BatchArray<int64_t> drafts_{rows_, width_};
  BatchArray<int64_t> accepted_{rows_, width_ + 1};
  BatchArray<int32_t> accept_num_{rows_};
  BatchArray<int32_t> this_time_{rows_};
  BatchArray<int32_t> encoder_{rows_};
  BatchArray<int32_t> decoder_{rows_};
  BatchArray<int32_t> budget_{rows_};
  BatchArray<bool> stopped_{rows_};
  BatchArray<bool> blocked_{rows_};
  BatchArray<bool> draft_stopped_{rows_};
  int64_t substep_ = 0;
  int64_t most_substeps_ = 0;
};

}  // namespace tensorgraft
