// Chosen rows of a block times a packed matrix, on Eigen's SIMD packets.
//
// Eigen's own product packs both operands on every call. Here one operand never changes and the
// other is often a few scattered rows, so that packing would cost more than the arithmetic.
#pragma once

#include "panels.hpp"

namespace pyklr {

// Rows of a row-major block: all of them in order, or those that `chosen` lists.
template <typename T>
struct Rows {
    const T* data;
    Index stride;
    Index count;
    const Index* chosen;

    const T* operator[](Index i) const { return data + (chosen ? chosen[i] : i) * stride; }
    Rows part(Index first, Index most) const {
        const Index left = std::min(most, count - first);
        return chosen ? Rows{data, stride, left, chosen + first}
                      : Rows{data + first * stride, stride, left, nullptr};
    }
};

// A tile's sums must all stay in registers.
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int tile_rows = 8;
#else
constexpr int tile_rows = 4;
#endif

// Short runs keep a panel in the first-level cache, and the rounding error of each sum small.
constexpr Index run_length = 128;
constexpr Index rows_per_pass = 192;
constexpr Index prefetch_bytes = 3072;
constexpr Index cached_bytes = 768 * 1024;

// One run of one panel, and where its sums go.
template <typename T>
struct Run {
    const T* panel;
    Index start;
    Index length;
    Index used;
    Index out_stride;
};

template <int Height, int Packets, typename T>
EIGEN_DONT_INLINE void multiply_tile(const Rows<T>& rows, Index first, const Run<T>& run, T* out) {
    using namespace Eigen::internal;
    const T* row[Height];
    Packet<T> sum[Height][Packets];
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
        row[r] = rows[first + r] + run.start;
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) sum[r][p] = pset1<Packet<T>>(T(0));
    }
    const T* panel = run.panel;
    for (Index i = 0; i < run.length; ++i, panel += Packets * lanes<T>) {
#pragma GCC unroll 3
        for (Index line = 0; line < Packets * lanes<T>; line += 64 / Index(sizeof(T))) {
            prefetch(panel + line + prefetch_bytes / Index(sizeof(T)));
        }
#pragma GCC unroll 8
        for (int r = 0; r < Height; ++r) {
            const Packet<T> factor = pset1<Packet<T>>(row[r][i]);
#pragma GCC unroll 3
            for (int p = 0; p < Packets; ++p) {
                sum[r][p] = pmadd(factor, pload<Packet<T>>(panel + p * lanes<T>), sum[r][p]);
            }
        }
    }
    const bool adding = run.start > 0;
    const Index used = run.used;
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) {
            T* to = out + (first + r) * run.out_stride + p * lanes<T>;
            if (p + 1 < Packets || used == Packets * lanes<T>) {
                pstoreu(to, adding ? padd(sum[r][p], ploadu<Packet<T>>(to)) : sum[r][p]);
            } else {
                T edge[lanes<T>];
                pstoreu(edge, sum[r][p]);
                const Index left = std::min(used - p * lanes<T>, lanes<T>);
                for (Index i = 0; i < left; ++i) to[i] = adding ? to[i] + edge[i] : edge[i];
            }
        }
    }
}

template <int Packets, int Height = tile_rows, typename T>
void multiply_run(const Rows<T>& rows, const Run<T>& run, T* out, Index first = 0) {
    for (; first + Height <= rows.count; first += Height) {
        multiply_tile<Height, Packets>(rows, first, run, out);
    }
    if constexpr (Height > 1) multiply_run<Packets, Height / 2>(rows, run, out, first);
}

// out, row-major and contiguous, becomes rows × matrix. A row's result never depends on the others.
template <typename T>
void multiply(const Rows<T>& rows, const Panels<T>& matrix, T* out) {
    // A matrix that stays in cache lets each row stream past once, from end to end.
    const bool cached = matrix.size() * Index(sizeof(T)) <= cached_bytes;
    const Index step = cached ? tile_rows : rows_per_pass;
    // A few rows wait on memory alone, so they take the panels in the order that they lie in.
    const Index group = (rows.count <= 4 * tile_rows ? 1 : 8) * matrix.full_width;
    for (Index first = 0; first < rows.count; first += step) {
        const Rows<T> part = rows.part(first, step);
        for (Index left = 0; left < matrix.columns; left += group) {
            const Index right = std::min(left + group, matrix.columns);
            for (Index start = 0; start < matrix.depth; start += run_length) {
                for (Index column = left; column < right; column += matrix.full_width) {
                    const Index used = matrix.used(column);
                    const Index width = matrix.padded(used);
                    const Run<T> run{matrix.panel(column) + start * width, start,
                                     std::min(run_length, matrix.depth - start), used,
                                     matrix.columns};
                    T* to = out + first * matrix.columns + column;
                    switch (width / lanes<T>) {
                        case 1: multiply_run<1>(part, run, to); break;
                        case 2: multiply_run<2>(part, run, to); break;
                        default: multiply_run<3>(part, run, to);
                    }
                }
            }
        }
    }
}

}  // namespace pyklr
