// Kernel vectors against a fixed set of samples, and the samples' own Gram matrix.
#pragma once

#include <vector>

#include "pool.hpp"
#include "rowwise.hpp"

namespace pyklr {

struct Kernel {
    enum Kind { rbf, linear, poly, sigmoid } kind;
    double gamma;
    int degree;
    double coef0;

    // Any kernel but RBF, from an inner product.
    template <typename T>
    T of_product(T product) const {
        if (kind == linear) return product;
        const T inner = T(gamma) * product + T(coef0);
        if (kind == sigmoid) return std::tanh(inner);
        T power = 1, square = inner;
        for (int left = degree; left; left /= 2, square *= square) power *= left % 2 ? square : 1;
        return power;
    }
};

// What goes with one kernel vector k. The true vector is k times `scale`.
struct Sizes {
    double norm;            // ‖k‖²
    double scale;           // 1 for any kernel but RBF
    double squared_radius;  // the sample's squared distance from the centre
};

// For the RBF kernel, −γ‖x − y‖² is (y, 1)·(2γx, −γ‖x‖²) − γ‖y‖², about a centre of the samples.
template <typename T>
class Vectors {
public:
    const Kernel kernel;

    // Any kernel but RBF needs a centre of zeros.
    Vectors(const Kernel& kernel, const Strided<double>& samples, const double* centre)
        : kernel(kernel),
          centre(centre, centre + samples.columns),
          matrix(samples.columns + (kernel.kind == Kernel::rbf), samples.rows) {
        constexpr Index width = Panels<T>::full_width;
        std::vector<double> lifted(width * matrix.depth);
        for (Index first = 0; first < samples.rows; first += width) {
            const Strided<double> part = samples.part(first, width);
            for (Index i = 0; i < part.rows; ++i) {
                double* row = &lifted[i * matrix.depth];
                const double squared_radius = lift(part, i, row);
                if (kernel.kind != Kernel::rbf) continue;
                span(row, features()) *= 2 * kernel.gamma;
                row[features()] = -kernel.gamma * squared_radius;
            }
            pack(Strided<double>{lifted.data(), matrix.depth, part.rows, 1, matrix.depth},
                 matrix.part(first, width));
        }
    }

    Index size() const { return matrix.columns; }
    Index features() const { return Index(centre.size()); }

    // RBF vectors get a largest entry of 1, because far from the samples they would underflow.
    template <typename Source>
    void scaled(const Strided<Source>& X, T* k, Sizes* sizes) const {
        each_row(X, size(), k, size(), [&](Index i, T* row, double squared_radius) {
            if (kernel.kind != Kernel::rbf) {
                sizes[i] = {dot(row, row, size()), 1, squared_radius};
                return;
            }
            const T shift = span(row, size()).maxCoeff();
            const double nearest = std::min(shift - kernel.gamma * squared_radius, 0.0);
            sizes[i] = {exponentiate(row, size(), shift), std::exp(nearest), squared_radius};
        });
    }

    // The kernel's true values against the first `columns` samples, or up to a panel more.
    template <typename Source>
    void values(const Strided<Source>& X, Index columns, T* out, Index out_stride) const {
        constexpr Index width = Panels<T>::full_width;
        columns = std::min((columns + width - 1) / width * width, size());
        each_row(X, columns, out, out_stride, [&](Index, T* row, double squared_radius) {
            if (kernel.kind != Kernel::rbf) return;
            exponentiate(row, columns, T(kernel.gamma * squared_radius));
        });
    }

private:
    // Writes (y, 1) and returns ‖y‖². Centring comes before any rounding to float32.
    template <typename Source, typename To>
    double lift(const Strided<Source>& X, Index i, To* row) const {
        const Source* from = X.data + i * X.row_stride;
        const double* middle = centre.data();
        if (X.column_stride == 1) {
            const auto sample = span(from, features()).template cast<double>();
            span(row, features()) = (sample - span(middle, features())).template cast<To>();
        } else {
            for (Index j = 0; j < features(); ++j)
                row[j] = To(from[j * X.column_stride] - middle[j]);
        }
        if (kernel.kind == Kernel::rbf) row[features()] = 1;
        return dot(row, row, features());
    }

    // Hands `finish` each row of RBF exponents, or of any other kernel's values.
    template <typename Source, typename Finish>
    void each_row(const Strided<Source>& X, Index columns, T* out, Index out_stride,
                  const Finish& finish) const {
        const Index depth = matrix.depth;
        const Buffer<T> lifted(std::min(rows_in_cache, X.rows) * depth);
        double squared_radii[rows_in_cache];
        for (Index first = 0; first < X.rows; first += rows_in_cache) {
            const Index count = std::min(rows_in_cache, X.rows - first);
            for (Index i = 0; i < count; ++i) {
                squared_radii[i] = lift(X, first + i, lifted.data() + i * depth);
            }
            T* rows = out + first * out_stride;
            multiply(Rows<T>{lifted.data(), depth, count}, matrix.part(0, columns), rows,
                     out_stride);
            for (Index i = 0; i < count; ++i) {
                T* row = rows + i * out_stride;
                if (kernel.kind != Kernel::rbf && kernel.kind != Kernel::linear) {
                    for (Index j = 0; j < columns; ++j) row[j] = kernel.of_product(row[j]);
                }
                finish(first + i, row, squared_radii[i]);
            }
        }
    }

    const std::vector<double> centre;
    const Packed<T> matrix;
};

// Fills the lower triangle of `gram`, and a little above it, from the samples of `vectors`.
inline void lower_gram(const Vectors<double>& vectors, const Strided<double>& samples, Dense gram,
                       const Team& team) {
    team.each_range(samples.rows, rows_in_cache, [&](Index done, Index count, int) {
        const Index first = samples.rows - done - count;  // The longest rows come first.
        vectors.values(samples.part(first, count), first + count, &gram(first, 0),
                       gram.outerStride());
    });
}

}  // namespace pyklr
