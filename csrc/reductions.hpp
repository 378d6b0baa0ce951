// Products whose rows are finished while they are still in cache.
//
// The loops take packets from the start of a row, wherever it lies in memory. Eigen's array
// expressions would peel to an aligned address, and so round differently from run to run.
#pragma once

#include <cmath>

#include "multiply.hpp"

namespace pyklr {

constexpr Index rows_in_cache = 48;

template <typename T>
using Vector = Eigen::Array<T, Eigen::Dynamic, 1>;

// Overwrites a row with exp(max(row − shift, floor)), and returns its squared length.
template <typename T>
T exponentiate(T* row, Index size, T shift, T floor) {
    using namespace Eigen::internal;
    const Packet<T> shifts = pset1<Packet<T>>(shift), floors = pset1<Packet<T>>(floor);
    Packet<T> squares = pset1<Packet<T>>(T(0));
    Index i = 0;
    for (; i + lanes<T> <= size; i += lanes<T>) {
        const Packet<T> values = pexp(pmax(psub(ploadu<Packet<T>>(row + i), shifts), floors));
        pstoreu(row + i, values);
        squares = pmadd(values, values, squares);
    }
    T total = predux(squares);
    for (; i < size; ++i) {
        row[i] = std::exp(std::max(row[i] - shift, floor));
        total += row[i] * row[i];
    }
    return total;
}

template <typename T>
T squared_distance(const T* left, const T* right, Index size) {
    using namespace Eigen::internal;
    Packet<T> squares = pset1<Packet<T>>(T(0));
    Index i = 0;
    for (; i + lanes<T> <= size; i += lanes<T>) {
        const Packet<T> gap = psub(ploadu<Packet<T>>(left + i), ploadu<Packet<T>>(right + i));
        squares = pmadd(gap, gap, squares);
    }
    T total = predux(squares);
    for (; i < size; ++i) total += (left[i] - right[i]) * (left[i] - right[i]);
    return total;
}

// Each row of out becomes exp(max(row × matrix − shift, floor)), and `norms` its squared length.
// With `find_shifts`, a row's shift is its own largest product and is written to `shifts`.
template <typename T>
void exponentials(const Rows<T>& rows, const Panels<T>& matrix, T floor, bool find_shifts,
                  T* shifts, T* out, T* norms) {
    for (Index first = 0; first < rows.count; first += rows_in_cache) {
        const Rows<T> part = rows.part(first, rows_in_cache);
        multiply(part, matrix, out + first * matrix.columns);
        for (Index i = first; i < first + part.count; ++i) {
            T* row = out + i * matrix.columns;
            if (find_shifts) shifts[i] = Vector<T>::Map(row, matrix.columns).maxCoeff();
            norms[i] = exponentiate(row, matrix.columns, shifts[i], floor);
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
            const T* product = products.data() + i * matrix.columns;
            out[first + i] = squared_distance(targets[first + i], product, matrix.columns);
        }
    }
}

}  // namespace pyklr
