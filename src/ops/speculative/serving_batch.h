#pragma once

// A serving batch's state as a kernel sees it. Each index is checked where it is used, and a call that fails
// takes back what it has written.

#include <span>
#include <string_view>
#include <vector>

#include "ops/kernel.h"

namespace tensorgraft {

using TokenSpan = std::span<const int64_t>;

/// What a slot holds when it has no token or block.
inline constexpr int64_t kEmptySlot = -1;

/// An array as the rows of its first axis. Its integers and bools are all read and written as int64_t.
class BatchArray {
 public:
  struct Traits {
    bool is_flat = false;   ///< Each element is a row, whatever the shape.
    bool is_count = false;  ///< Reading refuses a value so large that a sum could overflow.
  };

  /// Stands for one element.
  class Cell {
   public:
    Cell(const BatchArray& array, int64_t index) : array_(array), index_(index) {}
    Cell(const Cell&) = delete;
    operator int64_t() const { return array_.load(index_); }  // NOLINT(google-explicit-constructor)
    const Cell& operator=(int64_t value) const {
      array_.store(index_, value);
      return *this;
    }
    const Cell& operator=(const Cell& other) const { return *this = int64_t{other}; }
    const Cell& operator+=(int64_t value) const { return *this = *this + value; }
    const Cell& operator-=(int64_t value) const { return *this = *this - value; }

   private:
    const BatchArray& array_;
    int64_t index_;
  };

  BatchArray() = default;
  BatchArray(std::string_view array_name, Tensor array, Traits traits);

  /// Whether the operator has this array, and the call has given it.
  bool is_given() const { return tensor.defined(); }

  /// The first element of a row, which for most arrays is the only one.
  Cell operator[](int64_t row) const { return at(row, 0); }
  Cell at(int64_t row, int64_t column) const { return {*this, locate(row, column, 1)}; }
  /// The same, where a negative value is an error.
  int64_t length(int64_t row) const;

  /// Parts of an int64 array.
  TokenSpan all() const { return tensor.data<int64_t>(); }
  TokenSpan tokens(int64_t row) const { return tokens(row, 0, width); }
  TokenSpan tokens(int64_t row, int64_t begin, int64_t count) const;

  void write(int64_t row, int64_t begin, TokenSpan values) const;
  /// Empties a row from that column on.
  void clear(int64_t row, int64_t begin = 0) const;

  void expect_rows(int64_t begin, int64_t count) const;

  std::string_view name;
  Tensor tensor;
  int64_t rows = 0;
  int64_t width = 0;

 private:
  friend class ServingBatch;
  struct Change {
    int64_t index;
    int64_t old;
  };

  int64_t locate(int64_t row, int64_t begin, int64_t count) const;
  int64_t peek(int64_t index) const;
  void poke(int64_t index, int64_t value) const;
  int64_t load(int64_t index) const;
  void store(int64_t index, int64_t value) const;

  std::byte* bytes_ = nullptr;
  bool is_count_ = false;
  mutable std::vector<Change> changes_;
};

class ServingBatch {
  std::vector<BatchArray> arrays_;  // Ahead of the references to them.
  BatchArray absent_;

 public:
  ServingBatch(KernelCall& kernel_call, std::vector<BatchArray> arrays, int64_t live_rows);
  ServingBatch(const ServingBatch&) = delete;
  ServingBatch& operator=(const ServingBatch&) = delete;
  /// Restores the arrays, unless `commit` has returned.
  ~ServingBatch();

  /// The input of that name, or if that is updated the output that takes its place.
  const BatchArray& operator[](std::string_view name) const;

  bool flag(std::string_view attribute) const { return call.get_bool(attribute); }
  /// An attribute that must lie between 0, or for `positive` 1, and 2^31 - 1.
  int64_t count(std::string_view attribute) const;
  int64_t positive(std::string_view attribute) const;
  /// A floating-point input's elements as float32.
  std::span<const float> floats(std::string_view name) const;

  /// A result of zeros, with its inferred type.
  BatchArray result(size_t index, Shape shape) const;
  /// Copies whole rows when the call commits, as they are too large to keep for taking back.
  void copy_rows(const BatchArray& from, int64_t begin, int64_t count, const BatchArray& to, int64_t at);

  /// Where a row's tokens start among a model's packed outputs, by output_cum_offsets.
  int64_t packed_start(int64_t row) const;
  /// The row of each of those outputs, by output_padding_offset.
  Ints rows_of_packed_tokens() const;
  bool is_end(int64_t token) const;
  /// Stops a row and gives it no tokens to read.
  void halt(int64_t row) const;
  /// Sets not_need_stop to whether any live row has not stopped.
  void note_whether_any_runs() const;
  /// Sets it to whether, with the slots beyond the live rows, fewer than stop_nums have stopped.
  void note_stopped(int64_t live_rows_stopped) const;

  void commit();

  KernelCall& call;
  /// The rows that the call visits: those of seq_lens_this_time, or else of the first array with a batch
  /// axis.
  const int64_t live;

  const BatchArray& this_time = (*this)["seq_lens_this_time"];
  const BatchArray& encoder = (*this)["seq_lens_encoder"];
  const BatchArray& decoder = (*this)["seq_lens_decoder"];
  const BatchArray& step = (*this)["step_idx"];
  const BatchArray& limit = (*this)["max_dec_len"];
  const BatchArray& stopped = (*this)["stop_flags"];
  const BatchArray& blocked = (*this)["is_block_step"];
  const BatchArray& drafts = (*this)["draft_tokens"];
  const BatchArray& accepted = (*this)["accept_tokens"];
  const BatchArray& accept_num = (*this)["accept_num"];
  const BatchArray& prompts = (*this)["input_ids"];
  const BatchArray& pre_ids = (*this)["pre_ids"];
  const BatchArray& ends = (*this)[(*this)["end_ids"].is_given() ? "end_ids" : "end_tokens"];

 private:
  struct RowCopy {
    const std::byte* from;
    std::byte* to;
    DType dtype;
    int64_t count;
  };
  std::vector<RowCopy> copies_;
  bool is_committed_ = false;
};

}  // namespace tensorgraft
