// The compiled part of {fmt}. Having it here frees users from a shared libfmt, and every other file from
// the cost of the header-only mode.
#include <fmt/format-inl.h>

// The header declares these as instantiated elsewhere.
FMT_BEGIN_NAMESPACE
namespace detail {

template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);

}  // namespace detail
FMT_END_NAMESPACE
