// Work on one row of a product, while it is still in cache.
//
// The loops take packets from the start of a row, wherever it lies in memory. Eigen's array
// expressions would peel to an aligned address, and so round differently from run to run.
#pragma once

#include <cmath>

#include "multiply.hpp"

namespace pyklr {

constexpr Index rows_in_cache = 48;

// The sum of term(i, packet) over a row. `packet` is a Packet<T>, or a T for the last few entries.
template <typename T, typename Term>
T sum_over(Index size, const Term& term) {
    using namespace Eigen::internal;
    Packet<T> even = pset1<Packet<T>>(T(0)), odd = even;
    Index i = 0;
    for (; i + 2 * lanes<T> <= size; i += 2 * lanes<T>) {
        even = padd(even, term(i, even));
        odd = padd(odd, term(i + lanes<T>, odd));
    }
    if (i + lanes<T> <= size) {
        even = padd(even, term(i, even));
        i += lanes<T>;
    }
    T total = predux(padd(even, odd));
    for (; i < size; ++i) total += term(i, total);
    return total;
}

template <typename T>
T dot(const T* left, const T* right, Index size) {
    return sum_over<T>(size, [=](Index i, auto packet) {
        using namespace Eigen::internal;
        using P = decltype(packet);
        return pmul(ploadu<P>(left + i), ploadu<P>(right + i));
    });
}

template <typename T>
T squared_distance(const T* left, const T* right, Index size) {
    return sum_over<T>(size, [=](Index i, auto packet) {
        using namespace Eigen::internal;
        using P = decltype(packet);
        const P gap = psub(ploadu<P>(left + i), ploadu<P>(right + i));
        return pmul(gap, gap);
    });
}

// Exponents stop here: far below rounding, yet high enough that no product is a denormal.
template <typename T>
constexpr T least_exponent = sizeof(T) == 4 ? -40 : -100;

// exp(x) from the floor to 0. Eigen's own guards the whole range, and takes far more steps.
template <typename P>
P bounded_exp(const P& x) {
    using namespace Eigen::internal;
    if constexpr (std::is_same_v<P, Packet<float>> && lanes<float> > 1) {
        // Adding this rounds to a whole number n, and leaves n + 127 in the lowest bits.
        const P magic = pset1<P>(12582912.f + 127), to_base_2 = pset1<P>(1.44269504f);
        const P rounded = pmadd(x, to_base_2, magic);
        const P fraction = pmadd(x, to_base_2, psub(magic, rounded));
        // 2^fraction from −½ to ½, by the polynomial of the least relative error, which is 2e-9.
        P sum = pset1<P>(0.00015353363f);
        for (float term :
             {0.00133988744f, 0.00961843735f, 0.0555033247f, 0.240226479f, 0.693147203f, 1.f}) {
            sum = pmadd(sum, fraction, pset1<P>(term));
        }
        using Bits = typename unpacket_traits<P>::integer_packet;
        return pmul(sum, preinterpret<P>(plogical_shift_left<23>(preinterpret<Bits>(rounded))));
    } else {
        return pexp(x);
    }
}

// Overwrites a row with exp(row − shift), held between the floor and 1. Returns its squared length.
template <typename T>
T exponentiate(T* row, Index size, T shift) {
    return sum_over<T>(size, [=](Index i, auto packet) {
        using namespace Eigen::internal;
        using P = decltype(packet);
        const P exponents = psub(ploadu<P>(row + i), pset1<P>(shift));
        const P values =
            bounded_exp(pmin(pmax(exponents, pset1<P>(least_exponent<T>)), pset1<P>(T(0))));
        pstoreu(row + i, values);
        return pmul(values, values);
    });
}

// Adds ‖target − row × matrix‖² to `out`, for each row and its target.
template <typename T>
void add_distances(const Rows<T>& rows, const Panels<T>& matrix, const Rows<T>& targets, T* out,
                   Buffer<T>& scratch) {
    T* products = scratch.at_least(std::min(rows_in_cache, rows.count) * matrix.columns);
    for (Index first = 0; first < rows.count; first += rows_in_cache) {
        const Rows<T> part = rows.part(first, rows_in_cache);
        multiply(part, matrix, products, matrix.columns);
        for (Index i = 0; i < part.count; ++i) {
            const T* product = products + i * matrix.columns;
            out[first + i] += squared_distance(targets[first + i], product, matrix.columns);
        }
    }
}

}  // namespace pyklr
