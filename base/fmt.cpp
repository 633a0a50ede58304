// Debian has no archive of fmt, so a static build compiles its non-template code here, once, as asio.cpp does Asio's.
#ifndef FMT_SHARED
#include <fmt/format-inl.h>

// <fmt/format.h> declares these extern.
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
#endif
