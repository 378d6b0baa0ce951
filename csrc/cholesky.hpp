// The Cholesky factorization and inverse of a positive definite matrix, in place.
//
// Both take the matrix a block of pivots at a time. Eigen factorizes the pivots' own corner as LLᵀ.
// The pivots' rows P then become W = L⁻¹P, and WᵀW is taken from the rest. Only the lower triangle
// is read.
#pragma once

#include <Eigen/Cholesky>

#include "symmetric.hpp"

namespace pyklr {

// Deeper strips pass over a large matrix less often, but solving with L is extra work.
inline Index pivots_at_once(Index n) { return n > 8192 ? 192 : n > 1024 ? 144 : 48; }

// Overwrites the lower triangle with L. False if the corner is not positive definite.
inline bool factorize_corner(Dense corner) {
    const FlushDenormals flushed;
    return Eigen::LLT<Dense>(corner).info() == Eigen::Success && corner.diagonal().allFinite();
}

// Multiplies one panel by L⁻¹.
inline void solve_panel(const Dense& lower, double* panel) {
    using Row = Eigen::Array<double, panel_width, 1>;
    const Index depth = lower.rows();
    for (Index top = 0; top < depth; top += tile_rows) {
        const Rows<double> rows{&lower(top, 0), lower.outerStride(),
                                std::min<Index>(tile_rows, depth - top)};
        const Run<double> solved{panel, 0, top, panel_width, panel_width, Into::subtract};
        multiply_run<packets_per_panel>(rows, solved, panel + top * panel_width);
        for (Index row = top; row < top + rows.count; ++row) {
            Row sum = Row::Map(panel + row * panel_width);
            for (Index j = top; j < row; ++j)
                sum -= lower(row, j) * Row::Map(panel + j * panel_width);
            Row::Map(panel + row * panel_width) = sum * (1 / lower(row, row));
        }
    }
}

// Overwrites the lower triangle with L. False if the matrix is not positive definite.
inline bool factorize(Dense matrix, const Team& team) {
    const Index n = matrix.rows(), most = pivots_at_once(n);
    const Strip strip(most, n);
    for (Index first = 0; first < n; first += most) {
        const Index count = std::min(most, n - first), rest = n - first - count;
        const Dense lower = matrix.block(first, first, count, count);
        if (!factorize_corner(matrix.block(first, first, count, count))) return false;
        if (!rest) break;
        team.each_range(rest, panel_width, [&](Index column, Index used, int) {
            auto panel = panel_of(strip, column);
            auto below = matrix.block(first + count + column, first, used, count);
            panel.leftCols(used) = below.transpose();
            panel.rightCols(panel_width - used).setZero();
            solve_panel(lower, panel.data());
            below = panel.leftCols(used).transpose();
        });
        rank_update(matrix.bottomRightCorner(rest, rest), strip, Into::subtract, team);
    }
    return true;
}

// Overwrites `targets` with the solution of matrix × solution = targets, and spoils the matrix.
inline bool solve(Dense matrix, Dense targets, const Team& team) {
    if (!factorize(matrix, team)) return false;
    team.each_range(targets.cols(), 48, [&](Index first, Index count, int) {
        Eigen::MatrixXd part = targets.middleCols(first, count);
        matrix.triangularView<Eigen::Lower>().solveInPlace(part);
        matrix.transpose().triangularView<Eigen::Upper>().solveInPlace(part);
        targets.middleCols(first, count) = part;
    });
    return true;
}

// Overwrites the whole matrix with its inverse. False if it is not positive definite.
//
// This is the factorization with two more things done in the same pass. W also spans the columns
// that are finished, and has −L⁻¹ in the pivots' own. The one update then extends L⁻¹ beside the
// pivots, and −L⁻ᵀL⁻¹ above them, so that at the end the matrix holds minus its inverse.
inline bool invert(Dense matrix, const Team& team) {
    const Index n = matrix.rows(), most = pivots_at_once(n);
    const Strip memory(most, n);
    for (Index first = 0; first < n; first += most) {
        const Index count = std::min(most, n - first);
        RowMajor corner = matrix.block(first, first, count, count).triangularView<Eigen::Lower>();
        if (!factorize_corner(corner)) return false;
        const Dense lower = corner;
        matrix.block(first, first, count, count).setZero();
        const Panels<double> strip = memory.with_depth(count);
        team.each_range(n, panel_width, [&](Index column, Index used, int) {
            auto panel = panel_of(strip, column);
            panel.rightCols(panel_width - used).setZero();
            if (column < first) {
                panel = matrix.block(first, column, count, used);
                matrix.block(first, column, count, used).setZero();
            } else if (column < first + count) {
                panel.setZero();
                panel.middleRows(column - first, used).diagonal().setConstant(-1);
            } else {
                panel.leftCols(used) = matrix.block(column, first, used, count).transpose();
                matrix.block(column, first, used, count).setZero();
            }
            solve_panel(lower, panel.data());
        });
        rank_update(matrix, strip, Into::subtract, team);
    }
    mirror(matrix, -1, team);
    return true;
}

}  // namespace pyklr
