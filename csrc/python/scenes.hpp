// The kernels that search a scene, for Python.
#pragma once

#include "../patches.hpp"
#include "../texture.hpp"
#include "chips.hpp"

namespace pyklr {
namespace {

Tile tile_of(const Array<float>& image, bool takes_roots) {
    constexpr Index size = sizeof(float);
    require(image.ndim() == 2 && image.size() && image.strides(0) % size == 0 &&
                (image.strides(1) == size || image.shape(1) == 1),
            "the image must have whole rows of pixels");
    return {image.data(), image.shape(0), image.shape(1), image.strides(0) / size, takes_roots};
}

Array<float> means_of_blocks(const Array<float>& image, Index side, bool roots) {
    const Tile tile = tile_of(image, roots);
    require(side > 0, "a block must have pixels");
    Array<float> out({(tile.rows - 1) / side + 1, (tile.columns - 1) / side + 1});
    released([&, to = out.mutable_data()] { block_means(tile, side, to); });
    return out;
}

py::tuple contrast(const Array<float>& cells, Index target, Index guard, Index outer,
                   float fewest_in_ring, float least_spread, float most_spread) {
    const Tile tile = tile_of(cells, false);
    require(0 < target && target <= guard && guard < outer && outer <= largest_side &&
                target & guard & outer & 1,
            "the windows must be odd, and lie within each other");
    Array<float> means({tile.rows, tile.columns}), sigmas({tile.rows, tile.columns});
    released([&, to_means = means.mutable_data(), to_sigmas = sigmas.mutable_data()] {
        Contrast(tile, {target, guard, outer, fewest_in_ring, least_spread, most_spread})
            .write(to_means, to_sigmas);
    });
    return py::make_tuple(means, sigmas);
}

Array<float> patches(const Array<float>& image, const Matrix& boxes, Index rows, Index columns,
                     bool roots) {
    const Tile tile = tile_of(image, roots);
    require(boxes.ndim() == 2 && boxes.shape(1) == 4 && rows > 0 && columns > 0,
            "the boxes or the patches have the wrong shape");
    const Index count = boxes.shape(0);
    for (const double* box = boxes.data(); box < boxes.data() + 4 * count; box += 4) {
        require((span(box, 4).abs() < 1e7).all() && box[0] < box[2] && box[1] < box[3],
                "a box is empty or out of range");
    }
    Array<float> out({count, rows, columns});
    released([&, from = boxes.data(), to = out.mutable_data()] {
        for (Index i = 0; i < count; ++i) {
            write_patch(tile, from + 4 * i, rows, columns, to + i * rows * columns);
        }
    });
    return out;
}

Array<float> describe(const Texture& self, const Contiguous<float>& patches) {
    require(patches.ndim() == 3 && patches.shape(1) == self.side && patches.shape(2) == self.side,
            "the patches have the wrong shape");
    const Index count = patches.shape(0), area = self.side * self.side;
    Array<float> out({count, self.size()});
    released([&, from = patches.data(), to = out.mutable_data()] {
        for (Index i = 0; i < count; ++i) self.write(from + i * area, to + i * self.size());
    });
    return out;
}

void bind_scenes(py::module_& module) {
    bind_pass<Texture>(module, "Texture").def("of", describe);
    module.def("block_means", means_of_blocks);
    module.def("contrast", contrast);
    module.def("patches", patches);
}

}  // namespace
}  // namespace pyklr
