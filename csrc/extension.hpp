// A = (Φ + λI)⁻¹ for more samples, from that of fewer, in O(n²) a new sample.
//
// With V = A·Φ[kept, new] and the Schur complement LLᵀ = Φ[new, new] + λI − Φ[new, kept]·V, the new
// inverse is the old one padded with zeros, plus ZZᵀ for Z = (V, −I)·L⁻ᵀ.
#pragma once

#include "cholesky.hpp"

namespace pyklr {

// Where the old samples, in their order, and the new ones stand in the larger set.
struct Places {
    std::vector<Index> kept, added;
};

// Fills `factor` with Z, given V and k = Φ[new, :]. False if the complement is not definite.
inline bool extension_factor(const Dense& solved, const Places& places, const Dense& k, double lam,
                             Dense factor, const Team& team) {
    const Index n = solved.rows(), m = k.rows();
    const RowMajor across = k(Eigen::all, places.kept);
    RowMajor complement = k(Eigen::all, places.added);
    const Packed<double> packed(Strided<double>{solved.data(), n, m, solved.outerStride(), 1});
    team.each_range(m, rows_per_pass, [&](Index first, Index count, int) {
        const Rows<double> rows{&across(first, 0), n, count};
        multiply(rows, packed, &complement(first, 0), m, Into::subtract);
    });
    complement.diagonal().array() += lam;
    if (!factorize(complement, team)) return false;

    factor(places.kept, Eigen::all) = solved;
    factor(places.added, Eigen::all) = -RowMajor::Identity(m, m);
    const Dense lower = complement;
    const Strip strip(m, factor.rows());
    team.each_range(factor.rows(), panel_width, [&](Index first, Index used, int) {
        auto panel = panel_of(strip, first);
        panel.leftCols(used) = factor.middleRows(first, used).transpose();
        panel.rightCols(panel_width - used).setZero();
        solve_panel(lower, panel.data());
        factor.middleRows(first, used) = panel.leftCols(used).transpose();
    });
    return true;
}

// Fills `extended` with the padded inverse plus ZZᵀ. It is symmetric to the last bit.
inline void extend(const Rows<double>& inverse, const Places& places, const Dense& factor,
                   Dense extended, const Team& team) {
    const Index n = factor.rows(), m = factor.cols();
    const Packed<double> transposed(Strided<double>{factor.data(), m, n, 1, factor.outerStride()});
    std::vector<Index> old_row(n, -1), breaks{0};
    for (Index i = 0; i < inverse.count; ++i) {
        old_row[places.kept[i]] = i;
        if (i && places.kept[i] != places.kept[i - 1] + 1) breaks.push_back(i);
    }
    breaks.push_back(inverse.count);
    team.each_range(n, rows_per_pass, [&](Index first, Index count, int) {
        for (Index top = first; top < first + count; top += tile_rows) {
            const Index height = std::min<Index>(tile_rows, first + count - top);
            multiply(Rows<double>{&factor(top, 0), factor.outerStride(), height}, transposed,
                     &extended(top, 0), extended.outerStride());
            for (Index row = top; row < top + height; ++row) {
                for (std::size_t run = 1; old_row[row] >= 0 && run < breaks.size(); ++run) {
                    const Index start = breaks[run - 1], length = breaks[run] - start;
                    span(&extended(row, places.kept[start]), length) +=
                        span(inverse[old_row[row]] + start, length);
                }
            }
        }
    });
}

}  // namespace pyklr
