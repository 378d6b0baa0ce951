// Products whose rows are finished while they are still in cache.
#pragma once

#include "multiply.hpp"

namespace pyklr {

constexpr Index rows_in_cache = 48;

template <typename T>
using Vector = Eigen::Array<T, Eigen::Dynamic, 1>;

// Each row of out becomes exp(max(row × matrix − shift, floor)), and `norms` its squared length.
// With `find_shifts`, a row's shift is its own largest product and is written to `shifts`.
template <typename T>
void exponentials(const Rows<T>& rows, const Panels<T>& matrix, T floor, bool find_shifts,
                  T* shifts, T* out, T* norms) {
    for (Index first = 0; first < rows.count; first += rows_in_cache) {
        const Rows<T> part = rows.part(first, rows_in_cache);
        multiply(part, matrix, out + first * matrix.columns);
        for (Index i = first; i < first + part.count; ++i) {
            auto row = Vector<T>::Map(out + i * matrix.columns, matrix.columns);
            if (find_shifts) shifts[i] = row.maxCoeff();
            row = (row - shifts[i]).max(floor).exp();
            norms[i] = row.square().sum();
        }
    }
}

// out becomes ‖target − row × matrix‖² for each row and its target.
template <typename T>
void distances(const Rows<T>& rows, const Panels<T>& matrix, const Rows<T>& targets, T* out) {
    Vector<T> products(std::min(rows_in_cache, rows.count) * matrix.columns);
    for (Index first = 0; first < rows.count; first += rows_in_cache) {
        const Rows<T> part = rows.part(first, rows_in_cache);
        multiply(part, matrix, products.data());
        for (Index i = 0; i < part.count; ++i) {
            const auto target = Vector<T>::Map(targets[first + i], matrix.columns);
            const auto product = products.segment(i * matrix.columns, matrix.columns);
            out[first + i] = (target - product).square().sum();
        }
    }
}

}  // namespace pyklr
