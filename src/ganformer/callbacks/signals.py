"""SIGTERM outside training."""

import signal

from pytorch_lightning import Callback, LightningModule, Trainer


class StopOnSigterm(Callback):
    """Lightning catches SIGTERM in every loop, but acts on it only in training, so the others would run on."""

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    on_validation_start = on_test_start = on_predict_start
