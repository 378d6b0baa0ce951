// Reading pixels of any type, stride and byte order.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstring>

#include "image.hpp"

namespace pyklr {

template <typename T>
constexpr bool is_complex = false;
template <typename T>
constexpr bool is_complex<std::complex<T>> = true;

// Compilers turn these shifts into one instruction, also on whole SIMD registers.
inline std::uint16_t reversed(std::uint16_t bits) { return std::uint16_t(bits << 8 | bits >> 8); }
inline std::uint32_t reversed(std::uint32_t bits) {
    return bits << 24 | (bits << 8 & 0xFF0000) | (bits >> 8 & 0xFF00) | bits >> 24;
}
inline std::uint64_t reversed(std::uint64_t bits) {
    return std::uint64_t(reversed(std::uint32_t(bits))) << 32 | reversed(std::uint32_t(bits >> 32));
}

template <typename T, bool Swapped>
struct Pixel {
    using Value = T;

    static T read(const std::byte* from) {
        if constexpr (is_complex<T>) {
            using Half = Pixel<typename T::value_type, Swapped>;
            return {Half::read(from), Half::read(from + sizeof(T) / 2)};
        } else if constexpr (Swapped && sizeof(T) > 1) {
            using Wide = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
            using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, Wide>;
            const Bits bits = reversed(Pixel<Bits, false>::read(from));
            return Pixel<T, false>::read(reinterpret_cast<const std::byte*>(&bits));
        } else {
            T value;
            std::memcpy(&value, from, sizeof value);
            return value;
        }
    }
};

// Calls `use` with the Pixel that reads this image.
template <typename Use>
auto with_pixels(const Image& image, const Use& use) {
    const auto as = [&](auto value) {
        using T = decltype(value);
        return image.swapped ? use(Pixel<T, (sizeof(T) > 1)>()) : use(Pixel<T, false>());
    };
    switch (image.type) {
        case PixelType::uint8:
            return as(std::uint8_t());
        case PixelType::uint16:
            return as(std::uint16_t());
        case PixelType::int16:
            return as(std::int16_t());
        case PixelType::float32:
            return as(float());
        case PixelType::float64:
            return as(double());
        case PixelType::complex64:
            return as(std::complex<float>());
        default:
            return as(std::complex<double>());
    }
}

// Writes convert(pixel) for each pixel of a row.
template <typename Reader, typename To, typename Convert>
void read_row(const Image& image, std::ptrdiff_t row, To* __restrict to, const Convert& convert) {
    const auto read = [&, from = image.at(row, 0), columns = image.columns](auto step) {
        for (std::ptrdiff_t i = 0; i < columns; ++i) to[i] = convert(Reader::read(from + i * step));
    };
    // A step that the compiler knows lets it use SIMD.
    constexpr std::integral_constant<std::ptrdiff_t, sizeof(typename Reader::Value)> size;
    image.column_stride == size ? read(size) : read(image.column_stride);
}

}  // namespace pyklr
