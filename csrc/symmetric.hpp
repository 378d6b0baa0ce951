// Symmetric matrices of doubles, worked on in their lower triangle, tile by tile on all threads.
#pragma once

#include "multiply.hpp"
#include "pool.hpp"

namespace pyklr {

constexpr Index panel_width = Panels<double>::full_width;

// A matrix W of few rows, packed in panels that are all of the full width.
template <typename T>
class StripOf : public Packed<T> {
public:
    static constexpr Index width = Panels<T>::full_width;

    StripOf(Index depth, Index columns) : Packed<T>(depth, (columns + width - 1) / width * width) {}

    // The first `depth` rows' worth of this memory, for a shallower W.
    Panels<T> with_depth(Index depth) const { return {this->data, depth, this->columns}; }
};
using Strip = StripOf<double>;

// One panel of a strip, as a matrix.
template <typename T>
auto panel_of(const Panels<T>& strip, Index column) {
    using Panel = Eigen::Matrix<T, Eigen::Dynamic, Panels<T>::full_width, Eigen::RowMajor>;
    return Panel::Map(strip.panel(column), strip.depth, strip.full_width);
}

// Columns of a strip as the rows of a product, so that WᵀW needs W packed only once.
template <typename T>
struct Columns {
    static constexpr Index step = Panels<T>::full_width;

    const Panels<T>& strip;
    Index first;
    Index count;

    const T* operator[](Index i) const {
        const Index column = first + i, within = column % step;
        return strip.panel(column - within) + within;
    }
};

// One tile of WᵀW. Floats are summed in short runs, so that it is nearly as exact as they are.
template <typename T>
auto tile_of(const Columns<T>& rows, Index column) {
    constexpr Index width = Panels<T>::full_width;
    const Index depth = rows.strip.depth, length = sizeof(T) == 4 ? 96 : depth;
    Eigen::Matrix<double, tile_rows, width, Eigen::RowMajor> sum;
    Eigen::Matrix<T, tile_rows, width, Eigen::RowMajor> part;
    sum.setZero(), part.setZero();
    for (Index start = 0; start < depth; start += length) {
        const Run<T> run{rows.strip.panel(column) + start * width,
                         start,
                         std::min(length, depth - start),
                         width,
                         width,
                         Into::replace};
        multiply_run<packets_per_panel>(rows, run, part.data());
        for (Index i = 0; i < sum.size(); ++i) sum.data()[i] += part.data()[i];
    }
    return sum;
}

// WᵀW goes `into` the lower triangle, and that of a `twin` if there is one. Entries just above the
// diagonal become meaningless.
template <typename T>
void rank_update(Dense matrix, const Panels<T>& strip, Into into, const Team& team,
                 Dense* twin = nullptr) {
    constexpr Index step = Panels<T>::full_width;
    const Index n = matrix.rows(), stride = matrix.outerStride();
    // A tile's columns of W stay in the second-level cache while its rows pass them.
    const Index width = std::max<Index>(384 * 1024 / Index(sizeof(T)) / strip.depth / 48, 1) * 48;
    const Index height = n > 4096 ? 768 : 192;
    std::vector<std::pair<Index, Index>> corners;
    for (Index left = 0; left < n; left += width) {
        for (Index top = left; top < n; top += height) corners.emplace_back(top, left);
    }
    team.each(Index(corners.size()), [&](Index task, int) {
        const auto [top, left] = corners[task];
        for (Index row = top; row < std::min(top + height, n); row += tile_rows) {
            const Columns<T> rows{strip, row, std::min<Index>(tile_rows, n - row)};
            const Index right = std::min(left + width, row + rows.count);
            for (Index column = left; column < right; column += step) {
                const Index used = std::min(step, n - column);
                double* out = &matrix(row, column);
                for (Index r = 0; r < rows.count; ++r) {
                    for (Index ahead = 0; ahead < used + 7; ahead += 8) {
                        Eigen::internal::prefetch(out + r * stride + ahead);
                        if (twin) Eigen::internal::prefetch(&(*twin)(row + r, column) + ahead);
                    }
                }
                if constexpr (std::is_same_v<T, double>) {
                    if (used == step && !twin) {
                        const Run<double> run{
                            strip.panel(column), 0, strip.depth, used, stride, into};
                        multiply_run<packets_per_panel>(rows, run, out);
                        continue;
                    }
                }
                const auto tile = tile_of(rows, column);
                const auto change = double(int(into)) * tile.topLeftCorner(rows.count, used);
                matrix.block(row, column, rows.count, used) += change;
                if (twin) twin->block(row, column, rows.count, used) += change;
            }
        }
    });
}

// Multiplies the lower triangle by `factor`, and copies it to the upper one.
inline void mirror(Dense matrix, double factor, const Team& team) {
    constexpr Index side = 32;
    const Index n = matrix.rows();
    team.each_range(n, 4 * side, [&](Index left, Index width, int) {
        for (Index top = left; top < n; top += side) {
            const Index bottom = std::min(top + side, n);
            for (Index column = left; column < std::min(left + width, bottom); ++column) {
                for (Index row = std::max(top, column); row < bottom; ++row) {
                    matrix(column, row) = matrix(row, column) *= factor;
                }
            }
        }
    });
}

}  // namespace pyklr
