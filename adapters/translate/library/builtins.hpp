// The whole library. Each target includes it after its definitions for target.hpp.
#pragma once

#include "adapters/translate/library/atomics.hpp"
#include "adapters/translate/library/conversions.hpp"
#include "adapters/translate/library/geometry.hpp"
#include "adapters/translate/library/groups.hpp"
#include "adapters/translate/library/integers.hpp"
#include "adapters/translate/library/libc.hpp"
#include "adapters/translate/library/math.hpp"
#include "adapters/translate/library/work_items.hpp"
