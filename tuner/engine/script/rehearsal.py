"""Times a script up to its third value, for `--estimate`. It runs in a worker, and keeps no files."""

import tempfile
import time
from pathlib import Path
from queue import Empty, SimpleQueue

from trainables.script.readings import Reading
from tuner.engine.messages import PackedConfig
from tuner.engine.outcomes import Interrupt
from tuner.engine.rehearsal import Timing
from tuner.engine.script.launch import Launch
from tuner.engine.script.pictures import newest_pictures
from tuner.support.files import folder_size

_VALUES = 3


class ScriptRehearsal:
    def __init__(self, packed: PackedConfig) -> None:
        self._packed = packed

    def measure(self) -> Timing:
        events: SimpleQueue[Reading | int] = SimpleQueue()
        times: list[float] = []
        memory, status, began = 0, None, time.perf_counter()
        with tempfile.TemporaryDirectory() as output:
            launch = Launch(self._packed)
            process = launch.start(Path(output), events.put, events.put)
            while status is None and len(times) < _VALUES:
                memory = max(memory, process.memory())
                try:
                    event = events.get(timeout=0.5)
                except Empty:
                    continue
                if isinstance(event, int):
                    status = event
                else:
                    times.append(time.perf_counter() - began)
            whole = time.perf_counter() - began
            process.end()
            if status or not times:
                raise Interrupt(launch.exited(status) if status else launch.never_printed())
            size = folder_size(Path(output))
            picture_bytes = sum(map(len, newest_pictures(Path(output)).values()))
        if status is None:
            step = (times[-1] - times[0]) / (_VALUES - 1)
            build = max(0, times[0] - step)
        else:  # the script has finished a whole run
            build, step = 0, whole / self._packed.values["steps"]
        return Timing(build=build, step=step, checkpoint_bytes=size, picture_bytes=picture_bytes, memory=memory)
