// Symmetric matrices of doubles, worked on in their lower triangle, tile by tile on all threads.
#pragma once

#include "multiply.hpp"
#include "pool.hpp"

namespace pyklr {

constexpr Index panel_width = Panels<double>::full_width;

// A matrix W of few rows, packed in panels that are all of the full width.
class Strip : public Packed<double> {
public:
    Strip(Index depth, Index columns)
        : Packed(depth, (columns + panel_width - 1) / panel_width * panel_width) {}

    // The first `depth` rows' worth of this memory, for a shallower W.
    Panels<double> with_depth(Index depth) const { return {data, depth, columns}; }
};

// Columns of a strip as the rows of a product, so that WᵀW needs W packed only once.
struct Columns {
    static constexpr Index step = panel_width;

    const Panels<double>& strip;
    Index first;
    Index count;

    const double* operator[](Index i) const {
        const Index column = first + i, within = column % panel_width;
        return strip.panel(column - within) + within;
    }
};

// WᵀW goes `into` the lower triangle, and that of a `twin` if there is one. Entries just above the
// diagonal become meaningless.
inline void rank_update(Dense matrix, const Panels<double>& strip, Into into, const Team& team,
                        Dense* twin = nullptr) {
    const Index n = matrix.rows(), stride = matrix.outerStride();
    // A tile's columns of W stay in the second-level cache while its rows pass them.
    const Index width = std::max<Index>(384 * 1024 / 8 / strip.depth / 48, 1) * 48;
    const Index height = n > 4096 ? 768 : 192;
    std::vector<std::pair<Index, Index>> corners;
    for (Index left = 0; left < n; left += width) {
        for (Index top = left; top < n; top += height) corners.emplace_back(top, left);
    }
    team.each(Index(corners.size()), [&](Index task, int) {
        const auto [top, left] = corners[task];
        for (Index row = top; row < std::min(top + height, n); row += tile_rows) {
            const Columns rows{strip, row, std::min<Index>(tile_rows, n - row)};
            const Index right = std::min(left + width, row + rows.count);
            for (Index column = left; column < right; column += panel_width) {
                const Index used = std::min(panel_width, n - column);
                Run<double> run{strip.panel(column), 0, strip.depth, used, stride, into};
                double* out = &matrix(row, column);
                for (Index r = 0; r < rows.count; ++r) {
                    for (Index ahead = 0; ahead < used + 7; ahead += 8) {
                        Eigen::internal::prefetch(out + r * stride + ahead);
                        if (twin) Eigen::internal::prefetch(&(*twin)(row + r, column) + ahead);
                    }
                }
                if (used == panel_width && !twin) {
                    multiply_run<packets_per_panel>(rows, run, out);
                } else {
                    Eigen::Matrix<double, tile_rows, panel_width, Eigen::RowMajor> edge;
                    run.used = run.out_stride = panel_width, run.into = Into::replace;
                    multiply_run<packets_per_panel>(rows, run, edge.data());
                    const auto change = double(int(into)) * edge.topLeftCorner(rows.count, used);
                    matrix.block(row, column, rows.count, used) += change;
                    if (twin) twin->block(row, column, rows.count, used) += change;
                }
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
