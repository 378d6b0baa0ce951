// The check on pixels that pyklr/chips/pixels.py defines, for chips that are not plain magnitudes.
#pragma once

#include <array>

#include "image.hpp"
#include "parts.hpp"

#if __FINITE_MATH_ONLY__
#error "pyklr must see NaN and infinity: build it without -ffast-math or -ffinite-math-only"
#endif

namespace pyklr {

class PixelCheck {
public:
    using Values = std::vector<double>;

    const double most_missing;

    explicit PixelCheck(const Parts& parts)
        : most_missing(parts.number("check.most_missing")),
          nearest_quartiles(parts.number("check.nearest_quartiles")),
          farthest_quartiles(parts.number("check.farthest_quartiles")),
          highest_peak(parts.number("check.highest_peak")),
          logarithmic_tail(parts.number("check.logarithmic_tail")),
          brightest_decibels(parts.number("check.brightest_decibels")),
          often_negative(parts.number("check.often_negative")),
          mostly_negative(parts.number("check.mostly_negative")),
          sampled(parts.count("check.sampled", 1, 1 << 20)) {}

    bool like_decibels(const Values& pixels) const {
        if (!count(pixels, is_negative)) return false;
        const Values values = those(pixels, [](double value) { return std::isfinite(value); });
        if (values.empty()) return false;
        const double negative = double(count(values, is_negative)) / double(values.size());
        const auto [dark, lower, middle, upper, bright] =
            quantiles<5>(values, {0.1, 0.25, 0.5, 0.75, 0.9});
        const bool spread_alike = nearest_quartiles <= upper - lower &&
                                  upper - lower <= farthest_quartiles &&
                                  largest(values) - middle <= highest_peak;
        const double dark_tail = middle - dark, bright_tail = bright - middle;
        return negative > mostly_negative ||
               (dark_tail > logarithmic_tail * bright_tail && bright_tail > 0) ||
               (spread_alike && (negative > often_negative || dark_tail > bright_tail));
    }

    bool like_grey_levels(const Values& pixels) const {
        if (count(pixels, is_negative)) return false;
        const Values lit = those(pixels, [](double value) { return value > 0; });
        if (lit.empty()) return false;
        const double peak = largest(lit);
        const auto [lower, middle, upper] = quantiles<3>(lit, {0.25, 0.5, 0.75});
        const bool too_wide = peak - middle > highest_peak || upper - lower > farthest_quartiles;
        const auto has_fraction = [](double value) { return value != std::floor(value); };
        const bool stretched = too_wide && (peak > brightest_decibels || !count(lit, has_fraction));
        return std::isfinite(peak) && (stretched || (lower < peak && peak <= 1));
    }

    template <typename Wanted>
    static std::ptrdiff_t count(const Values& values, const Wanted& wanted) {
        return std::count_if(values.begin(), values.end(), wanted);
    }

    template <typename Wanted>
    static Values those(Values values, const Wanted& wanted) {
        const auto unwanted = [&](double value) { return !wanted(value); };
        values.erase(std::remove_if(values.begin(), values.end(), unwanted), values.end());
        return values;
    }

private:
    static constexpr auto is_negative = [](double value) { return value < 0; };

    static double largest(const Values& values) {
        return *std::max_element(values.begin(), values.end());
    }

    // The shares must rise.
    template <std::size_t Count>
    std::array<double, Count> quantiles(const Values& values,
                                        std::array<double, Count> shares) const {
        Values some;
        for (std::size_t i = 0; i < values.size(); i += values.size() / sampled | 1) {
            some.push_back(values[i]);
        }
        auto unsorted = some.begin();
        for (double& share : shares) {
            const auto place = some.begin() + std::ptrdiff_t(share * double(some.size()));
            std::nth_element(unsorted, place, some.end());
            share = *(unsorted = place);
        }
        return shares;
    }

    const double nearest_quartiles, farthest_quartiles, highest_peak, logarithmic_tail;
    const double brightest_decibels, often_negative, mostly_negative;
    const std::size_t sampled;
};

}  // namespace pyklr
