// Crops to features. The NumPy recipes in pyklr/features define these, and give their constants.
#pragma once

#include "registration.hpp"
#include "rowwise.hpp"

namespace pyklr {

// A row of zeros stays so.
inline void to_length(float* row, Index size, float length) {
    if (const float squared = dot(row, row, size); squared > 0) {
        span(row, size) *= length / std::sqrt(squared);
    }
}

class Recipe {
public:
    const Index window;
    const bool takes_roots;  // of the magnitudes

    Recipe(const Parts& parts, bool takes_roots)
        : window(parts.count("window", 3, largest_side)), takes_roots(takes_roots) {}
    virtual ~Recipe() = default;

    virtual Index n_features() const = 0;
    // It may spoil the crop, whose padding is zeros, and a packet's worth of memory after `out`.
    virtual void features(const Plane& crop, float* out) const = 0;
};

class PaperRecipe : public Recipe {
public:
    explicit PaperRecipe(const Parts& parts)
        : Recipe(parts, false), blocks(parts, "blocks", window, window) {}

    Index n_features() const override { return blocks.count(); }

    void features(const Plane& crop, float* out) const override {
        blocks.list_means(crop, out);
        to_length(out, n_features(), 1);
    }

private:
    const Cells blocks;
};

class RobustRecipe : public Recipe {
public:
    explicit RobustRecipe(const Parts& parts)
        : Recipe(parts, true),
          registration(parts, window),
          patch_rows(parts, "patch_rows", window),
          patch_columns(parts, "patch_columns", window),
          // The power that follows makes even the faintest weight count.
          edge_cells(parts, "edge_cells", patch_rows.count - 2, patch_columns.count - 2, 0),
          brightness_cells(parts, "brightness_cells", patch_rows.count, patch_columns.count),
          glint(float(parts.number("glint"))),
          least_contrast(float(parts.number("least_contrast"))),
          towards_shadow(float(parts.number("towards_shadow"))),
          range_weight(float(parts.number("range_weight"))),
          edge_power(float(parts.number("edge_power"))),
          brightness_weight(float(parts.number("brightness_weight"))) {
        const std::vector<double>& given = parts.matrix("directions", n_directions, 3).values;
        std::copy(given.begin(), given.end(), directions);
    }

    Index n_features() const override { return n_edges() + brightness_cells.count(); }

    void features(const Plane& crop, float* out) const override {
        thread_local Room room;
        const Plane patch = room.plane(patch_rows.count, patch_columns.count);
        if (!cut_patch(crop, patch)) {
            std::fill_n(out, n_features(), 0.f);
            return;
        }
        edge_cells.list_means(edge_energy(patch), out);
        PYKLR_STAGE_DONE("cells");
        compress(out);
        to_length(out, n_edges(), 1);
        brightness_cells.list_means(patch, out + n_edges());
        to_length(out + n_edges(), brightness_cells.count(), brightness_weight);
        to_length(out, n_features(), 1);
        PYKLR_STAGE_DONE("normalize");
    }

private:
    static constexpr int n_directions = 8;

    Index n_edges() const { return n_directions * edge_cells.count(); }

    // False if the crop is blank.
    bool cut_patch(const Plane& crop, const Plane& patch) const {
        using namespace Eigen::internal;
        const Target target = registration.locate(crop);
        const float contrast = target.peak - target.clutter;
        if (!(contrast > least_contrast * target.peak)) return false;
        const Floats cap = pset1<Floats>(glint * target.body), gain = pset1<Floats>(1 / contrast),
                     clutter = pset1<Floats>(target.clutter);
        for (float *at = crop.data, *end = at + crop.size(); at < end; at += n_lanes) {
            pstore(at, pmul(psub(pmin(pload<Floats>(at), cap), clutter), gain));
        }
        thread_local Room room;
        const Plane low = room.plane(patch.rows, crop.columns);
        patch_rows.down(target.row - towards_shadow, crop, low);
        patch_columns.across(target.column, low, patch);
        PYKLR_STAGE_DONE("patch");
        return true;
    }

    // The directions stand side by side and touch, so each row is filled from the right.
    Plane edge_energy(const Plane& patch) const {
        using namespace Eigen::internal;
        thread_local Room room;
        const Index width = patch.columns - 2;
        const Plane energy = room.plane(patch.rows - 2, n_directions * width);
        const Floats zero = pset1<Floats>(0), weight = pset1<Floats>(range_weight);
        for (Index row = 0; row < energy.rows; ++row) {
            const float *above = patch[row], *level = patch[row + 1], *below = patch[row + 2];
            for (Index i = whole_packets(width); (i -= n_lanes) >= 0;) {
                const auto at = [=](const float* from) { return ploadu<Floats>(from + i); };
                const Floats down = pmul(psub(at(below + 1), at(above + 1)), weight);
                const Floats across = psub(at(level + 2), at(level));
                const Floats length = psqrt(pmadd(down, down, pmul(across, across)));
#pragma GCC unroll 8
                for (int d = 0; d < n_directions; ++d) {
                    Floats part = pmul(pset1<Floats>(directions[3 * d]), down);
                    part = pmadd(pset1<Floats>(directions[3 * d + 1]), across, part);
                    part = pmax(pmadd(pset1<Floats>(directions[3 * d + 2]), length, part), zero);
                    pstoreu(energy[row] + d * width + i, pmul(part, part));
                }
            }
        }
        PYKLR_STAGE_DONE("edges");
        return energy;
    }

    void compress(float* edges) const {
        using namespace Eigen::internal;
        for (Index i = 0; i < n_edges(); i += n_lanes) {
            const Floats values = ploadu<Floats>(edges + i);
            const Floats powers = bounded_exp(pmul(plog(values), pset1<Floats>(edge_power)));
            pstoreu(edges + i, pand(pcmp_lt(pset1<Floats>(0), values), powers));
        }
    }

    const Registration registration;
    const MovingBlur patch_rows, patch_columns;
    const Cells edge_cells, brightness_cells;
    const float glint, least_contrast, towards_shadow, range_weight, edge_power, brightness_weight;
    float directions[3 * n_directions];
};

inline std::unique_ptr<const Recipe> make_recipe(const Parts& parts) {
    if (parts.choice("recipe", {"robust", "paper"})) return std::make_unique<PaperRecipe>(parts);
    return std::make_unique<RobustRecipe>(parts);
}

}  // namespace pyklr
