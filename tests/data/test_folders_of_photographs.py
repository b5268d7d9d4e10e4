import logging

from everylabel.common.file_names import list_images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_thumbnails_and_deleted_files_are_no_sightings_and_all_that_is_left_out_is_named(tmp_path, caplog):
    kept = ["1.JPG", "#2/1.jpg", "@home/recycle/1.heic"]
    touch(tmp_path, *kept, "@eaDir/1.JPG/THUMB.jpg", "$Recycle.Bin/S-1/$R0.jpg", "#2/#recycle/1.jpg", "._1.JPG")
    touch(tmp_path, "1.MP4", "2.mp4", "1.CR2", ".DS_Store", "Thumbs.db")
    with caplog.at_level(logging.INFO, "everylabel"):
        assert list_images(tmp_path) == kept
    assert '"$Recycle.Bin", which is hidden, deleted or made by the system. (3 more' in caplog.text
    assert "known kind: 2 .mp4, 1 .cr2." in caplog.text
