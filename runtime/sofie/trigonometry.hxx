// Circular and hyperbolic functions: the C library's in double precision, rounded to float.
#pragma once

#include "math.hxx"

namespace sofie_runtime {
namespace {

#define SOFIE_LANE_BY_LANE(name)                                                                              \
  template <class V>                                                                                          \
  SOFIE_INLINE inline V name(const V& x) {                                                                    \
    V result = x;                                                                                             \
    for (size_t i = 0; i < V::width; ++i) result.lanes[i] = static_cast<float>(__builtin_##name(x.lanes[i])); \
    return result;                                                                                            \
  }

SOFIE_LANE_BY_LANE(sin)
SOFIE_LANE_BY_LANE(cos)
SOFIE_LANE_BY_LANE(tan)
SOFIE_LANE_BY_LANE(asin)
SOFIE_LANE_BY_LANE(acos)
SOFIE_LANE_BY_LANE(atan)
SOFIE_LANE_BY_LANE(sinh)
SOFIE_LANE_BY_LANE(cosh)
SOFIE_LANE_BY_LANE(asinh)
SOFIE_LANE_BY_LANE(acosh)
SOFIE_LANE_BY_LANE(atanh)

#undef SOFIE_LANE_BY_LANE

}  // namespace
}  // namespace sofie_runtime
