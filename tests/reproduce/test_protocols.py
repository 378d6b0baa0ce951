import numpy as np
import pytest
from PIL import Image

from pyklr.chips import find_chips
from pyklr.errors import ChipError
from pyklr.reproduce.dataset import Chips, Dataset
from pyklr.reproduce.protocols import PROTOCOLS, load_split
from pyklr.reproduce.trial import Trial, aligned, shifted


def size(wanted):
    return sum(series.size for series in wanted)


def splits(name, discs, features="pixels"):
    trial = Trial(PROTOCOLS[name], Dataset(find_chips(discs / "raw")), None, 1)
    return list(trial.splits(features, None))


def rows(X):
    return {row.tobytes() for row in X}


@pytest.mark.parametrize(
    ("name", "n_train", "n_test"),
    [
        ("three-class", 698, 1365),
        ("five-class", 1253, 1833),
        ("rejection", 698, 587),
        ("ten-class", 2747, 3203),
        ("soc", 2747, 2425),
        ("soc-steep", 2747, 863),
        ("eoc-depression", 1195, 1151),
        ("eoc-configuration", 996, 2710),
        ("eoc-version", 996, 3569),
        ("four-class-cv", 3438, 0),
    ],
)
def test_protocols_have_the_sizes_in_the_literature(name, n_train, n_test):
    protocol = PROTOCOLS[name]
    assert (size(protocol.train), size(protocol.test)) == (n_train, n_test)
    assert not set(protocol.train) & set(protocol.test)


@pytest.mark.usefixtures("small_protocols")
class TestSplits:
    def test_raw_files_pictures_and_a_shuffled_manifest_give_one_split(self, discs, tmp_path):
        paths = sorted(map(str, (discs / "pictures").rglob("*.png")), reverse=True)
        (tmp_path / "chips.csv").write_text("\n".join(["path", *paths]))
        train, test = load_split("three-class", discs / "raw", 80)
        assert (train.crops.shape, len(test.labels)) == ((54, 80, 80), 72)
        for data in (discs / "pictures", tmp_path / "chips.csv"):
            for ours, theirs in zip(
                (train, test), load_split("three-class", data, 80), strict=True
            ):
                np.testing.assert_array_equal(ours.crops, theirs.crops)
                np.testing.assert_array_equal(ours.labels, theirs.labels)

    def test_two_copies_of_the_data_are_refused(self, discs):
        with pytest.raises(
            ChipError, match="BMP2 9563 at 17° has 36 chips where the discs have 18"
        ):
            load_split("three-class", discs, 80)

    def test_articulated_vehicles_do_not_count(self, discs, tmp_path):
        (tmp_path / "15_DEG/COL2/SCENE3/D7").mkdir(parents=True)
        picture = next((discs / "pictures").rglob("*.png"))
        (tmp_path / "15_DEG/COL2/SCENE3/D7/HB1.png").write_bytes(picture.read_bytes())
        dataset = Dataset(find_chips([discs / "pictures", tmp_path]))
        assert dataset.faults(PROTOCOLS["rejection"].needs) == []

    def test_left_out_class_is_only_an_outlier(self, discs):
        drawn = splits("soc-left-out", discs)
        assert [name for split in drawn for name in split.outliers] == ["BMP2", "BTR70", "T72"]
        for split in drawn:
            assert not set(split.outliers) & {*split.y, *split.y_test}
            assert (len(split.X), len(split.X_test)) == (36, 36)

    def test_few_chips_are_drawn_evenly_and_afresh(self, discs):
        first, second = splits("soc-30", discs)
        assert list(np.unique(first.y, return_counts=True)[1]) == [10, 10, 10]
        assert len(rows(first.X)) == 30
        assert rows(first.X) != rows(second.X)

    def test_only_test_chips_are_shifted(self, discs):
        (still,), (moved,) = splits("soc", discs), splits("soc-shifted", discs)
        assert rows(still.X) == rows(moved.X)
        assert len(rows(still.X_test) & rows(moved.X_test)) < 3

    def test_components_are_fitted_inside_each_split(self, discs):
        for split in splits("four-class-cv", discs, "aligned"):
            assert (split.X.shape, split.X_test.shape) == ((86, 20), (58, 20))
            np.testing.assert_allclose(split.X.mean(axis=0), 0, atol=1e-9)


def test_t72_variants_are_counted_over_both_discs(tmp_path):
    for disc, count in (("CD1/15_DEG", 274), ("CD2/17_DEG", 299)):
        folder = tmp_path / f"MSTAR_PUBLIC_T_72_VARIANTS_{disc}/COL2/SCENE1/A04"
        folder.mkdir(parents=True)
        for number in range(count):
            Image.new("L", (8, 8)).save(folder / f"HB{number}.JPG")
    faults = Dataset(find_chips(tmp_path)).faults(PROTOCOLS["eoc-version"].test)
    assert "T72 A05 at 15° and 17° lacks 573 of its 573 chips" in faults
    assert not any("A04" in fault for fault in faults)


def test_shifts_cover_five_pixels_each_way():
    crops = np.zeros((2000, 21, 21))
    crops[:, 10, 10] = 1
    places = np.argwhere(shifted(crops, 11))[:, 1:] - 5
    assert len(places) == 2000
    assert {*map(tuple, places)} == {(a, b) for a in range(-5, 6) for b in range(-5, 6)}


def test_turning_by_azimuth_aligns_real_hulls(real_data):
    train, _ = load_split("three-class", real_data / "mstar/jpeg.csv", 88)

    def elongation(azimuths):
        mean = (aligned(Chips(train.crops, train.labels, train.serials, azimuths)) ** 2).mean(
            axis=0
        )
        narrow, long = np.linalg.eigvalsh(np.cov(np.nonzero(mean > mean.max() / 4)))
        return np.sqrt(long / narrow)

    assert elongation(train.azimuths) > 1.6
    assert elongation(-train.azimuths) < 1.3
