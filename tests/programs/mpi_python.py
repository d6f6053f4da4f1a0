"""Known calls on two ranks through mpi4py. Each argument is a plugin whose main() runs as well."""

import ctypes
import sys
from array import array

plugins = [ctypes.CDLL(path) for path in sys.argv[1:]]

from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
sent, received = array("d", [world.rank + 1.0] * 16), array("d", [0.0] * 16)
for _ in range(25):
    world.Allreduce(sent, received)
    if world.rank == 0:
        world.Send(sent, dest=1)
    else:
        world.Recv(received, source=0)
for plugin in plugins if world.rank == 0 else []:
    plugin.main()
# One MPI has each of these as a function, and the other as a macro.
same = MPI.Comm.f2py(world.py2f()) == world and MPI.Aint_add(40, 2) == 42
if world.rank == 0:
    print(received[0], world.Get_size(), same)
