// From a chip's own pixels to its central crop, as float magnitudes with the shadow upward.
// pyklr/chips/crop.py defines it.
#pragma once

#include "cpu.hpp"
#include "pixel_check.hpp"
#include "pixels.hpp"
#include "ranking.hpp"

namespace pyklr {

class Intake {
public:
    const Index window, bands;

    // With `rooted`, it gives the square roots of the magnitudes, which are cheapest to take here.
    Intake(const Parts& parts, Index side, bool rooted)
        : window(parts.count("window", 1, side)),
          bands(parts.count("bands", 1, most_bands)),
          smallest_side(parts.count("smallest_side", 1, largest_side)),
          side(side),
          check(parts),
          rooted(rooted) {}

    // The bands stand one above another, and each is padded to `side`. It holds until this thread's
    // next call.
    Fault crop(Image image, Convention convention, Plane& out) const {
        thread_local Room for_cut, for_padded;
        if (image.bands != bands) return Fault::wrong_bands;
        if (std::min(image.rows, image.columns) < smallest_side) return Fault::too_small;
        for (int turn = 0; turn < convention.turns; ++turn) image = image.turned();
        const Image part = image.centre(window);
        const Plane cut = out = for_cut.plane(bands * part.rows, part.columns);
        if (const Fault fault = read(image, convention.meaning, cut); fault != Fault::none) {
            return fault;
        }
        if (convention.meaning != Meaning::checked && is_grey(cut)) return Fault::wrong_bands;
        if (std::min(part.rows, part.columns) < side) {
            out = for_padded.plane(bands * side, side);
            for (Index i = 0; i < bands; ++i) pad(cut.storey(i, part.rows), out.storey(i, side));
        }
        return Fault::none;
    }

private:
    using Values = PixelCheck::Values;

    Fault read(const Image& image, Meaning meaning, const Plane& cut) const {
        const Image part = image.centre(window);
        const auto is_plain = [&](auto reader) {
            for (Index i = 0; i < bands; ++i) {
                const Plane own = cut.storey(i, part.rows);
                if (!quickly<decltype(reader)>(part.band(i), meaning, own)) return false;
            }
            return true;
        };
        if (with_pixels(image, is_plain)) return Fault::none;
        if (meaning == Meaning::plain) return Fault::not_plain;
        const KeepDenormals kept;
        Values pixels;
        for (Index i = 0; i < bands; ++i) {
            const Fault fault = carefully(image.band(i), meaning, pixels);
            if (fault != Fault::none) return fault;
        }
        at_safe_gain(pixels, cut);
        return Fault::none;
    }

    // Grey that is stored as RGB is one band.
    bool is_grey(const Plane& cut) const {
        const Index size = cut.size() / bands;
        return bands > 2 && std::equal(cut.data, cut.data + 2 * size, cut.data + size);
    }

    static void pad(const Plane& cut, const Plane& out) {
        const Index top = (out.rows - cut.rows + 1) / 2, left = (out.columns - cut.columns + 1) / 2;
        span(out.data, out.size()).setConstant(median(cut));
        for (Index row = 0; row < out.rows; ++row) {
            std::fill(out[row] + out.columns, out[row + 1], 0.f);
        }
        for (Index row = 0; row < cut.rows; ++row) {
            std::copy_n(cut[row], cut.columns, out[top + row] + left);
        }
    }

    // Whether magnitudes of this size leave floats room in every recipe.
    static bool is_safe(double level) { return 1e-4 < level && level < 1e10; }

    // False unless every pixel is finite and not negative, at a safe gain.
    template <typename Reader>
    bool quickly(const Image& crop, Meaning meaning, const Plane& out) const {
        using namespace Eigen::internal;
        constexpr bool complex = is_complex<typename Reader::Value>;
        if (meaning == Meaning::decibel && !complex) return false;
        const bool squared = complex || meaning == Meaning::power;
        const auto fetch = [&](Index row) {
            pstore(out[row + 1] - n_lanes, pset1<Floats>(0));
            read_row<Reader>(crop, row, out[row], [](auto pixel) {
                if constexpr (complex) {
                    return float(pixel.real() * pixel.real() + pixel.imag() * pixel.imag());
                } else {
                    return float(pixel);
                }
            });
        };
        Floats sum = pset1<Floats>(0), least = sum;
        // A row is fetched a little early, since a load that straddles fresh stores would stall.
        constexpr Index lead = 2;
        for (Index row = -lead; row < out.rows; ++row) {
            if (row + lead < out.rows) fetch(row + lead);
            if (row < 0) continue;
            for (float *at = out[row], *end = out[row + 1]; at < end; at += n_lanes) {
                Floats values = pload<Floats>(at);
                sum = padd(sum, values), least = pmin(least, values);
                if (squared) values = psqrt(values);
                pstore(at, rooted ? psqrt(values) : values);
            }
        }
        const float level = squared ? std::sqrt(predux(sum)) : predux(sum);
        return predux_min(least) >= 0 && is_safe(level);
    }

