"""Training loops of many shapes. `loops.py NAME...` runs each in a child, as the job NAME.

Importing PyTorch takes seconds, so one process forks them all. A name that comes twice is a second
attempt. Each prints its name and what it returned as a line of JSON.
"""

import atexit
import ctypes
import inspect
import io
import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from pathlib import Path

import jobmeter
import jobmeter.torch
import safetensors.torch
import torch
import torch._dynamo
from jobmeter import step as early_step
from torch import nn
from torch.utils.data import DataLoader, Dataset

PAUSE = 0.03


class Samples(Dataset):
    def __init__(self, count, pause=0.0, file=None):
        self.count, self.pause, self.file = count, pause, file

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(self.pause)
        return torch.load(self.file)["weight"][0] if self.file else torch.full((4,), index / 9)


def make(kind=torch.optim.SGD):
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.1), nn.Linear(4, 1))
    return model, kind(model.parameters(), lr=0.01)


def learn(model, optimizer, batch=None, die=False):
    loss = model(torch.randn(2, 4) if batch is None else batch).square().mean()
    if die:
        os.kill(os.getpid(), signal.SIGKILL)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def is_second_attempt():
    try:
        os.mkdir("attempted")
    except FileExistsError:
        return True
    return False


# Each of these has 5 steps.


def no_loader():
    model, optimizer = make()
    for _ in range(5):
        learn(model, optimizer)
    model(torch.ones(1, 4))
    ended = time.time()
    time.sleep(0.3)
    return ended


def one_batch_too_many():
    model, optimizer = make()
    for step, batch in enumerate(DataLoader(Samples(20, PAUSE))):
        if step == 5:
            break
        learn(model, optimizer, batch)


def accumulation():
    model, optimizer = make()
    for index, batch in enumerate(DataLoader(Samples(15))):
        model(batch).sum().backward()
        if index % 3 == 2:
            optimizer.step()


def gan(critic_steps=1):
    (critic, critic_optimizer), (maker, maker_optimizer) = make(), make()
    for step in range(5):
        learn(critic, critic_optimizer)
        if step % critic_steps == critic_steps - 1:
            learn(maker, maker_optimizer)


def wgan():
    gan(critic_steps=3)


def new_optimizer():
    model, optimizer = make()
    for step in range(5):
        if step == 2:
            optimizer = torch.optim.Adam(model.parameters())
        learn(model, optimizer)


def closure():
    model, _ = make()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)

    def loss():
        optimizer.zero_grad()
        value = model(torch.ones(1, 4)).square().sum()
        value.backward()
        return value

    for _ in range(5):
        optimizer.step(loss)


