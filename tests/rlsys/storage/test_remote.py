import pytest

from rlsys.storage import StorageError
from rlsys.storage.remote import TrialStorage


def test_storage_that_cannot_be_used_is_refused_without_showing_its_secret():
    with pytest.raises(StorageError, match="--storage") as refusal:
        TrialStorage("nowhere://user:secret@bucket/sweep").read("run.json")
    assert "secret" not in str(refusal.value)


def test_a_folder_travels_whole_with_its_result_last(tmp_path, monkeypatch):
    names = ["a/result.json", "a/best/model.json", "a/z", "a/cut.partial", "ab/other"]
    for name in names:
        (tmp_path / "from" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "from" / name).write_text(name)
    storage, written, write = TrialStorage((tmp_path / "store").as_uri()), [], TrialStorage.write

    def recording(self, name, content):
        written.append(name)
        write(self, name, content)

    monkeypatch.setattr(TrialStorage, "write", recording)
    storage.upload(tmp_path / "from", "a")
    assert written[-1] == "a/result.json"
    for part in ("a", "never written"):
        storage.download(tmp_path / "to", part)
    arrived = [path.read_text() for path in (tmp_path / "to").rglob("*") if path.is_file()]
    assert sorted(arrived) == sorted(names[:3])
