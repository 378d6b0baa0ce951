// Labels chips that are saved as 8-bit binary PGM pictures: label_chips model.klrx chip.pgm...
#include <fstream>
#include <iostream>
#include <limits>
#include <pyklr/recognizer.hpp>

struct Picture {
    std::size_t rows = 0, columns = 0;
    std::vector<std::uint8_t> pixels;
};

Picture read_pgm(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    const auto number = [&] {
        while ((file >> std::ws).peek() == '#') file.ignore(std::numeric_limits<int>::max(), '\n');
        std::size_t value = 0;
        file >> value;
        return value;
    };
    std::string magic;
    file >> magic;
    Picture picture;
    picture.columns = number();
    picture.rows = number();
    if (magic == "P5" && number() < 256 && picture.rows <= 1024 && picture.columns <= 1024) {
        picture.pixels.resize(picture.rows * picture.columns);
        file.ignore().read(reinterpret_cast<char*>(picture.pixels.data()), picture.pixels.size());
        if (file) return picture;
    }
    throw std::runtime_error(path + ": cannot be read as a chip in an 8-bit binary PGM file");
}

int main(int argc, char** argv) try {
    if (argc < 3) throw std::runtime_error("usage: label_chips model.klrx chip.pgm...");
    const auto model = pyklr::Recognizer::load(argv[1]);
    for (int i = 2; i < argc; ++i) {
        const Picture chip = read_pgm(argv[i]);
        for (const auto& d : model.recognize(chip.pixels.data(), 1, chip.rows, chip.columns)) {
            const char* verdict = d.error ? d.error : d.accepted ? "accepted" : "rejected";
            std::cout << argv[i] << '\t' << model.classes()[d.label] << '\t' << verdict << '\t'
                      << d.novelty << '\n';
        }
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
