// The features that pyklr/features/general.py defines.
#pragma once

#include "edges.hpp"
#include "recipe.hpp"
#include "registration.hpp"

namespace pyklr {

class GeneralRecipe : public Recipe {
public:
    explicit GeneralRecipe(const Parts& parts)
        : Recipe(parts, true),
          bands(parts.count("bands", 1, most_bands)),
          to_canvas(parts, "canvas", side, side),
          canvas(to_canvas.rows.count),
          registration(parts, canvas),
          fine(parts, "fine", canvas),
          coarse(parts, "coarse", canvas),
          fine_edges(parts, "fine_edges", fine.count, fine.count),
          coarse_edges(parts, "coarse_edges", coarse.count, coarse.count),
          brightness_cells(parts, "brightness_cells", coarse.count, coarse.count),
          follows(parts.count("follows", 0, 1)),
          least_contrast(float(parts.number("least_contrast"))),
          weights(parts.matrix("weights", 1, 6).values),
          skews(parts.matrix("skews", 1, 2).values),
          peaks(parts.matrix("peaks", 1, 2).values) {
        Parts::require(to_canvas.columns.count == canvas, "canvas.columns", "has the wrong shape");
    }

    Index n_features() const override {
        return bands * (fine_edges.count() + coarse_edges.count() + brightness_cells.count() + 2) +
               1;
    }

    void features(const Plane& crop, float* out) const override {
        thread_local Room room;
        const Plane canvases = room.plane(bands * canvas, canvas);
        for (Index i = 0; i < bands; ++i) {
            to_canvas.means(crop.storey(i, side), canvases.storey(i, canvas));
        }
        const Target anchor = follows ? registration.locate(brightest(canvases)) : Target{};
        Levels levels[most_bands];
        bool is_lit = false;
        float strongest = 0;
        for (Index i = 0; i < bands; ++i) {
            levels[i] = level(canvases.storey(i, canvas));
            is_lit |= levels[i].is_lit, strongest = std::max(strongest, levels[i].mean);
        }
        if (!is_lit) {
            std::fill_n(out, n_features(), 0.f);
            return;
        }
        float* next = out;
        const auto add = [&](double weight, Index count, const auto& list) {
            for (Index i = 0; i < bands; ++i) list(i, next + i * count);
            to_length(next, bands * count, float(weight));
            next += bands * count;
        };
        thread_local Room for_fine, for_coarse;
        const Plane fines = patches(fine, anchor, canvases, for_fine),
                    coarses = patches(coarse, anchor, canvases, for_coarse);
        add(weights[0], fine_edges.count(),
            [&](Index i, float* to) { fine_edges.list(fines.storey(i, fine.count), to); });
        add(weights[1], coarse_edges.count(),
            [&](Index i, float* to) { coarse_edges.list(coarses.storey(i, coarse.count), to); });
        add(weights[2], brightness_cells.count(), [&](Index i, float* to) {
            brightness_cells.list_means(coarses.storey(i, coarse.count), to);
        });
        for (Index i = 0; i < bands; ++i) {
            next[i] = float(weights[3]) * over(levels[i].ground, levels[i].peak);
            next[bands + i] = float(weights[4]) * (over(levels[i].mean, strongest) - 1);
        }
        next[2 * bands] = float(weights[5] * emptiness(coarses));
        to_length(out, n_features(), 1);
    }

private:
    struct Levels {
        float ground, peak, mean;
        bool is_lit;
    };

    static float over(float value, float level) { return value / (level > 0 ? level : 1); }

    // Without its padding.
    static Eigen::Map<Eigen::ArrayXXf, 0, Eigen::OuterStride<>> array_of(const Plane& image) {
        return {image.data, image.columns, image.rows, Eigen::OuterStride<>(image.stride)};
    }

    static float mean(const Plane& image) {
        double sum = 0;  // One long sum of floats would round too much.
        for (Index row = 0; row < image.rows; ++row) sum += span(image[row], image.stride).sum();
        return float(sum / double(image.rows * image.columns));
    }

    double emptiness(const Plane& patches) const {
        const auto ramp = [](double value, const std::vector<double>& ends) {
            return std::min(std::max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0);
        };
        const auto values = array_of(patches);
        const double skew = over(values.cube().sum(), values.cube().abs().sum());
        return ramp(skew, skews) * ramp(values.maxCoeff(), peaks);
    }

    Plane brightest(const Plane& canvases) const {
        if (bands == 1) return canvases;  // The gain does not move the target.
        thread_local Room room;
        const Plane out = room.plane(canvas, canvas);
        auto most = span(out.data, out.size());
        most.setZero();
        for (Index i = 0; i < bands; ++i) {
            const Plane band = canvases.storey(i, canvas);
            most = most.max(span(band.data, band.size()) * over(1, mean(band)));
        }
        return out;
    }

    // The median. That of a padded box is mostly its corner's value, amid thousands that differ
    // only by rounding and would take long to rank.
    static float ground_of(const Plane& image, float peak) {
        const float corner = image.data[0], low = corner * (1 - 3e-7f), high = corner * (1 + 3e-7f);
        int below = 0, above = 0;
        for (Index i = 0; i < image.size(); ++i) {
            below += image.data[i]<low, above += image.data[i]> high;
        }
        const Index count = image.rows * image.columns, rank = count / 2;
        const bool is_corner = below - (image.size() - count) <= rank && above < count - rank;
        return is_corner ? corner : ranked_value(image, rank, peak);
    }

    // Takes a band's second root, puts its ground at 0, and takes out its gain.
    Levels level(const Plane& image) const {
        auto values = span(image.data, image.size());
        values = values.sqrt();
        const float peak = values.maxCoeff(), average = mean(image);
        const float ground = ground_of(image, peak);
        const float least = least_contrast * peak;
        const bool is_lit = peak - ground > least || ground - array_of(image).minCoeff() > least;
        values = (values - ground) * (is_lit ? 1 / average : 0);
        return {ground, peak, average, is_lit};
    }

    Plane patches(const MovingBlur& blur, const Target& anchor, const Plane& canvases,
                  Room& room) const {
        thread_local Room own;
        const Plane low = own.plane(bands * blur.count, canvas),
                    out = room.plane(bands * blur.count, blur.count);
        for (Index i = 0; i < bands; ++i) {
            blur.down(anchor.row, canvases.storey(i, canvas), low.storey(i, blur.count));
        }
        blur.across(anchor.column, low, out);
        return out;
    }

    const Index bands;
    const Cells to_canvas;
    const Index canvas;
    const Registration registration;
    const MovingBlur fine, coarse;
    const Edges fine_edges, coarse_edges;
    const Cells brightness_cells;
    const bool follows;
    const float least_contrast;
    const std::vector<double> weights, skews, peaks;
};

}  // namespace pyklr
