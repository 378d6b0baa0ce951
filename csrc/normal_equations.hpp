// The normal equations of a fit with atoms. K holds the samples' kernel values against the atoms,
// and Y their classes, one-hot. Products have the precision of K, and their sums are doubles.
#pragma once

#include "cholesky.hpp"
#include "vectors.hpp"

namespace pyklr {

// Adds KᵀK to the lower triangle of `system`, and of any `twin`, and KᵀY to `targets`.
template <typename T, typename Source>
void add_normal_equations(const Vectors<T>& atoms, const Strided<Source>& X, const Index* labels,
                          Dense system, Dense targets, const Team& team, Dense* twin = nullptr) {
    constexpr Index most = sizeof(T) == 4 ? 576 : 288, width = Panels<T>::full_width;
    const Index m = atoms.size();
    const StripOf<T> memory(most, m);
    std::vector<Buffer<T>> scratch(team.threads);
    for (Index first = 0; first < X.rows; first += most) {
        const Strided<Source> samples = X.part(first, most);
        const Panels<T> strip = memory.with_depth(samples.rows);
        team.each_range(samples.rows, rows_in_cache, [&](Index top, Index count, int seat) {
            using Values = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
            auto k =
                Values::Map(scratch[seat].at_least(count * strip.columns), count, strip.columns);
            atoms.values(samples.part(top, count), m, k.data(), strip.columns);
            k.rightCols(strip.columns - m).setZero();
            for (Index column = 0; column < m; column += width) {
                panel_of(strip, column).middleRows(top, count) =
                    k.template middleCols<width>(column);
            }
        });
        team.each_range(m, width, [&](Index column, Index used, int) {
            const auto panel = panel_of(strip, column);
            for (Index i = 0; i < samples.rows; ++i) {
                targets.col(labels[first + i]).segment(column, used) +=
                    panel.row(i).head(used).template cast<double>();
            }
        });
        rank_update(system, strip, Into::add, team, twin);
    }
}

}  // namespace pyklr
