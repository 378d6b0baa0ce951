#pragma once

namespace pyklr {

// A complex pixel is its real part and then its imaginary part, as in std::complex.
enum class PixelType { uint8, uint16, int16, float32, float64, complex64, complex128 };

}  // namespace pyklr
