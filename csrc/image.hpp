// A chip as its owner holds it, and what the core says of it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

#include "include/pyklr/pixel_type.hpp"

namespace pyklr {

constexpr std::ptrdiff_t most_bands = 4;

// Strides count bytes. They may be negative, and the pixels need no alignment.
struct Image {
    const std::byte* data;
    std::ptrdiff_t rows, columns, row_stride, column_stride;
    PixelType type;
    bool swapped = false;  // whether its bytes are in the other order than this processor's
    std::ptrdiff_t bands = 1, band_stride = 0;

    const std::byte* at(std::ptrdiff_t row, std::ptrdiff_t column) const {
        return data + row * row_stride + column * column_stride;
    }

    Image band(std::ptrdiff_t number) const {
        return {
            data + number * band_stride, rows, columns, row_stride, column_stride, type, swapped};
    }

    // A quarter turn anticlockwise.
    Image turned() const {
        return {at(0, columns - 1), columns, rows, -column_stride, row_stride, type, swapped, bands,
                band_stride};
    }

    // As much of the central window as it covers.
    Image centre(std::ptrdiff_t window) const {
        Image part = *this;
        part.rows = std::min(rows, window), part.columns = std::min(columns, window);
        part.data = at((rows - part.rows) / 2, (columns - part.columns) / 2);
        return part;
    }
};

// What real pixels mean. The last two are magnitudes that are not checked here: Python has accepted
// `checked` ones already, and will look again at `plain` ones if any is negative or not finite.
enum class Meaning { magnitude, power, decibel, checked, plain };
constexpr std::array<std::string_view, 5> meanings{"magnitude", "power", "decibel", "checked",
                                                   "plain"};

struct Convention {
    Meaning meaning;
    int turns;  // anticlockwise quarters, which bring the shadow upward
};

struct Chips {
    std::ptrdiff_t count;
    std::function<Image(std::ptrdiff_t)> image;
    Convention convention;
};

// Why a chip cannot be used.
enum class Fault {
    none,
    too_small,
    wrong_bands,
    not_plain,
    infinite,
    mostly_missing,
    like_decibels,
    like_grey_levels
};

struct Verdict {
    Fault fault;
    std::ptrdiff_t label;
    bool accepted;
    double novelty;
    double azimuth;
    const double* probabilities;  // one a class, valid until the next verdict
};

using UseVerdict = std::function<void(std::ptrdiff_t chip, const Verdict&)>;

}  // namespace pyklr
