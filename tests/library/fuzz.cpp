// `make fuzz` runs this under libFuzzer. An input is tried as it is, and then with a header that
// fits it, since few changes would get past the checksum.
#include <pyklr/recognizer.hpp>

#include "library/model_file.hpp"

static void try_model(const std::string& file) try {
    const auto model = pyklr::Recognizer::from_bytes(file.data(), file.size(), 1);
    const std::size_t side = 16 + file.size() % 7;
    std::vector<float> chips(3 * model.bands() * side * side);
    for (std::size_t i = 0; i < chips.size(); ++i) chips[i] = float(i * i % 251);
    chips.front() = -1, chips.back() = NAN;
    std::vector<double> odds(3 * model.classes().size());
    for (const auto& d : model.recognize(chips.data(), 3, side, side, odds.data())) {
        model.classes().at(d.label);
    }
} catch (const pyklr::ModelError&) {
} catch (const std::invalid_argument&) {  // The model may ask for larger chips.
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    std::string file(data, size);
    try_model(file);
    if (size < pyklr::klrx_header_bytes) return 0;
    const std::uint32_t checksum = pyklr::crc32(file.substr(pyklr::klrx_header_bytes));
    const std::uint64_t length = size;
    std::memcpy(&file[12], &checksum, 4);
    std::memcpy(&file[16], &length, 8);
    try_model(file);
    return 0;
}
