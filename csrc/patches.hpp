// Patches from any boxes of a scene, as pyklr/backends/imaging.py defines them.
#pragma once

#include "prescreen.hpp"

namespace pyklr {

// The tent of weights that gives each of `side` samples from an axis of `length` pixels.
class Tents {
public:
    // The whole pixels of `start` are set aside, so that no weight depends on the tile's origin.
    void lay(double start, double end, Index side, Index length) {
        const double origin = std::floor(start), step = (end - start) / double(side);
        const double reach = std::max(step, 1.0);
        most = Index(std::ceil(2 * reach)) + 1;
        ranges.resize(side), weights.resize(side * most);
        all = {length, 0};
        for (Index i = 0; i < side; ++i) {
            const double at = start - origin + (double(i) + 0.5) * step - 0.5;
            Range& range = ranges[i] = {0, 0};
            if (at + 0.5 < -origin || at + 0.5 >= double(length) - origin) continue;
            range = {std::max<Index>(Index(std::floor(at - reach) + origin) + 1, 0),
                     std::min(Index(std::ceil(at + reach) + origin), length)};
            float *own = &weights[i * most], sum = 0;
            for (Index j = range.first; j < range.end; ++j) {
                sum += own[j - range.first] = float(reach - std::abs(double(j) - origin - at));
            }
            for (Index j = 0; j < range.end - range.first; ++j) own[j] /= sum;
            all = {std::min(all.first, range.first), std::max(all.end, range.end)};
        }
    }

    // The mixes of some rows, which begin with number `all.first`, as the columns of a new plane.
    Plane mix_and_turn(const Plane& rows, Room& room) const {
        using namespace Eigen::internal;
        const Index count = Index(ranges.size());
        const Plane out = room.plane(whole_packets(rows.columns), count);
        for (Index i = 0; i < count; i += n_lanes) {
            for (Index k = 0; k < rows.columns; k += n_lanes) {
                PacketBlock<Floats, n_lanes> block;
                for (Index r = 0; r < n_lanes; ++r) {
                    block.packet[r] = i + r < count ? mixed(rows, i + r, k) : pset1<Floats>(0);
                }
                ptranspose(block);
                for (Index r = 0; r < n_lanes; ++r) pstore(out[k + r] + i, block.packet[r]);
            }
        }
        return out;
    }

    // Whether each sample is one pixel, and follows the last.
    bool only_copies() const {
        Index next = all.first;
        return std::all_of(ranges.begin(), ranges.end(), [&](const Range& range) {
            return range.first == next && range.end == ++next;
        });
    }

    Range all;

private:
    Floats mixed(const Plane& rows, Index i, Index column) const {
        using namespace Eigen::internal;
        const auto [first, end] = ranges[i];
        Floats sum = pset1<Floats>(first < end ? 0 : missing);
        for (Index j = first; j < end; ++j) {
            sum = pmadd(pset1<Floats>(weights[i * most + j - first]),
                        pload<Floats>(rows[j - all.first] + column), sum);
        }
        return sum;
    }

    Index most;
    std::vector<Range> ranges;
    std::vector<float> weights;
};

// A scene's rows lie too far apart for the processor to guess the next.
inline void read_rows(const Tile& tile, Index top, Index left, const Plane& out) {
    constexpr Index ahead = 6, a_line = 16;
    for (Index row = -ahead; row < out.rows; ++row) {
        if (row + ahead < out.rows) {
            const float* next = tile.data + (top + row + ahead) * tile.stride + left;
            for (Index i = 0; i < out.columns; i += a_line) Eigen::internal::prefetch(next + i);
            Eigen::internal::prefetch(next + out.columns - 1);
        }
        if (row < 0) continue;
        tile.each_packet(top + row, left, out.columns, [&](Index i, Floats values) {
            Eigen::internal::pstore(out[row] + i, values);
        });
    }
}

// `box` is xmin, ymin, xmax and ymax.
inline void write_patch(const Tile& tile, const double* box, Index rows, Index columns,
                        float* out) {
    thread_local Tents down, across;
    thread_local Room for_pixels, for_turned, for_patch;
    down.lay(box[1], box[3], rows, tile.rows), across.lay(box[0], box[2], columns, tile.columns);
    const Index height = down.all.end - down.all.first, width = across.all.end - across.all.first;
    if (height <= 0 || width <= 0) return void(std::fill_n(out, rows * columns, missing));
    const Plane pixels = for_pixels.plane(height, width);
    read_rows(tile, down.all.first, across.all.first, pixels);
    const Plane patch = down.only_copies() && across.only_copies()
                            ? pixels
                            : across.mix_and_turn(down.mix_and_turn(pixels, for_turned), for_patch);
    for (Index row = 0; row < rows; ++row) std::copy_n(patch[row], columns, out + row * columns);
}

}  // namespace pyklr
