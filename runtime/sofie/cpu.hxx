// All that the cpu back end's generated code uses.
#pragma once

#include "dense.hxx"
#include "map.hxx"
#include "matmul.hxx"
#include "session.hxx"
