// The named numbers, matrices and texts that a recipe or a model is made of. Python defines them
// all, and they arrive from it or from a file, so every reading is checked.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pyklr {

struct Part {
    std::ptrdiff_t rows, columns;
    std::vector<double> values;  // row-major
};

class Parts {
public:
    static constexpr std::ptrdiff_t any = -1;

    std::map<std::string, Part> matrices;
    std::map<std::string, std::string> texts;

    static void require(bool condition, const std::string& name, const char* fault) {
        if (!condition) throw std::invalid_argument("its part '" + name + "' " + fault);
    }

    bool has(const std::string& name) const { return matrices.count(name) || texts.count(name); }

    const std::string& text(const std::string& name) const {
        require(texts.count(name), name, "is missing");
        return texts.at(name);
    }

    const Part& matrix(const std::string& name, std::ptrdiff_t rows = any,
                       std::ptrdiff_t columns = any) const {
        require(matrices.count(name), name, "is missing");
        const Part& part = matrices.at(name);
        require(!part.values.empty() && (rows == any || rows == part.rows) &&
                    (columns == any || columns == part.columns),
                name, "has the wrong shape");
        const auto fits_float = [](double value) { return std::abs(value) < 1e30; };
        require(std::all_of(part.values.begin(), part.values.end(), fits_float), name,
                "is out of range");
        return part;
    }

    double number(const std::string& name) const { return matrix(name, 1, 1).values[0]; }

    std::ptrdiff_t count(const std::string& name, std::ptrdiff_t least, std::ptrdiff_t most) const {
        const double value = number(name);
        require(least <= value && value <= most && value == std::floor(value), name,
                "is out of range");
        return std::ptrdiff_t(value);
    }

    // The place of a text among the choices.
    int choice(const std::string& name, const std::vector<std::string_view>& choices) const {
        const auto found = std::find(choices.begin(), choices.end(), text(name));
        require(found != choices.end(), name, "is unknown to this release of pyklr");
        return int(found - choices.begin());
    }
};

}  // namespace pyklr
