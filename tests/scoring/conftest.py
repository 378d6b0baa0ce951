import shutil

import pytest

from pyklr import ChipFeatures, Recognizer
from pyklr.chips.phoenix import write_phoenix
from pyklr.chips.simulate import simulate_chips


def write_chips(folder, chips):
    for number, chip in enumerate(chips):
        (folder / chip.label).mkdir(parents=True, exist_ok=True)
        write_phoenix(folder / chip.label / f"chip{number:03}.000", chip)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """train/ (3 classes of 30), test/ (3 of 10), others/ (2 unknown classes) and model.klr."""
    root = tmp_path_factory.mktemp("simulated")
    train = simulate_chips(30, 3)
    unseen = simulate_chips(10, 5, seed=1, depression=15)
    write_chips(root / "train", train)
    write_chips(root / "test", unseen[:30])
    write_chips(root / "others", unseen[30:])
    model = Recognizer(ChipFeatures("paper"))
    model.fit([chip.image for chip in train], [chip.label for chip in train])
    model.save(root / "model.klr")
    return root


@pytest.fixture(scope="session")
def model(simulated):
    return Recognizer.load(simulated / "model.klr")


@pytest.fixture(scope="session")
def many(simulated):
    """A folder of 3,000 names for the 30 test chips in turn, of which every 100th is damaged."""
    folder = simulated / "many"
    folder.mkdir()
    sources = sorted((simulated / "test").rglob("*.000"))
    for number in range(3000):
        path = folder / f"{number:04}.000"
        if number % 100 == 99:
            path.write_bytes(sources[0].read_bytes()[: 10 * number])
        else:
            path.hardlink_to(sources[number % 30])
    return folder


@pytest.fixture
def here(simulated, tmp_path, monkeypatch):
    """A working directory with its own copy of test/ and model.klr, free to be damaged."""
    shutil.copytree(simulated / "test", tmp_path / "test")
    shutil.copy(simulated / "model.klr", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
