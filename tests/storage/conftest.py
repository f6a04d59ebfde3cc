import dask
import fsspec
import pytest
import zarr
from fsspec.implementations.memory import MemoryFileSystem


class Objects(MemoryFileSystem):
    """A stand-in for an object store: whole objects, no folders and no rename.

    `before(verb, path)` is called ahead of each change, which is then made in one step.
    """

    protocol = "objects"
    store, pseudo_dirs = {}, [""]
    before = None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("objects://"))

    def unstrip_protocol(self, name):
        return f"objects:/{self._strip_protocol(name)}"

    def _announce(self, verb, path):
        if Objects.before:
            Objects.before(verb, self._strip_protocol(path))

    def pipe_file(self, path, value, mode="overwrite", **_):
        self._announce("put", path)
        super().pipe_file(path, value, mode)

    def cp_file(self, source, target, **_):
        self._announce("copy", target)
        super().pipe_file(target, self.cat_file(source))

    def rm_file(self, path):
        self._announce("delete", path)
        self.store.pop(self._strip_protocol(path), None)

    def rm(self, paths, **_):
        for path in paths:
            self.rm_file(path)

    def mv(self, *_, **__):
        raise NotImplementedError("An object store cannot rename.")


@pytest.fixture
def objects(monkeypatch):
    """The empty store behind objects://, changed by one thread in a fixed order."""
    fsspec.register_implementation("objects", Objects, clobber=True)
    monkeypatch.setattr("daskweak._data.stores._COPIES_AT_ONCE", 1)
    monkeypatch.setattr(Objects, "before", None)
    Objects.store.clear()
    with dask.config.set(scheduler="synchronous"), zarr.config.set({"async.concurrency": 1}):
        yield Objects


@pytest.fixture
def no_patience(monkeypatch):
    """Any other holder of a lock counts as dead, and no heartbeat comes between the steps."""
    monkeypatch.setattr("daskweak._data.locks._Rival.is_dead", lambda _: True)
    with dask.config.set({"daskweak.lock-timeout": "1 h"}):
        yield
