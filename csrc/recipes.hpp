// Crops to features. The NumPy recipes in pyklr/features define these, and give their constants.
#pragma once

#include "general.hpp"

namespace pyklr {

class PaperRecipe : public Recipe {
public:
    explicit PaperRecipe(const Parts& parts)
        : Recipe(parts, false), blocks(parts, "blocks", side, side) {}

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
          registration(parts, side),
          patch_rows(parts, "patch_rows", side),
          patch_columns(parts, "patch_columns", side),
          edges(parts, "edges", patch_rows.count, patch_columns.count),
          brightness_cells(parts, "brightness_cells", patch_rows.count, patch_columns.count),
          glint(float(parts.number("glint"))),
          least_contrast(float(parts.number("least_contrast"))),
          towards_shadow(float(parts.number("towards_shadow"))),
          brightness_weight(float(parts.number("brightness_weight"))) {}

    Index n_features() const override { return edges.count() + brightness_cells.count(); }

    void features(const Plane& crop, float* out) const override {
        thread_local Room room;
        const Plane patch = room.plane(patch_rows.count, patch_columns.count);
        if (!cut_patch(crop, patch)) {
            std::fill_n(out, n_features(), 0.f);
            return;
        }
        edges.list(patch, out);
        to_length(out, edges.count(), 1);
        brightness_cells.list_means(patch, out + edges.count());
        to_length(out + edges.count(), brightness_cells.count(), brightness_weight);
        to_length(out, n_features(), 1);
        PYKLR_STAGE_DONE("normalize");
    }

private:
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

    const Registration registration;
    const MovingBlur patch_rows, patch_columns;
    const Edges edges;
    const Cells brightness_cells;
    const float glint, least_contrast, towards_shadow, brightness_weight;
};

inline std::unique_ptr<const Recipe> make_recipe(const Parts& parts) {
    const int kind = parts.choice("recipe", {"robust", "paper", "general"});
    if (kind == 2) return std::make_unique<GeneralRecipe>(parts);
    parts.count("bands", 1, 1);
    if (kind == 1) return std::make_unique<PaperRecipe>(parts);
    return std::make_unique<RobustRecipe>(parts);
}

}  // namespace pyklr