def scaler():
    model, optimizer = make(torch.optim.Adam)
    scaler = torch.amp.GradScaler("cpu", init_scale=1.0)
    for step in range(5):
        optimizer.zero_grad()
        scaler.scale(model(torch.ones(1, 4)).sum() * (torch.inf if step == 2 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    return int(next(iter(optimizer.state.values()))["step"])


def no_modules():
    weight = torch.ones(3, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for _ in range(5):
        (weight.grad,) = torch.autograd.grad(weight.square().sum(), weight)
        optimizer.step()


def teacher():
    (model, optimizer), (teacher, _) = make(), make()
    for batch in DataLoader(Samples(5)):
        teacher.eval()
        with torch.no_grad():
            teacher(batch)
        learn(model, optimizer, batch)
        teacher.load_state_dict(model.state_dict())


def validation():
    model, optimizer = make()
    for step in range(5):
        learn(model, optimizer)
        if step == 1:
            for batch in DataLoader(Samples(3, PAUSE)):
                with torch.no_grad():
                    model(batch)
        if step in (2, 4):
            model.eval()
            model(torch.ones(1, 4))
            time.sleep(PAUSE)
            model.train()


def no_checkpoints():
    torch.save(nn.Linear(4, 4).state_dict(), "sample.pt")
    torch.save({"x": torch.ones(2, 4)}, "shard.pt")
    model, optimizer = make()
    for workers in (0, 1):
        for batch in DataLoader(Samples(2, file="sample.pt"), num_workers=workers):
            learn(model, optimizer, batch)
            buffer = io.BytesIO()
            torch.save(model.state_dict(), buffer)
            torch.load(io.BytesIO(buffer.getvalue()))
    beside = threading.Thread(target=torch.save, args=(model.state_dict(), "beside.pt"))
    beside.start()
    beside.join()
    learn(model, optimizer, torch.load("shard.pt")["x"])


def own_steps():
    model, optimizer = make()
    for step in range(5):
        with early_step(100 + step):
            learn(model, optimizer)
        with jobmeter.phase("checkpoint_save"):
            torch.save(model.state_dict(), "own.pt")


def own_recorder():
    from jobmeter.compat import goodput

    recorder = goodput.GoodputRecorder("own_recorder", "log", logging_enabled=True)
    model, optimizer = make()
    for step in range(5):
        recorder.record_step_start_time(100 + step)
        learn(model, optimizer)


def behind_a_device():
    """The device never catches up, so no load holds it up."""
    from cuda_stand_in import Cuda
    from jobmeter.torch import _meter, _tracker

    _tracker._clock_for = lambda device: _meter.CudaClock(Cuda(), device)
    model, optimizer = make()
    for batch in DataLoader(Samples(5)):
        learn(model, optimizer, batch)


def own_ranks():
    """As torch.multiprocessing starts them: with no variables, and ending without atexit."""

    def work(rank):
        place = f"file://{Path.cwd()}/meet"
        torch.distributed.init_process_group("gloo", place, rank=rank, world_size=2)
        model, optimizer = make()
        model = nn.parallel.DistributedDataParallel(model)
        for _ in range(5):
            learn(model, optimizer)

    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")


def inference():
    torch.save(nn.Linear(4, 1).state_dict(), "weights.pt")
    model = nn.Linear(4, 1)
    model.load_state_dict(torch.load("weights.pt"))
    for batch in DataLoader(Samples(3)):
        model(batch)


# Each of these saves after 4 steps, dies in step 6, and is resumed up to step 7.


def resumable(save, restore, kind=torch.optim.SGD, forget=False, per_step=True):
    model, optimizer = make(kind)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 100)
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    resumed = is_second_attempt()
    if resumed and forget:
        for path in Path(os.environ["JOBMETER_STATE_DIR"], "jobs").glob(
            f"{os.environ['JOBMETER_JOB']}/*.checkpoints"
        ):
            path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    model(torch.ones(1, 4))  # A trial, which is no step.
    if resumed:
        restore(parts)
    for step in range(4 if resumed else 0, 8):
        learn(model, optimizer, die=step == 6 and not resumed)
        if per_step or step % 4 == 3:
            scheduler.step()
        if step == 3:
            save(parts)


def saving(*names, **extra):
    def save(parts):
        with open("draft", "wb") as file:
            torch.save({name: parts[name].state_dict() for name in names} | extra, file)
        shutil.copy("draft", "latest.pt")

    def restore(parts):
        content = torch.load("latest.pt")
        for name in names:
            parts[name].load_state_dict(content[name])

    return save, restore


def by_memory():
    resumable(*saving("model", step=3))


def by_adam():
    resumable(*saving("model", "optimizer", step=3), torch.optim.Adam, forget=True)


def by_key():
    resumable(*saving("model", iteration=4), forget=True)


def by_key_and_scheduler():
    resumable(*saving("model", "scheduler", step=3), forget=True)


def by_scheduler():
    resumable(*saving("model", "optimizer", "scheduler"), forget=True)


def by_safetensors():
    resumable(
        lambda parts: safetensors.torch.save_file(parts["model"].state_dict(), "weights"),
        lambda parts: parts["model"].load_state_dict(safetensors.torch.load_file("weights")),
    )


def by_folder():
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    def save(parts):
        model, optimizer = get_state_dict(parts["model"], parts["optimizer"])
        dcp.save({"model": model, "optimizer": optimizer}, checkpoint_id="draft")
        os.rename("draft", "folder")

    def restore(parts):
        model, optimizer = get_state_dict(parts["model"], parts["optimizer"])
        dcp.load({"model": model, "optimizer": optimizer}, checkpoint_id="folder")
        set_state_dict(
            parts["model"], parts["optimizer"], model_state_dict=model, optim_state_dict=optimizer
        )

    resumable(save, restore)


def unknown_file():
    resumable(*saving("model", epoch=1), forget=True)


def unknown_epochs():
    resumable(*saving("model", "scheduler"), forget=True, per_step=False)


def unknown_pickle():
    path = Path("weights.pickle")
    resumable(
        lambda parts: path.write_bytes(pickle.dumps(parts["model"].state_dict())),
        lambda parts: parts["model"].load_state_dict(pickle.loads(path.read_bytes())),
    )


def pretrained(**more):
    """Dies before its first checkpoint."""
    resumed = is_second_attempt()
    if not resumed:
        torch.save({"model": nn.Linear(4, 1).state_dict(), **more}, "base.pt")
    model = nn.Linear(4, 1)
    model.load_state_dict(torch.load("base.pt")["model"])
    optimizer = torch.optim.Adam(model.parameters())
    optimizer.load_state_dict(optimizer.state_dict())  # As Accelerate does.
    for step in range(3):
        learn(model, optimizer, die=step == 1 and not resumed)


def weights_with_a_step():
    pretrained(step=9000)


def rollback():
    model, optimizer = make()
    save, restore = saving("model", "optimizer")
    for step in range(7):
        learn(model, optimizer)
        if step == 1:
            save({"model": model, "optimizer": optimizer})
        if step == 2:
            make()[0].load_state_dict(torch.load("latest.pt")["model"])
        if step == 4:
            restore({"model": model, "optimizer": optimizer})


def from_fixture():
    model, optimizer = make()
    model.load_state_dict(torch.load(os.environ["FIXTURE"]))
    learn(model, optimizer)


# These return what must be the same with and without the hooks.


def numerics():
    model, optimizer = make(torch.optim.Adam)
    losses = [learn(model, optimizer, batch) for batch in DataLoader(Samples(5), shuffle=True)]
    return losses, int(torch.get_rng_state().long().sum()), torch.rand(1).item()


def failures():
    def fail(action):
        try:
            action()
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            return repr(error), last.name, repr(error.__context__)

    def alarm(*_):
        raise TimeoutError("the job's own")

    def spin():
        signal.signal(signal.SIGALRM, alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        for _ in range(10**6):
            model.train()

    model, optimizer = make()
    learn(model, optimizer)
    found = [
        fail(lambda: torch.load("missing.pt")),
        fail(lambda: torch.save(lambda: 0, "lambda.pt"))[1:],
        fail(lambda: torch.save(1))[0],
        fail(lambda: next(iter(DataLoader(Samples(1, file="missing.pt"))))),
        fail(lambda: torch.ones(1).backward()),
        fail(lambda: optimizer.step(lambda: 1 / 0)),
        fail(lambda: optimizer.load_state_dict({})),
        [fail(spin)[0] for _ in range(20)],
    ]
    return found, [learn(model, optimizer) for _ in range(3)]


def scripted(tensor: torch.Tensor):
    torch.save(tensor, "scripted.pt")
    return tensor + 1


def pickling_and_script():
    model, optimizer = make()
    learn(model, optimizer)
    things = (model, optimizer, torch.save, torch.load, torch.distributed.all_reduce)
    model, optimizer, *functions = pickle.loads(pickle.dumps(things))
    same = functions == [torch.save, torch.load, torch.distributed.all_reduce]
    losses = [learn(torch.jit.script(model), optimizer) for _ in range(2)]
    traced = torch.jit.trace(model.eval(), torch.ones(1, 4))
    graph = [node.op for node in torch.fx.symbolic_trace(model).graph.nodes]
    sums = [each(torch.ones(1, 4)).sum().item() for each in (traced, torch.jit.script(scripted))]
    return same, losses, graph, sums, sorted(vars(model)), sorted(vars(optimizer))


def compiled(whole_step=False):
    model, optimizer = make(torch.optim.Adam)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if whole_step:
            step = torch.compile(learn, backend="eager")
        else:
            step, model = learn, torch.compile(model, backend="eager", fullgraph=True)
        losses = [step(model, optimizer, batch) for batch in DataLoader(Samples(5))]
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    return losses, graphs, [str(warning.message) for warning in caught]


def compiled_step():
    return compiled(whole_step=True)


def exported():
    model, optimizer = make(torch.optim.Adam)
    results = []
    for batch in DataLoader(Samples(5)):
        learn(model, optimizer, batch)
        if len(results) < 2:
            program = torch.export.export(model, (batch,), strict=not results)
            results.append(len(program.graph.nodes))
    return results


def by_dynamo():
    model, optimizer = make(torch.optim.Adam)
    model = torch._dynamo.optimize("eager", nopython=True)(model)
    losses = [learn(model, optimizer, batch) for batch in DataLoader(Samples(5))]
    return losses, torch._dynamo.utils.counters["stats"]["unique_graphs"]


def inspected():
    model, optimizer = make(torch.optim.Adam)
    with tempfile.SpooledTemporaryFile(1 << 20) as file:
        torch.save(optimizer.state_dict(), file)
        functions = (torch.load, torch.save, model.load_state_dict)
        return file.name, [inspect.getfullargspec(function).args for function in functions]


def run(name):
    os.environ["JOBMETER_JOB"] = name
    os.makedirs(name, exist_ok=True)
    os.chdir(name)
    torch.manual_seed(1)
    print(json.dumps([name, globals()[name]()]), flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    if not os.environ.get("WITHOUT_HOOKS"):
        jobmeter.torch.install()
    for name in sys.argv[1:]:
        if os.fork() == 0:
            run(name)
            # Taking the interpreter apart would take longer than the loop did.
            atexit._run_exitfuncs()
            ctypes.CDLL(None).exit(0)
        if os.waitstatus_to_exitcode(os.wait()[1]) not in (0, -signal.SIGKILL):
            print(json.dumps([name, "failed"]), flush=True)
