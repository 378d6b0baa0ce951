// The core's one pass, as each instruction set's build offers it to the rest of the library.
#pragma once

#include <functional>

#include "../image.hpp"
#include "../parts.hpp"

namespace pyklr {

using Engine = std::function<void(const Chips& chips, int threads, const UseVerdict& use)>;

namespace avx512 {
Engine make_engine(const Parts& parts);
}
namespace avx2 {
Engine make_engine(const Parts& parts);
}
namespace baseline {
Engine make_engine(const Parts& parts);
}

}  // namespace pyklr
