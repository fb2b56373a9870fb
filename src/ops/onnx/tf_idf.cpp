// TfIdfVectorizer, which counts the n-grams of a pool in rows of tokens.

#include <algorithm>
#include <unordered_map>

#include "core/threads/watch.h"
#include "core/threads/work_limit.h"
#include "ops/input_checks.h"
#include "ops/prepared.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The pool as a tree, in which an n-gram is the child of the one without its last token. The nodes below the
/// root are numbered as the tokens are, so a token of a text is looked up by its contents only once.
template <class Token>
class NGramTree {
 public:
  static constexpr int64_t kNone = -1;

  template <class Pool>
  NGramTree(const Call& call, const Pool& pool) {
    for (const auto& token : pool) tokens_.try_emplace(token, std::ssize(tokens_));
    positions_.assign(tokens_.size(), kNone);
    const Ints& starts = call.get_ints("ngram_counts");
    int64_t count = 0;
    for (int64_t n = 1; n <= std::ssize(starts); ++n) {
      const int64_t begin = starts[n - 1];
      const int64_t end = n < std::ssize(starts) ? starts[n] : std::ssize(pool);
      if (begin < 0 || end < begin || end > std::ssize(pool) || (end - begin) % n != 0)
        fail("ngram_counts {} does not divide a pool of {} tokens", to_string(starts), pool.size());
      for (int64_t at = begin; at < end; at += n) {
        pace(64 * n);
        int64_t node = number_of(pool[at]);
        for (int64_t i = 1; i < n; ++i) {
          node = children_.try_emplace(edge(node, number_of(pool[at + i])), std::ssize(positions_))
                     .first->second;
          if (node == std::ssize(positions_)) positions_.push_back(kNone);
        }
        positions_[node] = count++;
      }
    }
    for (const int64_t size : {std::ssize(call.get_ints("ngram_indexes")),
                               call.has("weights") ? std::ssize(call.get_floats("weights")) : count}) {
      if (size != count)
        fail("the pool has {} n-grams, but ngram_indexes or weights has {} values", count, size);
    }
  }

  /// Each of these three gives kNone if the pool has no such thing.
  int64_t number_of(Token token) const { return found_in(tokens_, token); }
  int64_t child_of(int64_t node, int64_t number) const {
    return number == kNone ? kNone : found_in(children_, edge(node, number));
  }
  int64_t position_of(int64_t node) const { return positions_[node]; }

 private:
  template <class Key>
  static int64_t found_in(const std::unordered_map<Key, int64_t>& map, Key key) {
    const auto found = map.find(key);
    return found != map.end() ? found->second : kNone;
  }

  int64_t edge(int64_t node, int64_t number) const { return node * std::ssize(tokens_) + number; }

  std::unordered_map<Token, int64_t> tokens_;
  std::unordered_map<int64_t, int64_t> children_;
  std::vector<int64_t> positions_;
};

void infer_tf_idf(Inference& in) {
  in.output().dtype = DType::kFloat32;
  const Ints& columns = in.get_ints("ngram_indexes");
  // This runs before each run of the node, so it is one pass without a branch. A negative index wraps.
  uint64_t last = 0;
  for (const int64_t column : columns) last = std::max(last, static_cast<uint64_t>(column));
  if (last >= INT32_MAX) fail("ngram_indexes cannot hold {}", static_cast<int64_t>(last));
  const int64_t width = columns.empty() ? 0 : static_cast<int64_t>(last) + 1;
  if (in.rank(0) != 1 && in.rank(0) != 2) fail("the input must have rank 1 or 2 but is {}", in.describe(0));
  in.output().shape = in.rank(0) == 1 ? Dims{width} : Dims{in.shape(0)[0], width};
}

template <class Token, class Element>
void count_ngrams(KernelCall& k, const std::vector<Element>& pool) {
  using Tree = NGramTree<Token>;
  enum Mode { kTf, kIdf, kTfIdf };
  const int mode = choice_attribute(k, "mode", {"TF", "IDF", "TFIDF"});
  const auto tree = prepared(
      k, [&] { return Tree(k, pool); }, static_cast<int>(dtype_of<Element>()));
  const Ints& columns = k.get_ints("ngram_indexes");
  const float* weights = mode != kTf && k.has("weights") ? k.get_floats("weights").data() : nullptr;
  const int64_t length = k.input().shape().back();
  const int64_t shortest = positive_attribute(k, "min_gram_length");
  const int64_t longest =
      std::min<int64_t>(positive_attribute(k, "max_gram_length"), std::ssize(k.get_ints("ngram_counts")));
  const int64_t widest_step = std::clamp<int64_t>(k.get_int("max_skip_count"), 0, length) + 1;
  const int64_t width = k.output_shape().back();
  const std::span<const Element> tokens = k.input_as<Element>();
  const std::span<float> out = k.output_as<float>();
  if (out.empty()) return;
  announce_work(16 * static_cast<double>(widest_step * longest) * static_cast<double>(tokens.size()));
  k.threads().for_ranges(std::ssize(out) / width, width / 4 + 64 * length, [&](int64_t begin, int64_t end) {
    Ints numbers(length);
    for (int64_t row = begin; row < end; ++row) {
      float* scores = out.data() + row * width;
      std::fill_n(scores, width, 0.0F);
      paced_loop(length, [&](int64_t i) { numbers[i] = tree->number_of(tokens[row * length + i]); });
      for (int64_t start = 0; start < length; ++start) {
        for (int64_t step = 1; step <= widest_step; ++step) {
          pace(16 * longest);
          int64_t node = numbers[start];
          for (int64_t n = 1, next = start + step; node != Tree::kNone && n <= longest; ++n, next += step) {
            // A single token has no gaps, so it counts at one step only.
            const int64_t position =
                n < shortest || (n == 1 && step > 1) ? Tree::kNone : tree->position_of(node);
            if (position != Tree::kNone) {
              float& score = scores[columns[position]];
              score = (mode == kIdf ? 0 : score) + (weights != nullptr ? weights[position] : 1);
            }
            node = n < longest && next < length ? tree->child_of(node, numbers[next]) : Tree::kNone;
          }
        }
      }
    }
  });
}

void vectorize_ngrams(KernelCall& k) {
  k.input().dtype() == DType::kString ? count_ngrams<std::string_view>(k, k.get_strings("pool_strings"))
                                      : count_ngrams<int64_t>(k, k.get_ints("pool_int64s"));
}

}  // namespace

void add_tf_idf(Registry& registry) {
  Op vectorizer = Op("TfIdfVectorizer").since(9).infer(infer_tf_idf).reference(vectorize_ngrams);
  for (const char* name :
       {"mode", "min_gram_length", "max_gram_length", "max_skip_count", "ngram_counts", "ngram_indexes"}) {
    vectorizer.required(name);
  }
  registry.add(vectorizer.optional("pool_int64s").optional("pool_strings").optional("weights"));
}

}  // namespace tensorgraft
