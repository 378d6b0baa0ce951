// Chosen rows of a block times a packed matrix, on Eigen's SIMD packets.
//
// Eigen's own product packs both operands on every call, and keeps half as many sums in registers
// under AVX-512. bench/test_core.py times the two side by side.
#pragma once

#include "panels.hpp"

namespace pyklr {

// A tile's sums must all stay in registers.
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int tile_rows = 8;
#else
constexpr int tile_rows = 4;
#endif

// Short runs keep a panel in the first-level cache, and the rounding error of each sum small.
constexpr Index short_run = 128;
// Where neither matters, each run that is spared saves a pass over the output.
constexpr Index long_run = 1024;
constexpr Index rows_per_pass = 192;
constexpr Index prefetch_bytes = 3072;
constexpr Index cached_bytes = 768 * 1024;

// What becomes of a product: it replaces the output, or is added to it or taken from it.
enum class Into { replace = 0, add = 1, subtract = -1 };

// One run of one panel, and where its sums go.
template <typename T>
struct Run {
    const T* panel;
    Index start;
    Index length;
    Index used;
    Index out_stride;
    Into into;
};

template <int Height, int Packets, typename Left, typename T>
EIGEN_DONT_INLINE void multiply_tile(const Left& rows, Index first, const Run<T>& run, T* out) {
    using namespace Eigen::internal;
    constexpr Index line = 64 / sizeof(T);
    const bool replace = run.into == Into::replace;
    const T* row[Height];
    Packet<T> sum[Height][Packets];
    out += first * run.out_stride;
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
        row[r] = rows[first + r] + run.start * Left::step;
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) sum[r][p] = pset1<Packet<T>>(T(0));
    }
    const T* panel = run.panel;
    for (Index i = 0; i < run.length * Left::step; i += Left::step, panel += Packets * lanes<T>) {
#pragma GCC unroll 3
        for (Index ahead = 0; ahead < Packets * lanes<T>; ahead += line) {
            prefetch(panel + ahead + prefetch_bytes / Index(sizeof(T)));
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
    const Index used = run.used, stride = run.out_stride;
    const T sign = T(int(run.into));
    const Packet<T> signs = pset1<Packet<T>>(sign);
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
        for (int p = 0; p < Packets; ++p) {
            T* to = out + r * stride + p * lanes<T>;
            if (p + 1 < Packets || used == Packets * lanes<T>) {
                pstoreu(to, replace ? sum[r][p] : pmadd(signs, sum[r][p], ploadu<Packet<T>>(to)));
            } else {
                T edge[lanes<T>];
                pstoreu(edge, sum[r][p]);
                const Index left = std::min(used - p * lanes<T>, lanes<T>);
                for (Index i = 0; i < left; ++i) to[i] = replace ? edge[i] : to[i] + sign * edge[i];
            }
        }
    }
}

template <int Packets, int Height = tile_rows, typename Left, typename T>
void multiply_run(const Left& rows, const Run<T>& run, T* out, Index first = 0) {
    for (; first + Height <= rows.count; first += Height) {
        multiply_tile<Height, Packets>(rows, first, run, out);
    }
    if constexpr (Height > 1) multiply_run<Packets, Height / 2>(rows, run, out, first);
}

// rows × matrix goes `into` out, which is row-major. A row's result never depends on the others.
template <typename T>
void multiply(const Rows<T>& rows, const Panels<T>& matrix, T* out, Index out_stride,
              Into into = Into::replace, Index run_length = short_run) {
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
                    const Run<T> run{matrix.panel(column) + start * width,
                                     start,
                                     std::min(run_length, matrix.depth - start),
                                     used,
                                     out_stride,
                                     start && into == Into::replace ? Into::add : into};
                    T* to = out + first * out_stride + column;
                    switch (width / lanes<T>) {
                        case 1:
                            multiply_run<1>(part, run, to);
                            break;
                        case 2:
                            multiply_run<2>(part, run, to);
                            break;
                        default:
                            multiply_run<3>(part, run, to);
                    }
                }
            }
        }
    }
}

}  // namespace pyklr
