// Quantiles of small images.
#pragma once

#include "planes.hpp"

namespace pyklr {

// The value that `rank` others lie below, in a plane of values from 0 to `peak` whose padding is
// zeros. Each guess is one count over all of them, which SIMD does far faster than any partition.
inline float ranked_value(const Plane& plane, Index rank, float peak) {
    using namespace Eigen::internal;
    const float* values = plane.data;
    const Index size = plane.size();
    rank += size - plane.rows * plane.columns;
    float low = 0, high = std::nextafter(peak, INFINITY), guess = span(values, size).mean();
    Index below_low = 0, below_high = size;
    const auto narrow_to_values = [&] {
        const Floats lows = pset1<Floats>(low), highs = pset1<Floats>(high);
        Floats least = highs, most = lows;
        for (Index i = 0; i < size; i += n_lanes) {
            const Floats some = pload<Floats>(values + i);
            least = pmin(least, pselect(pcmp_lt(some, lows), highs, some));
            most = pmax(most, pand(pcmp_lt(some, highs), some));
        }
        low = predux_min(least), high = std::nextafter(predux_max(most), INFINITY);
    };
    for (int round = 0; below_low < rank && rank + 1 < below_high; ++round) {
        if (round % 6 == 5 || !(low < guess && guess < high)) guess = low + (high - low) / 2;
        if (!(low < guess && guess < high)) break;
        int below = 0;
        for (Index i = 0; i < size; ++i) below += values[i] < guess;
        const bool is_stuck = below == below_low || below == below_high;
        (below > rank ? high : low) = guess;
        (below > rank ? below_high : below_low) = below;
        if (is_stuck) narrow_to_values();  // as it will be among the ties of whole numbers
        const float share = (float(rank - below_low) + 0.5f) / float(below_high - below_low);
        // A target's long bright tail would make the first steps of interpolation far too long.
        guess = std::min(low + (high - low) * share, low > 0 ? 1.25f * low : high);
    }
    narrow_to_values();
    return below_low == rank ? low : std::nextafter(high, 0.f);
}

inline float median(const Plane& plane) {
    const float peak = span(plane.data, plane.size()).maxCoeff();
    return ranked_value(plane, plane.rows * plane.columns / 2, peak);
}

}  // namespace pyklr
