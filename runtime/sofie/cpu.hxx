// All that the cpu back end's generated code uses.
#pragma once

#include "sofie/cpu/map.hxx"
#include "sofie/cpu/product/matmul.hxx"
#include "sofie/cpu/session.hxx"
