// The block means and the CFAR test that pyklr/backends/imaging.py defines. Each sum runs in one
// fixed order, so a cell's value does not depend on the tile that it lies in.
#pragma once

#include <limits>

#include "planes.hpp"

namespace pyklr {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();
constexpr float lowest_pixel = -100;

// Part of a scene, in memory that is not ours to read beyond.
struct Tile {
    const float* data;
    Index rows, columns, stride;
    bool takes_roots;

    // Calls use(i, values) on each packet of part of a row. What is missing becomes NaN.
    template <typename Use>
    void each_packet(Index row, Index first, Index count, const Use& use) const {
        using namespace Eigen::internal;
        const auto read = [&](const float* from) {
            const Floats values = ploadu<Floats>(from), lit = pmax(values, pset1<Floats>(0));
            return pselect(pand(pcmp_lt(pset1<Floats>(lowest_pixel), values),
                                pcmp_lt(values, pset1<Floats>(INFINITY))),
                           takes_roots ? psqrt(lit) : values, pset1<Floats>(missing));
        };
        const float* from = data + row * stride + first;
        Index i = 0;
        for (; i + n_lanes <= count; i += n_lanes) use(i, read(from + i));
        if (i == count) return;
        float rest[n_lanes] = {};
        std::copy(from + i, from + count, rest);
        use(i, read(rest));
    }
};

inline void block_means(const Tile& tile, Index side, float* out) {
    using namespace Eigen::internal;
    thread_local Room room;
    const Plane totals = room.plane(2, tile.columns);
    float *sums = totals[0], *counts = totals[1];
    for (Index top = 0; top < tile.rows; top += side) {
        std::fill_n(totals.data, totals.size(), 0.f);
        for (Index row = top; row < std::min(top + side, tile.rows); ++row) {
            tile.each_packet(row, 0, tile.columns, [&](Index i, Floats values) {
                const Floats is_there = pcmp_eq(values, values);
                pstore(sums + i, padd(pload<Floats>(sums + i), pand(is_there, values)));
                pstore(counts + i,
                       padd(pload<Floats>(counts + i), pand(is_there, pset1<Floats>(1))));
            });
        }
        for (Index left = 0; left < tile.columns; left += side) {
            float sum = 0, count = 0;
            for (Index i = left; i < std::min(left + side, tile.columns); ++i) {
                sum += sums[i], count += counts[i];
            }
            *out++ = sum / count;
        }
    }
}

// The sides, in cells, of the three squares around a cell. All are odd.
struct Windows {
    Index target, guard, outer;
    float fewest_in_ring, least_spread, most_spread;
};

class Contrast {
public:
    Contrast(const Tile& cells, const Windows& windows)
        : cells(cells), windows(windows), rim(windows.outer / 2), line(cells.columns + 2 * rim) {}

    void write(float* means, float* sigmas) const {
        write_means(means);
        write_sigmas({means, cells.rows, cells.columns, cells.columns, false}, sigmas);
    }

private:
    // How many values there are, their sum, and that of their squares.
    struct Moments {
        Floats count, sum, squares;
    };

    void write_means(float* out) const {
        using namespace Eigen::internal;
        thread_local Room room;
        const Plane columns = cleared(room), kept = remembered(cells);
        for (Index row = 0; row < cells.rows; ++row) {
            remember(cells, row, kept);
            sum_down(kept, row, 0, windows.target / 2, columns, false);
            store_row(out + row * cells.columns, [&](Index i) {
                const Moments all = sum_across(columns, i, 0, windows.target / 2);
                return pdiv(all.sum, all.count);
            });
        }
    }

