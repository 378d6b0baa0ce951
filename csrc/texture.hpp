// The edges and the brightness of a patch, as pyklr/features/texture.py defines them.
#pragma once

#include "edges.hpp"

namespace pyklr {

class Texture {
public:
    const Index side;

    explicit Texture(const Parts& parts)
        : side(parts.count("side", 3, largest_side)),
          edges(parts, "edges", side, side),
          brightness(parts, "brightness", side, side) {}

    Index size() const { return edges.count() + brightness.count(); }

    void write(const float* given, float* out) const {
        thread_local Room for_patch, for_row;
        const Plane patch = for_patch.plane(side, side), row = for_row.plane(1, size());
        std::fill_n(patch.data, patch.size() + n_lanes, 0.f);
        for (Index i = 0; i < side; ++i) std::copy_n(given + i * side, side, patch[i]);
        edges.list(patch, row.data);
        brightness.list_means(patch, row.data + edges.count());
        std::copy_n(row.data, size(), out);
    }

private:
    const Edges edges;
    const Cells brightness;
};

}  // namespace pyklr
