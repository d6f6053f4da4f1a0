"""`trainers.py huggingface|lightning|pytorch_lightning [callback]`, each part in a forked child.

A job of 8 steps, of 2 batches each, that evaluates and saves after every 4. Its first attempt dies
in step 6. Prints the weights that it ends with.
"""

import importlib
import os
import signal
import sys

package, *options = sys.argv[1:]


def huggingface(resumed):
    class Killer(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **_):
            if state.global_step == 6 and not resumed:
                os.kill(os.getpid(), signal.SIGKILL)

    sizes = {"vocab_size": 16, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 1}
    model = GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    samples = [{"input_ids": ids, "labels": ids} for ids in torch.randint(16, (32, 8))]
    arguments = transformers.TrainingArguments(
        "out",
        max_steps=8,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        save_steps=4,
        eval_strategy="steps",
        eval_steps=4,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    callbacks = [Killer()] + [JobmeterCallback() for _ in options]
    trainer = Trainer(
        model, arguments, train_dataset=samples, eval_dataset=samples[:4], callbacks=callbacks
    )
    trainer.train(resume_from_checkpoint=resumed)
    return model


def lightning(resumed):
    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            if self.global_step == 6 and not resumed:
                os.kill(os.getpid(), signal.SIGKILL)
            return self.layer(batch).square().mean()

        def validation_step(self, batch):
            return self.layer(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    model = Model()
    saver = pl.callbacks.ModelCheckpoint("out", "last", enable_version_counter=False)
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=2,
        accumulate_grad_batches=2,
        num_sanity_val_steps=0,
        logger=False,
        enable_progress_bar=False,
        callbacks=[saver] + [JobmeterCallback() for _ in options],
    )
    loaders = [torch.utils.data.DataLoader(torch.randn(count, 4)) for count in (8, 2)]
    trainer.fit(model, *loaders, ckpt_path="out/last.ckpt" if resumed else None)
    return model


if package == "huggingface":
    import transformers

    Trainer, GPT2LMHeadModel = transformers.Trainer, transformers.GPT2LMHeadModel
    if options:
        from jobmeter.huggingface import JobmeterCallback
else:
    pl = importlib.import_module("lightning.pytorch" if package == "lightning" else package)
    if options:
        from jobmeter.lightning import JobmeterCallback

# Only now, so that the hooks arrive in the middle of the trainer's own import.
import torch  # noqa: E402

torch.set_num_threads(1)
for resumed in (False, True):
    if os.fork() == 0:
        torch.manual_seed(0)
        model = (huggingface if package == "huggingface" else lightning)(resumed)
        print("weights", sum(weight.sum().item() for weight in model.parameters()))
        sys.exit()
    status = os.waitstatus_to_exitcode(os.wait()[1])
    assert status == (0 if resumed else -signal.SIGKILL), status
