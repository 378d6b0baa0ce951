// The blurs and cells of pyklr/features/sampling.py.
#pragma once

#include "planes.hpp"

namespace pyklr {

// A fixed matrix that takes `length` values along an axis to `count` others.
class Axis {
public:
    const Index count, length;

    Axis(const Part& part, double negligible)
        : count(part.rows),
          length(part.columns),
          weights(part.values.begin(), part.values.end()),
          transposed(room.plane(length, count)) {
        std::fill_n(transposed.data, transposed.size(), 0.f);
        for (Index i = 0; i < count; ++i) {
            const auto sizes = span(&weights[i * length], length).abs();
            const double least = negligible * sizes.maxCoeff();
            Range range{0, length};
            while (range.first < range.end && sizes[range.first] <= least) ++range.first;
            while (range.first < range.end && sizes[range.end - 1] <= least) --range.end;
            ranges.push_back(range);
            for (Index j = 0; j < length; ++j) transposed[j][i] = weights[i * length + j];
        }
    }

    void down(const Plane& image, const Plane& out) const { mix_rows(band(), image, out); }
    void across(const Plane& image, const Plane& out) const {
        mix_columns(band(), transposed, image, out);
    }

private:
    Band band() const { return {weights.data(), length, ranges.data(), count}; }

    std::vector<float> weights;
    std::vector<Range> ranges;
    Room room;
    Plane transposed;
};

// Means over a grid of cells.
class Cells {
public:
    const Axis rows, columns;

    Cells(const Parts& parts, const std::string& name, Index height, Index width,
          double negligible = negligible_weight)
        : rows(axis(parts, name + ".rows", height), negligible),
          columns(axis(parts, name + ".columns", width), negligible) {}

    Index count() const { return rows.count * columns.count; }

    void means(const Plane& image, const Plane& out) const { columns.across(narrowed(image), out); }

    // Of images that stand side by side, to all the cells of each in turn.
    void list_means(const Plane& images, float* out) const {
        const Plane low = narrowed(images);
        for (Index left = 0; left < low.columns; left += columns.length, out += count()) {
            columns.across({low.data + left, low.rows, columns.length, low.stride},
                           {out, rows.count, columns.count, columns.count});
        }
    }

private:
    static const Part& axis(const Parts& parts, const std::string& name, Index length) {
        const Part& part = parts.matrix(name, Parts::any, length);
        Parts::require(part.rows <= largest_side, name, "has the wrong shape");
        return part;
    }

    Plane narrowed(const Plane& image) const {
        thread_local Room room;
        const Plane low = room.plane(rows.count, image.columns);
        rows.down(image, low);
        return low;
    }
};

// Samples a blurred axis of `length` pixels at `count` points, `step` apart, around any centre.
// Each row of its matrix is the row above, moved by `step`, so one short Gaussian holds them all.
class MovingBlur {
public:
    const Index count;

    MovingBlur(const Parts& parts, const std::string& name, Index length)
        : count(parts.count(name + ".count", 3, length)),
          length(length),
          step(parts.count(name + ".step", 1, length / count)),
          sigma(float(std::abs(parts.number(name + ".sigma")))),
          radius(sigma * float(std::sqrt(-2 * std::log(negligible_weight)))) {}

    void down(float centre, const Plane& image, const Plane& out) const {
        mix_rows(around(centre), image, out);
    }

    void across(float centre, const Plane& image, const Plane& out) const {
        thread_local Room room, for_line;
        const Band band = around(centre);
        const Plane weights = room.plane(length, count);
        // Transposed too, each row is the one `step` above, moved by a place. So one line of
        // weights, read backwards, serves every `step`th row.
        const Plane line = for_line.plane(1, length + weights.stride);
        for (Index phase = 0; phase < step; ++phase) {
            const Index last = (length - 1 - phase) / step, end = last + count;
            for (Index i = 0; i < end; ++i) line.data[i] = band.weights[phase + (last - i) * step];
            std::fill(line.data + end, line.data + line.columns, 0.f);
            for (Index j = 0; j <= last; ++j) {
                for (Index i = 0; i < weights.stride; i += n_lanes) {
                    using namespace Eigen::internal;
                    pstore(weights[phase + j * step] + i, ploadu<Floats>(line.data + last - j + i));
                }
            }
        }
        mix_columns(band, weights, image, out);
    }

private:
    // It holds until this thread's next call.
    Band around(float centre) const {
        using namespace Eigen::internal;
        thread_local Room room;
        thread_local Buffer<Range> ranges;
        const Index slack = step * (count - 1), lags = length + slack;
        const float top = float(lags - 1) / 2 + centre;
        const auto clamped = [&](float lag) {
            return lag > 0 ? Index(std::min(lag, float(lags))) : 0;
        };
        const Range lit{clamped(top - radius + 1), clamped(top + radius + 1)};
        const Plane bell = room.plane(1, lags);
        std::fill_n(bell.data, lags, 0.f);
        for (Index lag = lit.first; lag < lit.end; lag += n_lanes) {
            const Floats gap =
                psub(plset<Floats>(float(lag) - float(lags - 1) / 2), pset1<Floats>(centre));
            const Floats exponent = pmul(pmul(gap, gap), pset1<Floats>(-0.5f / (sigma * sigma)));
            pstoreu(bell.data + lag, pexp(pmax(exponent, pset1<Floats>(-40))));
        }
        Range* each = ranges.at_least(count);
        for (Index i = 0, shift = slack; i < count; ++i, shift -= step) {
            each[i] = {std::clamp<Index>(lit.first - shift, 0, length),
                       std::clamp<Index>(lit.end - shift, 0, length)};
        }
        return {bell.data + slack, -step, each, count};
    }

    const Index length, step;
    const float sigma, radius;
};

}  // namespace pyklr
