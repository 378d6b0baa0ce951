// Small float images, and their products with matrices that are zero outside a band. Blurring,
// moving and shrinking an image are two such products, one for each axis.
#pragma once

#include <vector>

#include "lookahead.hpp"
#include "multiply.hpp"
#include "parts.hpp"

// bench/stages.cpp defines this, to time each stage of the pass.
#ifndef PYKLR_STAGE_DONE
#define PYKLR_STAGE_DONE(name)
#endif

namespace pyklr {

using Floats = Packet<float>;
constexpr Index n_lanes = lanes<float>;
constexpr Index largest_side = 1024;

inline Index whole_packets(Index count) { return Panels<float>::padded(count); }

inline Strided<double> view_of(const Part& part) {
    return {part.values.data(), part.rows, part.columns, part.columns, 1};
}

// Rows are read and written in whole packets, so a packet's worth of memory follows the last one.
struct Plane {
    float* data;
    Index rows, columns, stride;

    float* operator[](Index row) const { return data + row * stride; }
    Index size() const { return rows * stride; }
    // One of some planes of this height that stand one above another.
    Plane storey(Index number, Index height) const {
        return {data + number * height * stride, height, columns, stride};
    }
};

// Memory that a thread keeps for one use, so that no chip waits for the allocator.
class Room {
public:
    Plane plane(Index rows, Index columns) {
        const Index stride = whole_packets(columns);
        return {memory.at_least(rows * stride + 2 * n_lanes), rows, columns, stride};
    }

private:
    Buffer<float> memory;
};

struct Range {
    Index first, end;
};

// Each row of `weights` is the mix of an axis's values that gives one new value.
struct Band {
    const float* weights;
    Index stride;
    const Range* ranges;  // of the weights that count in each row
    Index count;

    Range reach(Index first, Index most) const {
        Range all = ranges[first];
        for (Index i = first + 1; i < std::min(first + most, count); ++i) {
            all = {std::min(all.first, ranges[i].first), std::max(all.end, ranges[i].end)};
        }
        return all;
    }
};

// Weights this far below their row's largest change a sum by less than its rounding does.
constexpr double negligible_weight = 0x1p-21;

// One tile of left × right, summed over a range of the inner index.
template <int Height, int Packets>
EIGEN_ALWAYS_INLINE void band_tile(const float* left, Index left_stride, const float* right,
                                   Index right_stride, Range inner, float* out, Index out_stride) {
    using namespace Eigen::internal;
    Floats sum[Height][Packets], factors[Height];
#pragma GCC unroll 10
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) sum[r][p] = pset1<Floats>(0);
    }
    for (Index i = inner.first; i < inner.end; ++i) {
#pragma GCC unroll 10
        for (int r = 0; r < Height; ++r) {
            factors[r] = pset1<Floats>(left[r * left_stride + i]);
        }
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) {
            const Floats values = ploadu<Floats>(right + i * right_stride + p * n_lanes);
#pragma GCC unroll 10
            for (int r = 0; r < Height; ++r) sum[r][p] = pmadd(factors[r], values, sum[r][p]);
        }
    }
#pragma GCC unroll 10
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) pstoreu(out + r * out_stride + p * n_lanes, sum[r][p]);
    }
}

// Calls use(size, first) on runs of at most `Most` that cover a count, and are as even as can be.
template <int Most, typename Use>
EIGEN_ALWAYS_INLINE void in_even_runs(Index count, const Use& use, Index first = 0) {
    while (count > 0 && count > (Most - 1) * ((count + Most - 1) / Most)) {
        use(std::integral_constant<int, Most>(), first);
        first += Most, count -= Most;
    }
    if constexpr (Most > 1) in_even_runs<Most - 1>(count, use, first);
}

// Mixes the rows of an image. Low tiles waste the least where the band is narrow and steep.
inline void mix_rows(const Band& band, const Plane& image, const Plane& out) {
    Image& next = Lookahead::left();
    in_even_runs<(tile_rows > 4 ? 4 : 3)>(band.count, [&](auto height, Index row) {
        const Range inner = band.reach(row, height);
        in_even_runs<3>(whole_packets(image.columns) / n_lanes, [&](auto packets, Index first) {
            Lookahead::fetch_a_row(next);
            band_tile<decltype(height)::value, packets>(
                band.weights + row * band.stride, band.stride, image.data + first * n_lanes,
                image.stride, inner, out[row] + first * n_lanes, out.stride);
        });
    });
}

// Mixes the columns. `weights` is the band transposed, and its padding gives that of `out`. The
// rows of `out` may touch, since what spills from one into the next is overwritten afterwards.
inline void mix_columns(const Band& band, const Plane& weights, const Plane& image,
                        const Plane& out) {
    Image& next = Lookahead::left();
    for (Index column = whole_packets(band.count); (column -= n_lanes) >= 0;) {
        const Range inner = band.reach(column, n_lanes);
        in_even_runs<10>(image.rows, [&](auto height, Index row) {
            Lookahead::fetch_a_row(next);
            band_tile<height, 1>(image[row], image.stride, weights.data + column, weights.stride,
                                 inner, out[row] + column, out.stride);
        });
    }
}

}  // namespace pyklr
