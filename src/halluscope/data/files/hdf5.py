"""Opening an HDF5 file to read it."""

from pathlib import Path

import h5py


def open_hdf5(path: Path) -> h5py.File:
    """Take no lock, which a network file system may not have. No file is changed in place."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        # The caller has it open already, and HDF5 opens a file in one way at a time.
        if "locking flag values don't match" not in str(error):
            raise
        return h5py.File(path, "r")
