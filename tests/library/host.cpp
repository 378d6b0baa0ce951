// Drives the library for the tests.
//   host decide MODEL PIXELS TYPE COUNT ROWS COLUMNS THREADS BANDS   one line a chip, from many
//   threads host load MODEL...                                               one line a model
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <pyklr/recognizer.hpp>
#include <sstream>
#include <thread>

std::string decide(const pyklr::Recognizer& model, const pyklr::Stack& chips) {
    std::vector<double> odds(chips.count * model.classes().size());
    std::ostringstream out;
    out << std::setprecision(17);
    const double* next = odds.data();
    for (const pyklr::Decision& d : model.recognize(chips, odds.data())) {
        out << model.classes()[d.label] << '\t' << (d.error ? d.error : "") << '\t' << d.accepted
            << '\t' << d.novelty << '\t' << d.azimuth << '\t' << d.probability;
        for (std::size_t i = 0; i < model.classes().size(); ++i) out << '\t' << *next++;
        out << '\n';
    }
    return out.str();
}

int decide_on_threads(char** words) {
    const auto model = pyklr::Recognizer::load(words[0]);
    std::ifstream file(words[1], std::ios::binary);
    const std::string pixels(std::istreambuf_iterator<char>(file), {});
    const std::size_t count = std::stoul(words[3]), rows = std::stoul(words[4]),
                      columns = std::stoul(words[5]), bands = std::stoul(words[7]);
    const std::ptrdiff_t chip = pixels.size() / count, band = chip / bands, row = band / rows,
                         step = row / columns;
    const pyklr::Stack chips{pixels.data(), pyklr::PixelType(std::stoi(words[2])),
                             count,         rows,
                             columns,       chip,
                             row,           step,
                             false,         bands,
                             band};
    const std::string first = decide(model, chips);
    std::vector<std::string> others(std::stoul(words[6]));
    std::vector<std::thread> threads;
    for (std::string& answer : others) threads.emplace_back([&] { answer = decide(model, chips); });
    for (std::thread& thread : threads) thread.join();
    std::cout << first;
    return others != std::vector(others.size(), first);
}

void load(const char* path) try {
    const auto model = pyklr::Recognizer::load(path);
    const std::size_t side = std::max<std::size_t>(model.window(), 16);
    std::vector<float> chips(2 * model.bands() * side * side);
    for (std::size_t i = 0; i < chips.size(); ++i) chips[i] = float(i * i % 251);
    chips[0] = -1;
    model.classes().at(model.recognize(chips.data(), 2, side, side).at(1).label);
    std::cout << "ok " << model.instruction_set() << ' ' << model.pixels() << ' ' << model.shadow();
    if (const auto metres = model.spacing())
        std::cout << ' ' << (*metres)[0] << ' ' << (*metres)[1];
    std::cout << '\n';
} catch (const pyklr::ModelError& error) {
    std::cout << error.what() << '\n';
} catch (const std::invalid_argument& error) {  // The model may ask for larger chips.
    std::cout << path << ": " << error.what() << '\n';
}

int main(int argc, char** argv) try {
    if (argv[1] == std::string("decide")) return decide_on_threads(argv + 2);
    for (int i = 2; i < argc; ++i) load(argv[i]);
} catch (const std::invalid_argument& error) {
    std::cerr << error.what();
    return 2;
}
