// The speculative-decoding operators that share out the blocks of a paged KV cache, and pause the rows that
// cannot have one.

#include <algorithm>

#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// The column of block_tables that a row could reach in `tokens` more, if that has no block yet, or else -1.
int64_t missing_block(const ServingBatch& b, int64_t row, int64_t tokens) {
  const BatchArray& table = b["block_tables"];
  const int64_t column = (b.decoder.length(row) + tokens) / b.positive("block_size");
  return column < table.width && table.at(row, column) == kEmptySlot ? column : -1;
}

void pause_for_blocks(const ServingBatch& b, int64_t row) {
  b.stopped[row] = b.blocked[row] = 1;
  b.this_time[row] = b.decoder[row] = b.accept_num[row] = 0;
}

void speculate_schedule_cache(ServingBatch& b) {
  const int64_t next_step = 2 * b.count("max_draft_tokens") + 2;
  int64_t stopped = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (!b.stopped[row] && (b.decoder[row] < b["prompt_lens"][row] || b.flag("stops_all"))) {
      b.halt(row);
      b.accept_num[row] = 0;
    } else if (!b.stopped[row] && missing_block(b, row, next_step) >= 0) {
      b["step_seq_lens_this_time"][row] = b.this_time[row];
      b["step_seq_lens_decoder"][row] = b.decoder[row];
      b["step_draft_tokens"].write(row, 0, b.drafts.tokens(row));
      b.accepted.clear(row);
      pause_for_blocks(b, row);
    }
    stopped += b.stopped[row];
  }
  b.note_stopped(stopped);
}

/// A list whose length is in an array of its own.
struct CountedList {
  const BatchArray& items;
  const BatchArray& count;

  int64_t size() const { return count.length(0); }
  void push(int64_t item) const { items[(count[0] += 1) - 1] = item; }
  int64_t pop() const { return items[count[0] -= 1]; }
};

class BlockDispatcher {
 public:
  explicit BlockDispatcher(const ServingBatch& b)
      : b_(b),
        lookahead_(b.count("max_draft_tokens") + 1),
        most_blocks_(b.prompts.width / b.positive("block_size")) {}

  void run() {
    for (int64_t row = 0; row < b_.live; ++row) {
      if (b_.stopped[row] && !b_.blocked[row]) {
        retire(row);
      } else if (b_.this_time[row] != 0 && missing_block(b_, row, lookahead_) >= 0) {
        needy_.push(row);
      }
    }
    Ints needy;
    for (int64_t i = 0; i < needy_.size(); ++i) {
      needy.push_back(needy_.items[i]);
      needy_.items[i] = kEmptySlot;
    }
    needy_.count[0] = 0;
    while (std::ssize(needy) > free_.size()) std::erase(needy, pause_largest());
    for (const int64_t row : needy) {
      if (b_.stopped[row]) continue;
      used_[row] += 1;
      table_.at(row, missing_block(b_, row, lookahead_)) = free_.pop();
    }
    choose_row_to_resume();
    for (int64_t i = 0; i < resumed_.size(); ++i) resume(resumed_.items[i]);
    resumed_.count[0] = 0;
  }

 private:
  void release_blocks(int64_t row) const {
    for (int64_t i = 0; i < used_[row]; ++i) {
      free_.push(table_.at(row, prompt_blocks_[row] + i));
      table_.at(row, prompt_blocks_[row] + i) = kEmptySlot;
    }
  }

  void retire(int64_t row) const {
    b_["first_token_ids"][row] = kEmptySlot;
    if (used_[row] <= 0) return;
    release_blocks(row);
    prompt_blocks_[row] = used_[row] = 0;
  }

  /// A row that has all the blocks that it can ever have is about to end, and so is paused last.
  int64_t pause_largest() const {
    int64_t chosen = -1;
    const auto rank = [&](int64_t row) {
      return std::pair<bool, int64_t>(used_[row] != most_blocks_, used_[row]);
    };
    for (int64_t row = 0; row < b_.live; ++row) {
      if (!b_.blocked[row] && used_[row] > 0 && (chosen < 0 || rank(row) > rank(chosen))) chosen = row;
    }
    if (chosen < 0)
      fail("free_list has too few blocks for the rows that need one, and no row has any to give up");
    release_blocks(chosen);
    paused_.push(chosen);
    pause_for_blocks(b_, chosen);
    return chosen;
  }

  /// The row that was paused last needs one block more than it had, or it would be paused again at once.
  void choose_row_to_resume() const {
    if (paused_.size() == 0) return;
    const int64_t row = paused_.items[paused_.size() - 1];
    const int64_t wanted = std::min<int64_t>(used_[row] + 1, most_blocks_ - prompt_blocks_[row]);
    if (free_.size() < wanted) return;
    resumed_.push(paused_.pop());
    paused_.items[paused_.size()] = kEmptySlot;
    b_.blocked[row] = 0;
    used_[row] = wanted;
  }

  /// The row reads its prompt and all that it has generated as a new prompt.
  void resume(int64_t row) const {
    const int64_t prompt = b_["ori_seq_lens_encoder"][row];
    b_.this_time[row] = b_.encoder[row] = prompt + b_.step[row];
    if (const BatchArray& cached = b_["ori_seq_lens_decoder"]; cached.is_given())
      b_.decoder[row] = cached[row];
    b_.stopped[row] = 0;
    b_.prompts[row] = b_["first_token_ids"][row];
    b_.prompts.write(row, prompt, b_.pre_ids.tokens(row, 1, b_.step[row]));
    for (int64_t i = 0; i < used_[row]; ++i) table_.at(row, prompt_blocks_[row] + i) = free_.pop();
  }

  const ServingBatch& b_;
  const BatchArray& table_ = b_["block_tables"];
  const BatchArray& prompt_blocks_ = b_["encoder_block_lens"];
  const BatchArray& used_ = b_["used_list_len"];
  CountedList free_{b_["free_list"], b_["free_list_len"]};
  CountedList needy_{b_["need_block_list"], b_["need_block_len"]};
  CountedList paused_{b_["step_block_list"], b_["step_lens"]};
  CountedList resumed_{b_["recover_block_list"], b_["recover_lens"]};
  int64_t lookahead_;
  int64_t most_blocks_;
};

}  // namespace

void add_speculative_blocks(Registry& /*registry*/) {
  define_serving_op("speculate_schedule_cache", 2,
                    "draft_tokens block_tables *stop_flags prompt_lens *seq_lens_this_time *seq_lens_encoder "
                    "*seq_lens_decoder *step_seq_lens_decoder *step_draft_tokens *step_seq_lens_this_time "
                    "*accept_num *accept_tokens *is_block_step *not_need_stop stop_nums? "
                    "; block_size max_draft_tokens stops_all=0",
                    speculate_schedule_cache);
  define_serving_op(
      "speculate_step_paddle", 2,
      "*stop_flags *seq_lens_this_time ori_seq_lens_encoder *seq_lens_encoder *seq_lens_decoder "
      "*block_tables *encoder_block_lens *is_block_step *step_block_list *step_lens "
      "*recover_block_list *recover_lens *need_block_list *need_block_len *used_list_len "
      "*free_list *free_list_len *input_ids pre_ids step_idx *first_token_ids *accept_num "
      "ori_seq_lens_decoder? ; block_size max_draft_tokens",
      [](ServingBatch& b) { BlockDispatcher(b).run(); });
}

}  // namespace tensorgraft
