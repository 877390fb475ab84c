"""SIGTERM in loops that have nothing to save."""

import signal

from pytorch_lightning import Callback, LightningModule, Trainer


class StopOnSigterm(Callback):
    """Lightning catches SIGTERM in every loop, but then runs on or, in training, exits as if all were well."""

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    on_validation_start = on_test_start = on_train_start = on_predict_start
