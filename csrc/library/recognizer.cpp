#include "pyklr/recognizer.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "../cpu.hpp"
#include "engine.hpp"
#include "model_file.hpp"

namespace pyklr {
namespace {

// The fastest, unless PYKLR_SIMD names another.
std::string chosen_set() {
    const std::vector<std::string> sets = instruction_sets();
    const char* wanted = std::getenv("PYKLR_SIMD");
    if (!wanted || !*wanted) return sets.front();
    if (std::count(sets.begin(), sets.end(), wanted)) return wanted;
    throw std::runtime_error(std::string("PYKLR_SIMD is '") + wanted +
                             "', which this processor does not run");
}

Engine engine_for([[maybe_unused]] const std::string& set, const Parts& parts) {
#ifdef PYKLR_X86_BUILDS
    if (set == "avx512") return avx512::make_engine(parts);
    if (set == "avx2") return avx2::make_engine(parts);
#endif
    return baseline::make_engine(parts);
}

std::string read_model(const std::string& path) {
    const auto close = [](std::FILE* open) { std::fclose(open); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
    std::string bytes;
    const auto read_more = [&] {
        char some[1 << 14];
        const std::size_t count = file ? std::fread(some, 1, sizeof some, file.get()) : 0;
        if (!file || std::ferror(file.get()))
            throw ModelError(std::generic_category().message(errno));
        bytes.append(some, count);
        return count;
    };
    while (read_more() && bytes.size() <= KlrxHeader(bytes).size) {
    }
    return bytes;
}

const char* cause_of(Fault fault) {
    switch (fault) {
        case Fault::none:
            return nullptr;
        case Fault::wrong_bands:
            return "the chip's bands are equal, so it is a grey picture with only one";
        case Fault::mostly_missing:
            return "most of the pixels around the chip's centre are missing (NaN)";
        case Fault::like_decibels:
            return "pixels are negative, as decibels are, but the model was not fitted on decibels";
        case Fault::like_grey_levels:
            return "the model was fitted on decibels, but the pixels look like grey levels";
        default:
            return "the chip has pixels that are infinite";
    }
}

}  // namespace

struct Recognizer::Loaded {
    Loaded(const Parts& parts, int threads)
        : set(chosen_set()),
          engine(engine_for(set, parts)),
          threads(threads),
          window(parts.number("window")),
          bands(parts.number("bands")),
          smallest_side(parts.number("smallest_side")),
          threshold(parts.number("threshold")),
          pixels(parts.text("pixels")),
          shadow(parts.text("shadow")),
          convention{Meaning(parts.choice("pixels", {meanings.begin(), meanings.begin() + 3})),
                     parts.choice("shadow", {"up", "right", "down", "left"})} {
        for (int i = 0; i < parts.number("n_classes"); ++i) {
            classes.push_back(parts.text("class." + std::to_string(i) + ".name"));
        }
        if (parts.has("spacing")) {
            const std::vector<double>& metres = parts.matrix("spacing", 1, 2).values;
            spacing = {metres[0], metres[1]};
        }
    }

    const std::string set;
    const Engine engine;
    const int threads;
    const std::size_t window, bands, smallest_side;
    const double threshold;
    const std::string pixels, shadow;
    const Convention convention;
    std::vector<std::string> classes;
    std::optional<std::array<double, 2>> spacing;
};

Recognizer Recognizer::from_bytes(const void* bytes, std::size_t size, int threads) {
    std::string_view body;
    try {
        body = klrx_body({static_cast<const char*>(bytes), size});
        return Recognizer(std::make_shared<const Loaded>(klrx_parts(body), threads));
    } catch (const std::invalid_argument& fault) {
        const std::string opening = body.data() ? "the model cannot be used: " : "";
        throw ModelError(opening + fault.what());
    }
}

Recognizer Recognizer::load(const std::string& path, int threads) {
    try {
        const std::string bytes = read_model(path);
        return from_bytes(bytes.data(), bytes.size(), threads);
    } catch (const std::invalid_argument& fault) {
        throw ModelError(path + ": " + fault.what());
    } catch (const ModelError& fault) {
        throw ModelError(path + ": " + fault.what());
    }
}

std::vector<Decision> Recognizer::recognize(const Stack& stack, double* probabilities) const {
    if (!stack.count) return {};
    require_that(stack.pixels, "the pointer to the pixels is null");
    using std::to_string;
    if (std::min(stack.rows, stack.columns) < loaded->smallest_side) {
        throw std::invalid_argument(
            "the chips are " + to_string(stack.rows) + "x" + to_string(stack.columns) +
            " pixels, smaller than the least of " + to_string(loaded->smallest_side) + " a side");
    }
    if (stack.bands != bands()) {
        throw std::invalid_argument("the number of bands is " + to_string(stack.bands) +
                                    ", but the model takes " + to_string(bands()));
    }
    std::vector<Decision> decisions(stack.count);
    const auto image = [&](std::ptrdiff_t i) {
        return Image{static_cast<const std::byte*>(stack.pixels) + i * stack.chip_stride,
                     std::ptrdiff_t(stack.rows),
                     std::ptrdiff_t(stack.columns),
                     stack.row_stride,
                     stack.column_stride,
                     stack.type,
                     stack.swapped,
                     std::ptrdiff_t(stack.bands),
                     stack.band_stride};
    };
    const auto keep = [&, width = classes().size()](std::ptrdiff_t i, const Verdict& verdict) {
        decisions[i] = {int(verdict.label), verdict.accepted,
                        verdict.novelty,    verdict.probabilities[verdict.label],
                        verdict.azimuth,    cause_of(verdict.fault)};
        if (probabilities) std::copy_n(verdict.probabilities, width, probabilities + i * width);
    };
    const int threads = loaded->threads > 0 ? loaded->threads : Affinity::current().count();
    loaded->engine({std::ptrdiff_t(stack.count), image, loaded->convention}, threads, keep);
    return decisions;
}

const std::vector<std::string>& Recognizer::classes() const { return loaded->classes; }
std::size_t Recognizer::window() const { return loaded->window; }
std::size_t Recognizer::bands() const { return loaded->bands; }
double Recognizer::threshold() const { return loaded->threshold; }
const std::string& Recognizer::pixels() const { return loaded->pixels; }
const std::string& Recognizer::shadow() const { return loaded->shadow; }
std::optional<std::array<double, 2>> Recognizer::spacing() const { return loaded->spacing; }
const std::string& Recognizer::instruction_set() const { return loaded->set; }

}  // namespace pyklr