    // Adds the magnitudes in one band's window to `all`.
    Fault carefully(const Image& image, Meaning meaning, Values& all) const {
        Values pixels = values_of(image.centre(window));
        if (image.type == PixelType::complex64 || image.type == PixelType::complex128) {
            meaning = meaning == Meaning::checked ? meaning : Meaning::magnitude;
        } else if (meaning == Meaning::decibel) {
            if (check.like_grey_levels(pixels)) return Fault::like_grey_levels;
        } else if (meaning != Meaning::checked && check.like_decibels(pixels)) {
            return Fault::like_decibels;
        }
        to_magnitudes(pixels, meaning, image.type);
        if (check.count(pixels, [](double value) { return std::isinf(value); })) {
            return Fault::infinite;
        }
        const auto is_missing = [](double value) { return std::isnan(value); };
        if (const double missing = double(check.count(pixels, is_missing))) {
            if (meaning == Meaning::checked) return Fault::infinite;
            if (missing >= double(pixels.size()) ||
                missing > check.most_missing * double(pixels.size())) {
                return Fault::mostly_missing;
            }
            std::replace_if(pixels.begin(), pixels.end(), is_missing, ground(image, meaning));
        }
        all.insert(all.end(), pixels.begin(), pixels.end());
        return Fault::none;
    }

    void at_safe_gain(const Values& pixels, const Plane& out) const {
        const double peak = span(pixels.data(), Index(pixels.size())).abs().maxCoeff();
        const double unit = is_safe(peak) ? 1 : peak;
        std::fill_n(out.data, out.size(), 0.f);
        for (Index row = 0; peak > 0 && row < out.rows; ++row) {
            span(out[row], out.columns) =
                (span(&pixels[row * out.columns], out.columns) / unit).cast<float>();
        }
        if (rooted) span(out.data, out.size()) = span(out.data, out.size()).max(0.f).sqrt();
    }

    static Values values_of(const Image& image) {
        const auto widened = [](auto pixel) {
            if constexpr (is_complex<decltype(pixel)>) {
                return double(std::abs(pixel));
            } else {
                return double(pixel);
            }
        };
        Values values(image.rows * image.columns);
        with_pixels(image, [&](auto reader) {
            for (Index row = 0; row < image.rows; ++row) {
                read_row<decltype(reader)>(image, row, &values[row * image.columns], widened);
            }
        });
        return values;
    }

    static void to_magnitudes(Values& values, Meaning meaning, PixelType type) {
        if (meaning == Meaning::power) {
            for (double& value : values) {
                value = value == -INFINITY ? NAN : std::sqrt(value < 0 ? 0 : value);
            }
        } else if (meaning == Meaning::decibel) {
            // They overflow and vanish in the precision that NumPy gives them.
            const double to_natural = std::log(10.0) / 20;
            for (double& value : values) {
                value = type == PixelType::float64 ? std::exp(value * to_natural)
                                                   : std::exp(float(value * to_natural));
            }
        }
    }

    // The median of the whole chip, which has some finite pixels.
    static double ground(const Image& image, Meaning meaning) {
        Values all = values_of(image);
        to_magnitudes(all, meaning, image.type);
        all = PixelCheck::those(std::move(all), [](double value) { return std::isfinite(value); });
        const auto middle = all.begin() + all.size() / 2;
        std::nth_element(all.begin(), middle, all.end());
        return all.size() % 2 ? *middle : *middle / 2 + *std::max_element(all.begin(), middle) / 2;
    }

    const Index smallest_side, side;
    const PixelCheck check;
    const bool rooted;
};

}  // namespace pyklr
