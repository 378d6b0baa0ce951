// What every recipe is to the pass.
#pragma once

#include "planes.hpp"
#include "rowwise.hpp"

namespace pyklr {

// A row of zeros stays so.
inline void to_length(float* row, Index size, float length) {
    if (const float squared = dot(row, row, size); squared > 0) {
        span(row, size) *= length / std::sqrt(squared);
    }
}

class Recipe {
public:
    const Index side;        // of the crops that it takes
    const bool takes_roots;  // of the magnitudes

    Recipe(const Parts& parts, bool takes_roots)
        : side(parts.count("side", 3, largest_side)), takes_roots(takes_roots) {}
    virtual ~Recipe() = default;

    virtual Index n_features() const = 0;
    // It may spoil the crop, whose padding is zeros, and a packet's worth of memory after `out`.
    virtual void features(const Plane& crop, float* out) const = 0;
};

}  // namespace pyklr
