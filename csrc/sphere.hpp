// The projection of a compact model, as pyklr/classifier/compact/sphere.py defines it.
#pragma once

#include "planes.hpp"
#include "rowwise.hpp"

namespace pyklr {

class Sphere {
public:
    Sphere(const Parts& parts, Index n_features)
        : axes(view_of(parts.matrix("axes", n_features))),
          n_shrunk(parts.count("n_shrunk", 1, axes.columns - 2)),
          n_components(axes.columns - n_shrunk - 1),
          gain(float(parts.number("gain"))),
          offset(float(parts.number("offset"))),
          height(float(parts.number("height"))),
          least_length(float(parts.number("least_length"))) {
        const std::vector<double>& given = parts.matrix("centre", 1, n_features).values;
        centre.assign(given.begin(), given.end());
    }

    Index width() const { return n_components + 2; }

    // It centres the features in place. Each row has room for one more entry, and holds until this
    // thread's next call.
    Plane project(const Plane& features) const {
        thread_local Room room;
        const Plane out = room.plane(features.rows, axes.columns + 1);
        for (Index i = 0; i < out.rows; ++i) {
            span(features[i], axes.depth) -= span(centre.data(), axes.depth);
        }
        multiply(Rows<float>{features.data, features.stride, out.rows}, axes, out.data, out.stride,
                 Into::replace, long_run);
        for (Index i = 0; i < out.rows; ++i) {
            float* const row = out[i];
            const float *shrunk = row + n_components, lever = shrunk[n_shrunk];
            const float whole = gain * gain * dot(features[i], features[i], axes.depth) -
                                dot(shrunk, shrunk, n_shrunk);
            row[n_components] = std::sqrt(std::max(whole - dot(row, row, n_components), 0.f));
            const float length = std::min(std::sqrt(std::max(whole, 0.f)), 1.f);
            span(row, n_components + 1) *= 1 / std::max(length, least_length);
            row[n_components + 1] = height * std::clamp(lever + offset, 0.f, 1.f);
        }
        return {out.data, out.rows, width(), out.stride};
    }

private:
    const Packed<float> axes;
    const Index n_shrunk, n_components;
    const float gain, offset, height, least_length;
    std::vector<float> centre;
};

}  // namespace pyklr
