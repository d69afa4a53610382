"""The starter on parts of the real sets. The floors catch a breakage; the docs have the figures."""

from functools import partial

from boxgraft import Detector, load_dataset


def test_the_starter_knows_its_classes(real_data):
    assert Detector.load().evaluate(load_dataset(real_data / "voc", "val")[:40]).base.ap50 > 70


def test_it_learns_blood_cells_and_stays_quiet_on_photos(real_data):
    taught = Detector.load().learn(load_dataset(real_data / "bccd")[:6], steps=150)
    assert taught.evaluate(load_dataset(real_data / "bccd", "val")[:10]).novel.ap50 > 65
    photos = [image.source for image in load_dataset(real_data / "voc", "val")[:10]]
    assert not any(taught.detect_all(photos, classes=taught.taught_classes))


def test_five_raccoons_are_not_outshouted_by_cats(real_data):
    taught = Detector.load().learn(real_data / "raccoon")
    assert taught.describe()["domains"] == [{"patches": 768, "adapted": False, "taught": ["raccoon"]}]
    assert taught.evaluate(load_dataset(real_data / "raccoon", "val")[:15]).novel.f1 > 85


def test_everyday_photos_are_not_adapted_to_however_poor_the_lesson(real_data):
    taught = Detector.load().learn(
        load_dataset(real_data / "objects")[:8], settings={"tuning.most_steps": 10}
    )
    assert taught.report.f1 < 50
    assert [domain["adapted"] for domain in taught.describe()["domains"]] == [False]
    assert not any("dapt" in note for note in taught.report.notes)


def test_people_seen_in_infrared_add_no_boxes_to_everyday_photos(real_data):
    taught = Detector.load().learn(load_dataset(real_data / "thermal")[:3], ["person"], steps=20)
    [domain] = taught._model.domains
    assert domain.classes["person"].frozen_mean is not None
    photos = [image.source for image in load_dataset(real_data / "voc", "train")[:3]]
    before, after = (
        [len(one) for one in model.detect_all(photos, 0.3)] for model in (Detector.load(), taught)
    )
    assert after == before


def test_an_unrelated_lesson_opens_a_domain_and_a_related_one_joins(real_data):
    cards, quickly = load_dataset(real_data / "cards"), partial(Detector.learn, shots=3, steps=0)
    taught = quickly(quickly(Detector.load(), cards, ["king"]), real_data / "steel")
    domains = [domain["taught"] for domain in quickly(taught, cards, ["queen"]).describe()["domains"]]
    assert len(domains) == 2
    assert domains[0] == ["king", "queen"]
