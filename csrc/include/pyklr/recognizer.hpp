// Recognizes SAR chips with a model from `pyklr export -o model.klrx`. See docs/cpp.md.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "pixel_type.hpp"

#if !defined(_WIN32)
#define PYKLR_API __attribute__((visibility("default")))
#elif defined(pyklr_EXPORTS)
#define PYKLR_API __declspec(dllexport)
#else
#define PYKLR_API __declspec(dllimport)
#endif

namespace pyklr {

// A model cannot be read, is damaged, or comes from a newer release.
class PYKLR_API ModelError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Decision {
    int label;           // the place of the likeliest class in classes(), accepted or not
    bool accepted;       // whether the novelty is at most the threshold
    double novelty;      // from 0 to 1, and larger for a chip that is less like its class
    double probability;  // of the label, given that the chip is of a known class
    double azimuth;      // degrees from 0 up to 360; NaN if the class was trained without any
    const char* error;   // null, or why the chip cannot be used. Such a chip is never accepted.
};

// Chips of one size, laid out in any way. Strides count bytes, and may be negative.
struct Stack {
    const void* pixels;
    PixelType type;
    std::size_t count, rows, columns;
    std::ptrdiff_t chip_stride, row_stride, column_stride;
    bool swapped = false;  // whether the bytes are in the other order than this processor's
    std::size_t bands = 1;
    std::ptrdiff_t band_stride = 0;
};

// Any number of threads may use one recognizer at once. Copies share the model.
class PYKLR_API Recognizer {
public:
    // A call uses up to `threads` threads. With 0, it uses every core that its caller may run on.
    static Recognizer load(const std::string& path, int threads = 0);
    static Recognizer from_bytes(const void* bytes, std::size_t size, int threads = 0);

    // One decision a chip. `probabilities` may point to room for count × classes().size() values.
    // It throws std::invalid_argument if the chips are under 16 pixels a side, or have other than
    // bands() bands.
    std::vector<Decision> recognize(const Stack& chips, double* probabilities = nullptr) const;

    // For row-major chips that follow one another without gaps, each as its bands() bands in turn.
    template <typename Pixel>
    std::vector<Decision> recognize(const Pixel* pixels, std::size_t count, std::size_t rows,
                                    std::size_t columns, double* probabilities = nullptr) const {
        const std::ptrdiff_t step = sizeof(Pixel), row = step * std::ptrdiff_t(columns),
                             band = row * std::ptrdiff_t(rows);
        return recognize(Stack{pixels, type_of(pixels), count, rows, columns,
                               band * std::ptrdiff_t(bands()), row, step, false, bands(), band},
                         probabilities);
    }

    const std::vector<std::string>& classes() const;  // in UTF-8
    std::size_t window() const;                       // the side of the central crop
    std::size_t bands() const;                        // that each chip must have
    double threshold() const;
    const std::string& pixels() const;  // what real pixels mean: "magnitude", "power" or "decibel"
    const std::string& shadow() const;  // which way shadows fall: "up", "right", "down" or "left"
    // The metres between rows and between columns that chips must have, if the model knows.
    std::optional<std::array<double, 2>> spacing() const;
    const std::string& instruction_set() const;  // "avx512", "avx2" or "baseline"

private:
    struct Loaded;

    explicit Recognizer(std::shared_ptr<const Loaded> model) : loaded(std::move(model)) {}

    static PixelType type_of(const std::uint8_t*) { return PixelType::uint8; }
    static PixelType type_of(const std::uint16_t*) { return PixelType::uint16; }
    static PixelType type_of(const std::int16_t*) { return PixelType::int16; }
    static PixelType type_of(const float*) { return PixelType::float32; }
    static PixelType type_of(const double*) { return PixelType::float64; }
    static PixelType type_of(const std::complex<float>*) { return PixelType::complex64; }
    static PixelType type_of(const std::complex<double>*) { return PixelType::complex128; }

    std::shared_ptr<const Loaded> loaded;
};

}  // namespace pyklr
