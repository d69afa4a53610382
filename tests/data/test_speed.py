"""Reading time grows in step with the set. Run with `-s` to see it."""

import os
import random
import time

BOXES = int(os.environ.get("BOXGRAFT_BOXES", 5_000))


def test_reading_time(folder, format):
    chance = random.Random(0)

    def box(number):
        x, y = chance.randrange(400), 30 * number
        return f"class {chance.randrange(20)}", x, y, x + 90, y + 70

    labels = {f"{n}.jpg": ((500, 375), [box(number) for number in range(10)]) for n in range(BOXES // 10)}
    folder.image("images/0.jpg", size=(500, 375))
    for name in list(labels)[1:]:
        (folder.path / "images" / name).hardlink_to(folder.path / "images/0.jpg")
    folder.export(format, labels, under="labels/")

    start = time.process_time()
    dataset = folder.load()
    seconds = time.process_time() - start
    print(f"{format}: {BOXES:,} boxes in {seconds:.2f} s")
    assert dataset.summary.boxes == BOXES
    assert seconds < 1 + 10 * BOXES / 100_000  # Twice the aim, for busy machines.
