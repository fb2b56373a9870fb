#pragma once

#include <string>

#include "tensorgraft/generate.h"

namespace tensorgraft {

void check_count(const char* name, int64_t value, int64_t least, int64_t most);
void check_tokens(const std::string& what, const Tokens& tokens, int64_t vocabulary_size);
void check_options(const GenerateOptions& options, int64_t vocabulary_size);

}  // namespace tensorgraft