    // The ring is its two full-width bars and its two sides, so that no large sum is subtracted.
    void write_sigmas(const Tile& means, float* out) const {
        using namespace Eigen::internal;
        thread_local Room for_bars, for_sides;
        const Plane bars = cleared(for_bars), whole = cleared(for_sides), kept = remembered(means);
        const Index hole = windows.guard / 2;
        for (Index row = 0; row < cells.rows; ++row) {
            remember(means, row, kept);
            sum_down(kept, row, hole + 1, rim, bars, false);
            std::copy_n(bars.data, bars.size(), whole.data);
            sum_down(kept, row, 0, hole, whole, true);
            store_row(out + row * cells.columns, [&](Index i) {
                const Moments a = sum_across(bars, i, 0, hole),
                              b = sum_across(whole, i, hole + 1, rim);
                const Floats count = padd(a.count, b.count), mean = pdiv(padd(a.sum, b.sum), count);
                const Floats own = ploadu<Floats>(kept[row % kept.rows] + i);
                const Floats variance =
                    psub(pdiv(padd(a.squares, b.squares), count), pmul(mean, mean));
                const Floats least = pmul(own, pset1<Floats>(windows.least_spread));
                const Floats most = pmul(own, pset1<Floats>(windows.most_spread));
                const Floats held = pmin(pmax(variance, pmul(least, least)), pmul(most, most));
                const Floats sigma = pdiv(psub(own, mean), psqrt(held));
                return pand(
                    pand(pcmp_le(pset1<Floats>(windows.fewest_in_ring), count), pcmp_lt(mean, own)),
                    sigma);
            });
        }
    }

    // Three lines of moments, with a rim of zeros at each end.
    Plane cleared(Room& room) const {
        const Plane plane = room.plane(3, line + n_lanes);
        std::fill_n(plane.data, plane.size(), 0.f);
        return plane;
    }

    // The rows that one window spans, each at its number modulo their count.
    Plane remembered(const Tile& image) const {
        thread_local Room room;
        const Plane kept = room.plane(windows.outer, image.columns);
        for (Index row = -rim; row < 0; ++row) remember(image, row, kept);
        return kept;
    }

    void remember(const Tile& image, Index row, const Plane& kept) const {
        if ((row += rim) >= image.rows) return;
        float* to = kept[row % kept.rows];
        image.each_packet(row, 0, image.columns,
                          [=](Index i, Floats values) { Eigen::internal::pstore(to + i, values); });
        std::fill(to + image.columns, to + kept.stride, missing);
    }

    // Over the rows from `nearest` to `farthest` on both sides of this one.
    void sum_down(const Plane& kept, Index row, Index nearest, Index farthest, const Plane& out,
                  bool adds) const {
        using namespace Eigen::internal;
        thread_local std::vector<const float*> rows;
        rows.clear();
        for (Index at = std::max<Index>(row - farthest, 0);
             at <= std::min(row + farthest, cells.rows - 1); ++at) {
            if (std::abs(at - row) >= nearest) rows.push_back(kept[at % kept.rows]);
        }
        for (Index i = 0; i < cells.columns; i += n_lanes) {
            const auto start = [&](Index k) {
                return adds ? ploadu<Floats>(out[k] + rim + i) : pset1<Floats>(0);
            };
            Moments all{start(0), start(1), start(2)};
            for (const float* from : rows) {
                const Floats given = pload<Floats>(from + i), is_there = pcmp_eq(given, given);
                const Floats values = pand(is_there, given);
                all = {padd(all.count, pand(is_there, pset1<Floats>(1))), padd(all.sum, values),
                       pmadd(values, values, all.squares)};
            }
            pstoreu(out[0] + rim + i, all.count), pstoreu(out[1] + rim + i, all.sum);
            pstoreu(out[2] + rim + i, all.squares);
        }
    }

    Moments sum_across(const Plane& columns, Index i, Index nearest, Index farthest) const {
        using namespace Eigen::internal;
        const Floats zero = pset1<Floats>(0);
        Moments all{zero, zero, zero};
        const auto add = [&](Index step) {
            const auto at = [&](Index k) { return ploadu<Floats>(columns[k] + rim + i + step); };
            all = {padd(all.count, at(0)), padd(all.sum, at(1)), padd(all.squares, at(2))};
        };
        for (Index step = nearest; step <= farthest; ++step) {
            add(step);
            if (step) add(-step);
        }
        return all;
    }

    template <typename Packets>
    void store_row(float* to, const Packets& packet_at) const {
        thread_local Room room;
        float* row = room.plane(1, cells.columns).data;
        for (Index i = 0; i < cells.columns; i += n_lanes) {
            Eigen::internal::pstore(row + i, packet_at(i));
        }
        std::copy_n(row, cells.columns, to);
    }

    const Tile cells;
    const Windows windows;
    const Index rim, line;
};

}  // namespace pyklr
