// One class of a compact model: its atoms, and all that a sample's kernel values against them give.
#pragma once

#include "planes.hpp"
#include "rowwise.hpp"

namespace pyklr {

class ClassAtoms {
public:
    // `name` begins the names of this class's parts.
    ClassAtoms(const Parts& parts, const std::string& name, Index width, Index n_outputs)
        : gamma(parts.number("gamma")),
          atoms(lifted(parts.matrix(name + ".atoms", Parts::any, width), gamma)),
          weights(view_of(parts.matrix(name + ".weights", atoms.columns, n_outputs))) {
        const Part& map = parts.matrix(name + ".explaining_map", atoms.columns, atoms.columns);
        for (Index left = 0; left < map.columns; left += strip_width) {
            const Index right = std::min(left + strip_width, map.columns);
            triangle.emplace_back(
                Strided<double>{&map.values[left], right, right - left, map.columns, 1});
        }
    }

    // For each sample, the share that the class explains, and the products with its weights.
    void represent(const Plane& samples, float* explained, const Plane& outputs) const {
        thread_local Room for_k, for_images;
        const Index count = samples.rows, n = atoms.columns;
        const Plane k = for_k.plane(count, n), images = for_images.plane(count, n);
        for (Index i = 0; i < count; ++i) samples[i][samples.columns] = 1;
        multiply(Rows<float>{samples.data, samples.stride, count}, atoms, k.data, k.stride,
                 Into::replace, long_run);
        PYKLR_STAGE_DONE("kernel");
        for (Index i = 0; i < count; ++i) {
            exponentiate(k[i], n, float(gamma) * dot(samples[i], samples[i], samples.columns));
        }
        PYKLR_STAGE_DONE("exponentials");
        const Rows<float> rows{k.data, k.stride, count};
        for (const Packed<float>& strip : triangle) {
            multiply(rows, strip, images.data + strip.depth - strip.columns, images.stride,
                     Into::replace, long_run);
        }
        for (Index i = 0; i < count; ++i) explained[i] = dot(images[i], images[i], n);
        PYKLR_STAGE_DONE("residuals");
        multiply(rows, weights, outputs.data, outputs.stride, Into::replace, long_run);
        PYKLR_STAGE_DONE("ridge");
    }

private:
    // Narrower strips would follow the diagonal more closely, but multiply more slowly.
    static constexpr Index strip_width = std::min<Index>(Panels<float>::full_width, 32);

    // −γ‖x − y‖² is (y, 1)·(2γx, −γ‖x‖²) − γ‖y‖².
    static Packed<float> lifted(const Part& atoms, double gamma) {
        const auto given = RowMajor::Map(atoms.values.data(), atoms.rows, atoms.columns);
        RowMajor matrix(atoms.columns + 1, atoms.rows);
        matrix << 2 * gamma * given.transpose(), -gamma * given.rowwise().squaredNorm().transpose();
        return Packed<float>(
            Strided<double>{matrix.data(), matrix.rows(), atoms.rows, atoms.rows, 1});
    }

    double gamma;
    Packed<float> atoms, weights;
    std::vector<Packed<float>> triangle;  // the explaining map's columns, down to its diagonal
};

}  // namespace pyklr
