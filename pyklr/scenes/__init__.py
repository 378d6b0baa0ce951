"""From the files that hold whole scenes to tiles of magnitudes, and the targets marked in them.

`open_scene` gives a `Scene`, which reads any window of its file. `tiles` walks over one in bounded
memory, and `marks` reads annotations.
"""

from pyklr.scenes.find import find_scenes
from pyklr.scenes.opening import open_scene
from pyklr.scenes.scene import Scene

__all__ = ["Scene", "find_scenes", "open_scene"]
