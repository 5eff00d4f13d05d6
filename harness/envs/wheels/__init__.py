"""Folders of wheels, for a machine with no network.

- `folder.py` gathers the wheels of a lock into a folder, and installs from such a folder.
- `download.py` chooses a pin's file for another machine, and downloads it.

Every wheel of a pin is checked against a hash when it is installed: the lock's, or for a wheel that
was built here, the one in the folder's manifest. The folder holds no address or credential.
"""
